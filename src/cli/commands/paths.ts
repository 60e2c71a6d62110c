import { type PathsReport, runPaths } from '../../testing/run-paths.ts';
import { EXIT } from '../exit-status.ts';
import { loadWorkflows } from '../load/workflows.ts';
import { count, indented, type Line, styled } from '../print/text.ts';
import type { Terminal } from '../terminal.ts';

type Options = { readonly list?: boolean; readonly all?: boolean; readonly crash?: boolean };

export async function paths(
  terminal: Terminal,
  path: string,
  { list, all, crash }: Options,
): Promise<number> {
  const reports: PathsReport[] = [];
  for (const { workflow } of await loadWorkflows(path)) {
    terminal.status(styled('dim', `Taking the paths of ${workflow.name}`));
    const report = await runPaths(workflow, { mode: all ? 'all' : 'transitions', crash });
    terminal.print(reportLines(report, terminal.width, list));
    reports.push(report);
  }
  const workflows = reports.map(({ results, transitions: { covered, total }, ...report }) => ({
    ...report,
    transitions: { covered, total },
    failures: results.flatMap(({ path, failure }) =>
      failure ? { name: path.name, reason: failure.reason } : [],
    ),
    list: list ? results.map(({ path }) => path) : undefined,
  }));
  terminal.result({ workflows }, () => []);
  return reports.every(passed) ? EXIT.ok : EXIT.failed;
}

/** With no path, nothing was tested. */
function passed({ paths, failed }: PathsReport): boolean {
  return paths > 0 && failed === 0;
}

function reportLines(report: PathsReport, width: number, list = false): Line[] {
  const { name, paths, failed, transitions, results, uncovered, cut } = report;
  const mark = (ok: boolean): ReturnType<typeof styled> => (ok ? styled('green', '✓ ') : styled('red', '✗ '));
  const covered = `${transitions.covered} of ${count(transitions.total, 'transition')} covered`;
  return [
    [mark(passed(report)), styled('bold', name), `  ${count(paths, 'path')}, ${failed} failed, ${covered}`],
    ...results.flatMap(({ path, failure }): Line[] => {
      if (!failure && !list) return [];
      const [first = '', ...rest] = indented(path.name, 4, width);
      // The message ends in code to paste, so it is not wrapped.
      return [
        ['  ', mark(!failure), first.trimStart()],
        ...rest,
        ...(failure ? [...indented(failure.message, 6, Infinity), ''] : []),
      ];
    }),
    ...uncovered.flatMap(({ id, hint }) => [
      ['  ', styled('yellow', 'not covered'), `  ${id}`],
      ...indented(hint, 4, width),
    ]),
    ...(cut
      ? indented(`The search was cut short: ${cut}`, 2, width).map((text) => styled('yellow', text))
      : []),
  ];
}
