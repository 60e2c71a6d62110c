import type { Data } from './core/data.ts';
import type { Decision, Engine, StartOptions } from './core/engine.ts';
import { isKeelsonError } from './core/errors.ts';
import type { Entry } from './core/log.ts';
import type { Approval, Run } from './core/run.ts';
import type { Workflow } from './core/workflow.ts';
import { createLocalEngine, type EngineOptions } from './create-engine.ts';
import { wholeLog } from './history/runs.ts';
import { sqlite } from './store/sqlite/index.ts';

/** What steps need to run. Hooks and shared limits stay out: this is no run that anyone should hear of. */
export type StepConfig = Pick<EngineOptions, 'deps' | 'model' | 'providers' | 'prices'>;

export type Setting = StepConfig &
  Pick<StartOptions, 'offline' | 'tenant' | 'labels' | 'by'> & {
    readonly signal?: AbortSignal;
    /** Without it, the run stays at its first approval. */
    readonly decide?: (approval: Approval) => Decision;
  };

export type Finished = { readonly run: Run; readonly log: readonly Entry[] };

/** One run on an engine of its own, in memory, until it ends or waits for something that will not come. */
export async function runOnce(workflow: Workflow, input: Data, setting: Setting): Promise<Finished> {
  const { deps, model, providers, prices, offline, tenant, labels, by } = setting;
  const engine = await createLocalEngine(
    {
      deps,
      model,
      providers,
      prices,
      offline,
      workflows: [workflow],
      store: sqlite(':memory:'),
      worker: 'own',
    },
    // A chart's custom actions are effects in all but name.
    { actions: false },
  );
  try {
    const { id } = await engine.start(workflow.name, input, { tenant, labels, by });
    const run = await untilStill(engine, id, setting);
    return { run, log: await wholeLog(engine, id) };
  } finally {
    engine.kill();
    await engine.close();
  }
}

async function untilStill(engine: Engine, id: string, { signal, decide }: Setting): Promise<Run> {
  for (;;) {
    const run = await engine.wait(id, { signal });
    signal?.throwIfAborted();
    const [approval] = run.status === 'done' ? [] : (await engine.approvals({ runId: id, limit: 1 })).items;
    if (approval && decide) {
      await engine.decide(approval.id, decide(approval)).catch((error: unknown) => {
        if (!isKeelsonError(error) || error.code !== 'approval_closed') throw error;
      });
    } else if (run.waitingFor.some((wait) => wait.type === 'timer' && wait.retry)) {
      // A provider may ask for a pause so long that the run counts as resting.
      await engine.wait(id, { until: 'done', timeout: '1s', signal });
    } else return run;
  }
}
