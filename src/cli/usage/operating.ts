import type { Definition } from './definition.ts';
import * as flag from './flags.ts';

export const operating = (): Definition[] => [
  {
    usage: 'serve [path]',
    summary: 'serve the API and the studio, and work on runs',
    options: flag.serving(),
    examples: ['serve', 'serve --host 0.0.0.0 --db "$DATABASE_URL"'],
    load: async () => (await import('../commands/serve.ts')).serve,
  },
  {
    usage: 'worker [path]',
    summary: 'work on runs, timers and schedules, with no server',
    options: [flag.offline(), flag.grace(), flag.db()],
    examples: ['worker --db "$DATABASE_URL"'],
    load: async () => (await import('../commands/worker.ts')).worker,
  },
  {
    usage: 'mcp [path]',
    summary: 'serve workflows as MCP tools on standard input, and work on runs',
    options: [
      flag.option('--by <name>', 'who starts the runs, for the log (default: mcp)'),
      flag.tenant('start runs in this tenant, and see no other'),
      flag.offline(),
      flag.grace(),
      flag.db(),
    ],
    examples: ['mcp', 'mcp machines/refund.ts --tenant acme'],
    load: async () => (await import('../commands/mcp.ts')).mcp,
  },
  {
    usage: 'schedules [action] [name]',
    summary: 'list, pause or resume schedules',
    options: [flag.machines(), flag.db()],
    examples: ['schedules', 'schedules pause morning-mail'],
    load: async () => (await import('../commands/schedules.ts')).schedules,
  },
  {
    usage: 'prune',
    summary: 'remove finished runs, which frees their keys',
    options: [
      flag
        .option('--older-than <duration>', 'only runs that ended longer ago than this')
        .argParser(flag.duration)
        .makeOptionMandatory(),
      flag.db(),
    ],
    examples: ['prune --older-than 90d'],
    load: async () => (await import('../commands/prune.ts')).prune,
  },
  {
    usage: 'encrypt',
    summary: 'encrypt all under the first of KEELSON_KEYS, and retire the others',
    options: [flag.db()],
    examples: ['encrypt --db "$DATABASE_URL"'],
    load: async () => (await import('../commands/encrypt.ts')).encrypt,
  },
];
