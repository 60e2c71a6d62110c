import { backtest as backtestRuns } from '../../backtest.ts';
import { type Backtest, type BacktestGroup, groupsOf } from '../../core/backtest.ts';
import { differences } from '../../history/differences.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { loadWorkflows } from '../load/workflows.ts';
import { withRunReader } from '../open-engine.ts';
import { type FilterFlags, toFilter } from '../options.ts';
import { count, indented, type Line, styled, wrap } from '../print/text.ts';
import { dollars, valueLines } from '../print/value.ts';
import type { Terminal } from '../terminal.ts';

type Options = FilterFlags & {
  readonly db: string;
  readonly live?: readonly string[];
  readonly budget?: { readonly usd: number };
  readonly strict?: boolean;
};

const EXAMPLES = 3;
const GROUPS = 20;

export async function backtest(terminal: Terminal, path: string, options: Options): Promise<number> {
  const workflows = (await loadWorkflows(path)).map(({ workflow }) => workflow);
  const { deps, model, providers, prices } = await loadConfig();
  const onRun = (runs: number): void => {
    if (options.live || runs % 100 === 0) terminal.status(styled('dim', `${count(runs, 'run')} so far`));
  };
  const how = { filter: toFilter(options), live: options.live, budget: options.budget, onRun };
  const report = await withRunReader(options.db, (from) =>
    backtestRuns({ workflows, from, deps, model, providers, prices, ...how }),
  );
  terminal.result(report, () => reportLines(report, workflows.length > 1, terminal.width));
  const { runs, same, changed } = report;
  if (changed.length > 0) return EXIT.failed;
  return options.strict && (same < runs || runs === 0) ? EXIT.incomplete : EXIT.ok;
}

function reportLines(report: Backtest, several: boolean, width: number): Line[] {
  const { runs, same, changed, undecided, notRun, usd } = report;
  if (runs === 0) return ['No runs were found, so nothing was tested.'];
  const groups = groupsOf(report);
  const unlisted = groups.slice(GROUPS).reduce((sum, group) => sum + group.runs.length, 0);
  const named = (workflow: string, name: string): string => (several ? `${workflow} ${name}` : name);
  const skipped = notRun.map(({ workflow, step, kind }) => `${named(workflow, step)} (${kind})`);
  const figure = (amount: number, word: string): string => `${amount.toLocaleString('en-US')} ${word}`;
  return [
    [
      styled('bold', count(runs, 'run')),
      `: ${figure(same, 'same')}, `,
      changed.length > 0 ? styled('red', figure(changed.length, 'changed')) : '0 changed',
      ', ',
      undecided.length > 0 ? styled('yellow', figure(undecided.length, 'undecided')) : '0 undecided',
      usd > 0 ? `. Live steps cost ${dollars(usd)}.` : '',
    ],
    ...groups
      .slice(0, GROUPS)
      .flatMap((group) => groupLines(group, named(group.workflow, group.state || '(start)'), width)),
    ...(unlisted > 0 ? ['', `${count(unlisted, 'more run')} in smaller groups, which --json lists.`] : []),
    ...(skipped.length > 0
      ? [
          '',
          ...wrap(
            `Besides the effects, this code was not run: ${skipped.join(', ')}. --live <step> runs a step.`,
            width,
          ),
        ]
      : []),
  ];
}

function groupLines({ verdict, text, runs }: BacktestGroup, place: string, width: number): Line[] {
  const examples = runs.slice(0, EXAMPLES).flatMap((run) => {
    const hasValues = 'kind' in run && (run.kind === 'input' || run.kind === 'output');
    const changes = hasValues ? differences(run.before, run.after) : [];
    const shown = changes.slice(0, EXAMPLES).map(({ path, before, after }) => {
      const [then, now] = [before, after].map((value) => valueLines(value).join(', '));
      return `${path ? `${path}: ` : ''}${then} → ${now}`;
    });
    return indented([run.id, ...shown, ...(changes.length > EXAMPLES ? ['…'] : [])].join('  '), 2, width);
  });
  return [
    '',
    [
      styled(verdict === 'changed' ? 'red' : 'yellow', `${count(runs.length, 'run')} ${verdict}`),
      ` in ${place}`,
    ],
    ...indented(text, 2, width),
    ...examples,
    ...(runs.length > EXAMPLES ? [`  and ${(runs.length - EXAMPLES).toLocaleString('en-US')} more`] : []),
  ];
}
