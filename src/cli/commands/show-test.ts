import { basename, dirname } from 'node:path';
import { exportRun } from '../../testing/export-run.ts';
import { EXIT } from '../exit-status.ts';
import { loadNamed } from '../load/workflows.ts';
import { withRunReader } from '../open-engine.ts';
import type { Where } from '../options.ts';
import { readRun } from '../read-run.ts';
import type { Terminal } from '../terminal.ts';

/** `show --test`: a stored run as a test file that lies beside its workflow. */
export async function showTest(terminal: Terminal, id: string, { db, machines }: Where): Promise<number> {
  const { run, log } = await withRunReader(db, (engine) => readRun(engine, id));
  const { file } = await loadNamed(machines, run.workflow);
  // TypeScript finds a .ts file under its .js name with any settings.
  const test = exportRun(run, log, `./${basename(file).replace(/ts$/, 'js')}`);
  terminal.result({ test }, () => [test.trimEnd()]);
  terminal.note([
    `Save this in ${dirname(file)} as a .test.ts file. It holds the run's data, so read it before you commit it.`,
  ]);
  return EXIT.ok;
}
