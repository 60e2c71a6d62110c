import type { Definition } from './definition.ts';
import * as flag from './flags.ts';

export const reading = (): Definition[] => [
  {
    usage: 'runs',
    summary: 'list runs, newest first',
    options: [
      ...flag.runFilters(),
      flag.option('--search <text>', 'only with this in their id, key or labels'),
      flag.limit(),
      flag.cursor(),
      flag.db(),
    ],
    examples: ['runs --label invoice:2041', 'runs --workflow refund --outcome failed --since 7d --json'],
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
      ...flag.ofRuns(),
      flag.option('--search <text>', 'only with this in their id, state, key or labels'),
      flag.option('--order <order>', 'which come first').choices(['oldest', 'deadline']),
      flag.option('--count', 'also say how many there are in all'),
      flag.option('--for <name>', 'only those that this person can decide'),
      flag.role('their'),
      flag.option('--omit', 'list the size of each large value in its place'),
      flag.limit(),
      flag.cursor(),
      flag.machines(),
      flag.db(),
    ],
    examples: ['approvals --for ann --role finance --order deadline', 'approvals --omit --json'],
    load: async () => (await import('../commands/approvals.ts')).approvals,
  },
  {
    usage: 'replay <run> <state>',
    summary: "run one recorded step with today's code, and compare",
    options: [flag.visit(), flag.offline(), flag.machines(), flag.db()],
    examples: ['replay refund:T-17 triaging', "replay brief:q3 'researching[2]'"],
    load: async () => (await import('../commands/replay.ts')).replay,
  },
  {
    usage: 'stats <workflow>',
    summary: "count what a workflow's runs have done in each state",
    options: [
      ...flag.runFilters().filter((each) => ['tenant', 'label', 'since', 'until'].includes(each.name())),
      flag.machines(),
      flag.db(),
    ],
    examples: ['stats refund --since 7d'],
    load: async () => (await import('../commands/stats.ts')).stats,
  },
  {
    usage: 'spend',
    summary: 'show what model calls have cost, against each limit of spend',
    options: [...flag.runFilters().filter((each) => each.name() === 'tenant'), flag.db()],
    examples: ['spend --tenant acme'],
    load: async () => (await import('../commands/spend.ts')).spend,
  },
];
