import type { Clock } from '../core/clock.ts';
import { withOwnDates } from '../core/data.ts';
import type { LiveText } from '../core/log.ts';
import { toFailed } from '../core/step-error.ts';
import type { Deps, StepContext } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Reported } from '../kernel/input.ts';
import { stepOf } from '../kernel/lookup.ts';
import type { Invocation, RunState, Task } from '../kernel/state.ts';
import { idempotencyKey } from '../kernel/view.ts';
import type { Models } from './models/index.ts';

/** A function or model task, with the workflow and invocation needed to execute it. */
export type ResolvedTask = {
  readonly workflow: Workflow;
  readonly runId: string;
  readonly run: Pick<RunState, 'seq' | 'tenant' | 'startedBy' | 'labels' | 'computedLabels'>;
  readonly invocation: Invocation;
  readonly task: Task;
};

type TaskDeps = {
  readonly options: { readonly deps?: Deps; readonly clock: Clock };
  readonly models: Models;
};

/** `signal` is read lazily: creating an `AbortController` costs as much as a small step. */
export type TaskIO = { readonly signal: AbortSignal; readonly onText?: (text: LiveText) => void };

/** Executes a task. Never rejects: a thrown error becomes a failure result. */
export async function executeTask(
  work: ResolvedTask,
  { options, models }: TaskDeps,
  io: TaskIO,
): Promise<Reported> {
  const { workflow, runId, invocation, task } = work;
  const { command } = task;
  if (command.type === 'model') return models.call(work, command.request, io);
  try {
    const run = command.type === 'function' && stepOf(workflow, invocation).functions[command.name];
    if (!run) throw new Error(`"${invocation.step}" no longer has the function that this run waits for.`);
    const ctx: StepContext = {
      // The types let `deps` be omitted only when no step needs any.
      deps: options.deps ?? ({} as Deps),
      get signal() {
        return io.signal;
      },
      now: new Date(options.clock.now()),
      runId,
      tenant: work.run.tenant,
      startedBy: work.run.startedBy,
      idempotencyKey: idempotencyKey({ id: runId }, invocation),
    };
    return await run(withOwnDates(invocation.input), withOwnDates(command.args), ctx);
  } catch (thrown) {
    return toFailed(thrown);
  }
}
