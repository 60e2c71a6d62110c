import type { Definition } from './definition.ts';
import * as flag from './flags.ts';

export const reading = (): Definition[] => [
  {
    usage: 'runs',
    summary: 'list runs, newest first',
    options: [
      flag.workflowFilter(),
      flag.option('--status <status>', 'only with this status').choices(['running', 'waiting', 'done']),
      flag
        .option('--outcome <outcome>', 'only with this outcome')
        .choices(['verified', 'unverified', 'partial', 'failed', 'incomplete']),
      flag.option('--state <path>', 'only in this state'),
      flag
        .option('--needs <what>', 'only those that wait for an operator')
        .choices(['settlement', 'migration']),
      flag.option('--since <time>', 'only those started at or after this').argParser(flag.moment),
      flag.option('--until <time>', 'only those started before this').argParser(flag.moment),
      flag.limit(),
      flag.cursor(),
      flag.db(),
    ],
    examples: ['runs --status waiting', 'runs --workflow refund --outcome failed --since 7d --json'],
    load: async () => (await import('../commands/runs.ts')).runs,
  },
  {
    usage: 'show <run>',
    summary: "tell a run's story",
    options: [
      flag.option('-f, --follow', 'keep telling it until the run ends'),
      flag.option('-v, --verbose', 'with every input, prompt, answer and output'),
      flag.option('--test', 'print it as a vitest file instead').conflicts(['follow', 'verbose']),
      flag.machines(),
      flag.db(),
    ],
    examples: ['show refund:T-17', 'show refund:T-17 --test > machines/t-17.test.ts'],
    load: async () => (await import('../commands/show.ts')).show,
  },
  {
    usage: 'approvals [approval]',
    summary: 'list the open approvals, oldest first, or show one',
    options: [
      flag.workflowFilter(),
      flag.option('--omit', 'list the size of each large value in its place'),
      flag.limit(),
      flag.cursor(),
      flag.db(),
    ],
    examples: ['approvals --workflow refund', 'approvals --omit --json'],
    load: async () => (await import('../commands/approvals.ts')).approvals,
  },
  {
    usage: 'replay <run> <state>',
    summary: "run one recorded step with today's code, and compare",
    options: [
      flag
        .option('--visit <n>', 'which invocation, from 1 (default: the last that failed, or the last)')
        .argParser(flag.whole),
      flag.offline(),
      flag.machines(),
      flag.db(),
    ],
    examples: ['replay refund:T-17 triaging', "replay brief:q3 'researching[2]'"],
    load: async () => (await import('../commands/replay.ts')).replay,
  },
];
