import { pickEntries } from '../../server/pages.ts';
import type { Engine } from '../core/engine.ts';
import type { Entry } from '../core/log.ts';
import type { Run } from '../core/run.ts';

/** A run and its log, as of one moment. */
export async function readRun(engine: Engine, id: string): Promise<{ run: Run; log: Entry[] }> {
  const run = await engine.get(id);
  return { run, log: await logOf(engine, run) };
}

/** The log up to the moment at which `run` was read. */
export function logOf(engine: Engine, run: Run): Promise<Entry[]> {
  return pickEntries(engine, run.id, ({ seq }) => seq <= run.seq);
}
