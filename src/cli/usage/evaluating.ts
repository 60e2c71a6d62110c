import { InvalidArgumentError } from 'commander';
import type { Definition } from './definition.ts';
import * as flag from './flags.ts';

export const evaluating = (): Definition[] => [
  {
    usage: 'eval <file>',
    summary: "run an evaluation's cases, and compare with a baseline",
    options: [
      flag.option('--model <name>', "the model to ask instead of the steps' own").conflicts('offline'),
      flag.option('--save <file>', 'write the report there, as JSON'),
      flag.option('--baseline <file>', 'a saved report to compare with'),
      flag.option('--budget <usd=n>', 'the most to spend on all trials (default: usd=5)').argParser(budget),
      flag.option('--concurrency <n>', 'trials at once (default: 8)').argParser(flag.whole),
      flag.option('--no-cache', 'ask the model again, and keep no answers'),
      flag.option('--markdown', 'print the report for a pull request'),
      flag.offline(),
    ],
    examples: [
      'eval machines/refund.eval.ts --save before.json',
      'eval machines/refund.eval.ts --model claude-sonnet-5-5 --baseline before.json --budget usd=2',
    ],
    load: async () => (await import('../commands/eval.ts')).evaluate,
  },
  {
    usage: 'backtest [path]',
    summary: "take stored runs through today's code, and say which would change",
    options: [
      ...flag.runFilters(),
      flag.option('--limit <n>', 'the most runs of each workflow, newest first').argParser(flag.whole),
      flag.option('--live <step>', 'run this step again; repeat it for each').argParser(flag.repeated),
      flag.option('--budget <usd=n>', 'the most to spend on live steps (default: usd=5)').argParser(budget),
      flag.option('--strict', 'exit 3 if a run is undecided, or there is none'),
      flag.db(),
    ],
    examples: ['backtest --since 7d', 'backtest machines/refund.ts --live triage --limit 50'],
    load: async () => (await import('../commands/backtest.ts')).backtest,
  },
  {
    usage: 'cases <workflow> <step>',
    summary: "write a step's cases from stored runs, labelled by their approvals",
    options: [
      flag.option('--out <file>', 'a new .csv or .jsonl file (default: standard output)'),
      flag
        .option('--format <format>', 'for standard output (default: csv)')
        .choices(['csv', 'jsonl'])
        .conflicts('out'),
      flag.option('--expect <field>', 'expect only this field; repeat it for each').argParser(flag.repeated),
      flag.option('--unlabelled', 'also write the cases that no person approved, with nothing expected'),
      ...flag.runFilters().filter((filter) => filter.name() !== 'workflow'),
      flag.option('--limit <n>', 'the most cases, from the newest runs').argParser(flag.whole),
      flag.machines(),
      flag.db(),
    ],
    examples: [
      'cases refund triage --since 30d --out machines/reviewed.cases.csv',
      'cases document-intake classify --expect kind --format jsonl',
    ],
    load: async () => (await import('../commands/cases.ts')).cases,
  },
];

function budget(value: string): { usd: number } {
  const usd = /^usd=(.+)$/.exec(value)?.[1];
  if (usd === undefined) throw new InvalidArgumentError('Write it as usd=5.');
  return { usd: usd === 'Infinity' ? Infinity : flag.dollars(usd) };
}
