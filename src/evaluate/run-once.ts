import type { Data } from '../core/data.ts';
import type { Decision, Engine } from '../core/engine.ts';
import { isKeelsonError } from '../core/errors.ts';
import type { Entry } from '../core/log.ts';
import type { Approval, Run } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import { createLocalEngine, type EngineOptions } from '../create-engine.ts';
import { PERSON } from '../explore/moves/replay.ts';
import { wholeLog } from '../history/runs.ts';
import { sqlite } from '../store/sqlite/index.ts';

export type Setting = Pick<EngineOptions, 'deps' | 'model' | 'prices' | 'offline'> & {
  readonly signal: AbortSignal;
  readonly decide?: (approval: Approval) => Decision;
};

export type Finished = { readonly run: Run; readonly log: readonly Entry[] };

/** One run on an engine of its own, in memory, until it ends or waits for something that will not come. */
export async function runOnce(
  workflow: Workflow,
  input: Data,
  { signal, decide, ...options }: Setting,
): Promise<Finished> {
  const engine = await createLocalEngine(
    { ...options, workflows: [workflow], store: sqlite(':memory:'), worker: 'own' },
    // A chart's custom actions are effects in all but name.
    { actions: false },
  );
  try {
    const { id } = await engine.start(workflow.name, input);
    const run = await untilStill(engine, id, { signal, decide });
    return { run, log: await wholeLog(engine, id) };
  } finally {
    engine.kill();
    await engine.close();
  }
}

async function untilStill(engine: Engine, id: string, { signal, decide }: Setting): Promise<Run> {
  for (;;) {
    const run = await engine.wait(id, { signal });
    signal.throwIfAborted();
    const [approval] = run.status === 'done' ? [] : (await engine.approvals({ runId: id, limit: 1 })).items;
    if (approval) {
      const decision = decide ? decide(approval) : ({ decision: 'approve' } as const);
      await engine.decide(approval.id, { ...decision, by: PERSON }).catch((error: unknown) => {
        if (!isKeelsonError(error) || error.code !== 'approval_closed') throw error;
      });
    } else if (run.waitingFor.some((wait) => wait.type === 'timer' && wait.retry)) {
      // A provider may ask for a pause so long that the run counts as resting.
      await engine.wait(id, { until: 'done', timeout: '1s', signal });
    } else return run;
  }
}
