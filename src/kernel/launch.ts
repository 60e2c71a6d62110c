import { logCall } from './budget.ts';
import type { ById, Invocation, Task } from './state.ts';
import type { Transaction } from './transaction.ts';
import { isWork } from './view.ts';

/* Under a driver with a queue, a task's charge and its step's timeout begin at its launch. */

/** Records that a driver is about to execute these tasks. Those that are over, or not queued, are ignored. */
export function launch(tx: Transaction, ids: readonly number[]): void {
  for (const id of ids) {
    const task = tx.tasks.find(id);
    if (!task?.queued || !isWork(task)) continue;
    const { queued: _queued, ...launched } = task;
    logCall(tx, tx.tasks.set({ ...launched, createdAt: tx.now }));
  }
}

/** Whether a step waits only for its tasks to be launched. Its deadline is not due meanwhile. */
export function isInLine(invocation: Invocation | undefined, tasks: ById<Task>): boolean {
  const ids = invocation?.tasks ?? [];
  return ids.length > 0 && ids.every((id) => tasks[id]?.queued);
}

/** Notes when a step with a timeout joins the line, and extends its deadline by the wait when it leaves. */
export function pauseDeadlines(tx: Transaction): void {
  for (const id of tx.invocations.touched) pauseDeadline(tx, id);
  for (const id of tx.tasks.touched) {
    const task = tx.tasks.find(id);
    if (task && !tx.invocations.touched.has(task.owner) && isWork(task)) pauseDeadline(tx, task.owner);
  }
}

function pauseDeadline(tx: Transaction, id: number): void {
  const invocation = tx.invocations.find(id);
  if (invocation?.deadline === undefined) return;
  const { pausedAt, deadline } = invocation;
  // A deadline that this change has set counts from now.
  const since = deadline === tx.base.invocations[id]?.deadline ? pausedAt : undefined;
  if (isInLine(invocation, tx.tasks.rows)) {
    if (since === undefined) tx.invocations.update(id, { pausedAt: tx.now });
  } else if (pausedAt !== undefined) {
    const { pausedAt: _pausedAt, ...running } = invocation;
    tx.invocations.set({ ...running, deadline: deadline + tx.now - (since ?? tx.now) });
  }
}
