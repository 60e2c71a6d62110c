import type { Config } from './config.ts';
import type { Data } from './core/data.ts';
import type { StartOptions } from './core/engine.ts';
import type { Run } from './core/run.ts';
import type { Workflow } from './core/workflow.ts';
import { createLocalEngine } from './create-engine.ts';
import { type Invocation, invocationsIn } from './history/invocations.ts';
import { wholeLog } from './history/runs.ts';
import { sqlite } from './store/sqlite/index.ts';

/** What steps need to run. Hooks and shared limits stay out: this is no run that anyone should hear of. */
export type StepConfig = Pick<Config, 'deps' | 'model' | 'providers' | 'prices'>;

/** Runs a `stepWorkflow` to its end in memory, with the step's own retries, timeout and fallback. */
export async function runStep(
  workflow: Workflow,
  input: Data,
  { deps, model, providers, prices }: StepConfig,
  options: StartOptions,
): Promise<{ readonly run: Run; readonly invocation: Invocation | undefined }> {
  const store = sqlite(':memory:');
  const engine = await createLocalEngine({ deps, model, providers, prices, workflows: [workflow], store });
  try {
    const { id } = await engine.start(workflow.name, input, options);
    const run = await engine.wait(id, { until: 'done' });
    return { run, invocation: invocationsIn(await wholeLog(engine, id))[0] };
  } finally {
    await engine.close();
  }
}
