import { failed } from '../core/step.ts';
import { chargeReservation } from './budget.ts';
import { markUncertain } from './effects.ts';
import { drain } from './jobs.ts';
import { applyResult, restartDeadlines } from './results.ts';
import type { Task } from './state.ts';
import { renewTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { isWork } from './view.ts';

const MAX_CRASHES = 3;

/**
 * How a driver should schedule a task, given the crashes that it was in. The last attempt runs `alone`, so that
 * a further crash can only be its own. Second attempts are `limited`, so that few tasks ever have to run alone.
 */
export function isolationOf({ crashes, command }: Task): 'none' | 'limited' | 'alone' {
  if (crashes >= MAX_CRASHES - 1) return 'alone';
  return crashes > 0 && command.type !== 'model' ? 'limited' : 'none';
}

/** Restarts, fails or marks as uncertain each task that was lost with its worker. */
export function interrupt(tx: Transaction, ids: readonly number[], crashed: boolean): void {
  const exhausted: number[] = [];
  for (const id of ids) {
    const task = tx.tasks.find(id);
    if (!task || !isWork(task)) continue;
    const invocation = tx.invocations.get(task.owner);
    tx.logStep(invocation, { type: 'step.interrupted', crashed });
    const crashes = task.crashes + (crashed ? 1 : 0);
    if (task.effect === 'once') markUncertain(tx, task, 'crash');
    else if (crashes >= MAX_CRASHES) exhausted.push(id);
    else {
      // An effect that has started is run to its end, even in a stopped run. A stranded one has no code for it.
      const held = tx.run.stranded !== undefined && ({ status: 'held' } as const);
      renewTask(tx, task, { crashes, ...(task.effect && { repeats: true }), ...held });
    }
  }
  restartDeadlines(tx);
  for (const id of exhausted) {
    const task = tx.tasks.find(id);
    if (task && isWork(task)) failAfterCrashes(tx, task);
    drain(tx);
  }
}

function failAfterCrashes(tx: Transaction, task: Task): void {
  const message = `The process died ${MAX_CRASHES} times during this step, the last time with nothing else running.`;
  if (task.command.type !== 'model')
    return applyResult(tx, task, failed('step_failed', message, { crashes: MAX_CRASHES }));
  chargeReservation(tx, task);
  applyResult(tx, task, { type: 'rejected', message });
}
