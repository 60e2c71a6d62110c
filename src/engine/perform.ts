import type { Clock } from '../core/clock.ts';
import { withOwnDates } from '../core/data.ts';
import { isKeelsonError, messageOf } from '../core/errors.ts';
import type { LiveText } from '../core/log.ts';
import type { Model, ModelRequest, ModelResult } from '../core/model.ts';
import { type Deps, failed, type Result, type StepContext } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';
import { stepOf } from '../kernel/lookup.ts';
import type { Invocation, Task } from '../kernel/state.ts';
import { idempotencyKey, placeOf } from '../kernel/view.ts';

/** One function or model task, with all that it takes to carry it out. */
export type Job = {
  readonly workflow: Workflow;
  readonly runId: string;
  readonly invocation: Invocation;
  readonly task: Task;
};

export type Means = { readonly deps?: Deps; readonly model: Model; readonly clock: Clock };

/** `signal` is read only if the step asks for it: making one costs as much as a small step. */
export type Line = { readonly signal: AbortSignal; readonly onText?: (text: LiveText) => void };

/** Carries out a task. It never rejects: whatever is thrown is a result too. */
export async function perform(job: Job, means: Means, line: Line): Promise<Result> {
  const { workflow, runId, invocation, task } = job;
  const { command } = task;
  if (command.type === 'model') return callModel(job, command.request, means.model, line);
  try {
    const run = command.type === 'function' && stepOf(workflow, invocation).functions[command.name];
    if (!run) throw new Error(`"${invocation.step}" no longer has the function that this run waits for.`);
    const ctx: StepContext = {
      // Without `deps` there is nothing that a step could have been promised.
      deps: means.deps ?? ({} as Deps),
      get signal() {
        return line.signal;
      },
      now: new Date(means.clock.now()),
      runId,
      idempotencyKey: idempotencyKey({ id: runId }, invocation),
    };
    return await run(withOwnDates(invocation.input), withOwnDates(command.args), ctx);
  } catch (thrown) {
    return failed('step_failed', messageOf(thrown));
  }
}

async function callModel(job: Job, request: ModelRequest, model: Model, line: Line): Promise<ModelResult> {
  const { invocation, task } = job;
  const place = { ...placeOf(invocation), step: invocation.step, invocation: invocation.id, task: task.id };
  const onText = (text: string): void => line.onText?.({ type: 'text', ...place, text });
  try {
    return await model.call(request, { signal: line.signal, onText });
  } catch (thrown) {
    // A model should not throw. If it is our own error, the setting is wrong and no retry would help.
    return { type: isKeelsonError(thrown) ? 'rejected' : 'unavailable', message: messageOf(thrown) };
  }
}
