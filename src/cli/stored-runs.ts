import { isKeelsonError, KeelsonError } from '../core/errors.ts';
import type { RunSummary } from '../core/run.ts';
import type { Store } from '../core/store.ts';
import type { Workflow } from '../core/workflow.ts';
import { load } from '../engine/local/document.ts';
import type { RunState } from '../kernel/state.ts';
import { type Fit, fit } from '../kernel/upgrade.ts';
import { configuredKeys, openStore } from './open-engine.ts';
import { isTemporal, temporalSettings } from './temporal.ts';

export type RunFit = Fit & Pick<RunSummary, 'id' | 'workflow' | 'state'>;

type StoredRuns = Pick<Store, 'runs' | 'close'> & { state(id: string): Promise<RunState> };

const PAGE = 200;

/**
 * What these workflows would do with each unfinished run in a database. It reads the store with no
 * engine, so that nothing is written. With `others`, a run of a workflow that is not among them is stranded.
 */
export async function fitStoredRuns(
  db: string,
  workflows: readonly Workflow[],
  others: boolean,
): Promise<RunFit[]> {
  const store = await (isTemporal(db) ? temporalRuns(db) : storeRuns(db).catch(withWayOut));
  try {
    const fits = new Map<string, RunFit>();
    for (const status of ['running', 'waiting'] as const) {
      for (let cursor: string | null | undefined; cursor !== null;) {
        const page = await store.runs({ status, limit: PAGE, cursor });
        for (const { id, workflow: name, state } of page.items) {
          const workflow = workflows.find((each) => each.name === name);
          if (workflow || others)
            fits.set(id, { id, workflow: name, state, ...(await fitOne(store, id, workflow)) });
        }
        cursor = page.next;
      }
    }
    return [...fits.values()];
  } finally {
    await store.close();
  }
}

async function storeRuns(db: string): Promise<StoredRuns> {
  const store = await openStore(db, { readOnly: true });
  return {
    runs: (filter) => store.runs(filter),
    state: async (id) => (await load(store, id, Date.now())).doc.run,
    close: () => store.close(),
  };
}

/** A database that is yet to be made cannot be told from a mistyped one, so the user must say which it is. */
function withWayOut(error: unknown): never {
  if (!isKeelsonError(error) || error.code !== 'run_not_found') throw error;
  const message = `${error.message} Before the first deploy there are no runs to check: leave --db out.`;
  throw new KeelsonError(error.code, message);
}

async function temporalRuns(db: string): Promise<StoredRuns> {
  const { openTemporalEngine } = await import('../engine/temporal/open.ts');
  return openTemporalEngine({
    ...temporalSettings(db),
    workflows: [],
    worker: 'none',
    encryption: await configuredKeys(),
  });
}

async function fitOne(store: StoredRuns, id: string, workflow: Workflow | undefined): Promise<Fit> {
  if (!workflow) return { verdict: 'stranded', reason: 'Its workflow is not among these.' };
  try {
    return fit(workflow, await store.state(id));
  } catch (error) {
    if (isKeelsonError(error) && error.code === 'run_corrupt')
      return { verdict: 'stranded', reason: error.message };
    throw error;
  }
}
