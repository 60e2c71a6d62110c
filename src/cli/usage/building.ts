import type { Definition } from './definition.ts';
import * as flag from './flags.ts';

export const building = (): Definition[] => [
  {
    usage: 'init',
    summary: 'write a first workflow and its test',
    options: [],
    examples: ['init'],
    load: async () => (await import('../commands/init.ts')).init,
  },
  {
    usage: 'dev [path]',
    summary: 'serve, and reload on save; offline if there is no key',
    options: flag.serving(),
    examples: ['dev', 'dev flows --port 0'],
    load: async () => (await import('../commands/dev.ts')).dev,
  },
  {
    usage: 'check [path]',
    summary: 'prove the charts, and sum each up for a reviewer',
    options: [
      flag.option('--db [file|url]', 'also say which stored runs would go on, migrate or be stranded'),
      flag.option('-q, --quiet', 'print the findings without the summaries'),
    ],
    examples: ['check', 'check --quiet --db "$DATABASE_URL"'],
    load: async () => (await import('../commands/check.ts')).check,
  },
  {
    usage: 'paths [path]',
    summary: 'run the generated paths, with no model and none of your steps',
    options: [
      flag.option('--list', 'print each path'),
      flag.option('--all', 'take every simple path, not only enough to cover the transitions'),
      flag.option('--crash', 'restart the engine after every commit'),
    ],
    examples: ['paths', 'paths machines/refund.ts --list'],
    load: async () => (await import('../commands/paths.ts')).paths,
  },
  {
    usage: 'doctor [model]',
    summary: "make a few real calls, to test what Keelson assumes of a model's API",
    options: [flag.option('--max-cost <dollars>', 'the most to spend').argParser(flag.dollars).default(0.5)],
    examples: ['doctor', 'doctor local/qwen3 --json'],
    load: async () => (await import('../commands/doctor.ts')).doctor,
  },
  {
    usage: 'diagram [workflow]',
    summary: "print a workflow's chart",
    options: [
      flag.option('--format <format>', 'what to print').choices(['svg', 'mermaid']).default('svg'),
      flag.option('--run <run>', 'draw the path that this run took'),
      flag.option('--open', 'draw the insides of children and fan-outs too'),
      flag.machines(),
      flag.db(),
    ],
    examples: ['diagram machines/refund.ts > refund.svg', 'diagram --run refund:T-17 --format mermaid'],
    load: async () => (await import('../commands/diagram.ts')).diagram,
  },
];
