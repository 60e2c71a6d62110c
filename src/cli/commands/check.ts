import { statSync } from 'node:fs';
import { patienceOf } from '../../engine/models/index.ts';
import { review } from '../../explore/review.ts';
import { PRICES } from '../../model/prices.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { loadWorkflows } from '../load/workflows.ts';
import { DEFAULT_DB } from '../options.ts';
import { fitLines, reviewLines } from '../print/review.ts';
import { count, styled } from '../print/text.ts';
import type { Terminal } from '../terminal.ts';

/** `db` is true when the flag has no value. */
type Options = { readonly db?: string | true; readonly quiet?: boolean };

export async function check(terminal: Terminal, path: string, { db, quiet }: Options): Promise<number> {
  const loaded = await loadWorkflows(path);
  const config = await loadConfig();
  const terms = { prices: { ...PRICES, ...config.prices }, patience: patienceOf(config) };
  const runs =
    db === undefined
      ? undefined
      : await (
          await import('../stored-runs.ts')
        ).fitStoredRuns(
          db === true ? process.env.KEELSON_DB || DEFAULT_DB : db,
          loaded.map(({ workflow }) => workflow),
          statSync(path).isDirectory(),
        );

  const workflows = loaded.map(({ workflow, file }) => {
    terminal.status(styled('dim', `Checking ${workflow.name}`));
    const reviewed = review(workflow, terms);
    terminal.print(reviewLines(workflow.name, file, reviewed, terminal.width, quiet));
    const { findings, summary, exploration } = reviewed;
    const { transitions, cut } = exploration;
    return { name: workflow.name, file, findings, summary, transitions, cut };
  });

  const findings = workflows.flatMap((each) => each.findings);
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  terminal.result({ workflows, runs }, () => [
    `${count(workflows.length, 'workflow')}: ${count(errors, 'error')}, ${count(findings.length - errors, 'warning')}`,
    ...(runs ? fitLines(runs, terminal.width) : []),
  ]);
  return errors > 0 || runs?.some(({ verdict }) => verdict === 'stranded') ? EXIT.failed : EXIT.ok;
}
