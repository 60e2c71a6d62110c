import { waitId } from '../core/run.ts';
import { failed } from '../core/step.ts';
import type { Input } from './input.ts';
import type { RunState, Task } from './state.ts';
import { isWork } from './view.ts';

// For a driver that cannot pass `Env.started`, because it learns only later whether a task began.

/** An effect that the chart no longer wants. If it has begun it runs to its end; if not, it must not begin. */
export function isUnwantedEffect(run: RunState, task: Task): boolean {
  if (!task.effect || task.repeats || !isWork(task)) return false;
  return (
    run.invocations[task.owner]?.abandoned === true || (run.stopped !== undefined && task.effect === 'once')
  );
}

/** The inputs that record that a task never began. `by` names the driver in the log; `idle` means no task is running. */
export function inputsForUnstarted(run: RunState, id: number, by: string, idle: boolean): Input[] {
  const task = run.tasks[id];
  if (!task) return [];
  const notApplied: Input = { type: 'settle', id: waitId(run.id, id), applied: false, by };
  if (task.status === 'uncertain') return [notApplied];
  // Either input also upgrades the run, and an outdated run may be why a worker declined the task.
  if (!isUnwantedEffect(run, task))
    return [idle ? { type: 'interrupted', tasks: [], crashed: false } : { type: 'tick' }];
  if (task.effect === 'once') return [{ type: 'interrupted', tasks: [id], crashed: false }, notApplied];
  return [{ type: 'result', task: id, result: failed('step_failed', 'it had not begun') }];
}
