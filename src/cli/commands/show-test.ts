import { basename, dirname } from 'node:path';
import { field } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { Entry } from '../../core/log.ts';
import type { Run } from '../../core/run.ts';
import { exportRun } from '../../testing/export-run.ts';
import { EXIT } from '../exit-status.ts';
import { loadNamed } from '../load/workflows.ts';
import { withRunReader } from '../open-engine.ts';
import type { Where } from '../options.ts';
import { styled } from '../print/text.ts';
import { readRun } from '../read-run.ts';
import type { Terminal } from '../terminal.ts';

/** `show --test`: a stored run as a test file that lies beside its workflow. */
export async function showTest(terminal: Terminal, id: string, { db, machines }: Where): Promise<number> {
  const { run, log } = await withRunReader(db, (engine) => readRun(engine, id));
  refuseIfHeldByOthers(run);
  const { file } = await loadNamed(machines, run.workflow);
  // TypeScript finds a .ts file under its .js name with any settings.
  const test = exportRun(run, log, `./${basename(file).replace(/ts$/, 'js')}`);
  terminal.result({ test }, () => [test.trimEnd()]);
  const doubt = whyTestMayFail(run, log);
  terminal.note([
    `Save this in ${dirname(file)} as a .test.ts file. It holds the run's data, so read it before you commit it.`,
    ...(doubt ? [styled('yellow', `The run ${doubt}, which the test leaves out, so it may not pass.`)] : []),
  ]);
  return EXIT.ok;
}

/** A test has only the one run, so it could never come to stand where other runs put this one. */
function refuseIfHeldByOthers({ id, error, waitingFor }: Run): void {
  const refuse = (what: string): KeelsonError =>
    new KeelsonError(
      'invalid_request',
      `Run ${id} ${what}, which depends on other runs, so no test of it alone can pass.`,
    );
  if (error?.code === 'budget_exceeded' && field(error.details, 'limit') === 'spend')
    throw refuse('was stopped by a limit of spend');
  if (waitingFor.some(({ type }) => type === 'turn')) throw refuse('waits for its turn');
}

function whyTestMayFail({ error }: Run, log: readonly Entry[]): string | undefined {
  if (error?.code === 'budget_exceeded') return 'was stopped by its budget';
  if (log.some(({ type }) => type === 'run.retried')) return 'was retried';
  return log.some((entry) => entry.type === 'run.upgraded' && entry.migrated) ? 'was migrated' : undefined;
}
