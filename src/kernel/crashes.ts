import { awaitBatch, isInBatch } from './batch.ts';
import { dropCall } from './budget.ts';
import { markUncertain } from './effects.ts';
import { drain } from './jobs.ts';
import { useOnceKey } from './once.ts';
import { applyResult, restartDeadlines } from './results.ts';
import type { Task } from './state.ts';
import { renewTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { isWork } from './view.ts';

const MAX_CRASHES = 3;

/**
 * How a driver should schedule a task, given the crashes that it was in. A `last` attempt runs apart from the other
 * suspects, so that they do not fail each other. Second attempts are `limited`, so that few tasks get that far.
 */
export function isolationOf({ crashes, command }: Task): 'none' | 'limited' | 'last' {
  if (crashes >= MAX_CRASHES - 1) return 'last';
  return crashes > 0 && command.type !== 'model' ? 'limited' : 'none';
}

/** Restarts, fails or marks as uncertain each task that was lost with its worker. */
export function interrupt(tx: Transaction, ids: readonly number[], crashed: boolean): void {
  const exhausted: number[] = [];
  for (const id of ids) {
    const task = tx.tasks.find(id);
    if (!task || !isWork(task)) continue;
    const invocation = tx.invocations.get(task.owner);
    if (!task.batch?.sent) tx.logStep(invocation, { type: 'step.interrupted', crashed });
    const crashes = task.crashes + (crashed && !task.queued ? 1 : 0);
    if (task.effect === 'idempotent') useOnceKey(tx, task);
    if (task.effect === 'once') markUncertain(tx, task, 'crash');
    else if (isInBatch(task)) awaitBatch(tx, task);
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
  // From outside, a process that is blocked looks the same as one that died.
  const message =
    `Its worker fell silent ${MAX_CRASHES} times during this step: it crashed, or its event loop was blocked for ` +
    'longer than the lease. If the step blocks, move that work to a thread, or raise lease.';
  if (task.command.type !== 'model') {
    const failure = { code: 'step_failed', message, details: { crashes: MAX_CRASHES } } as const;
    return applyResult(tx, task, { type: 'failure', failure, advice: { retry: false } });
  }
  dropCall(tx, task);
  applyResult(tx, task, { type: 'rejected', message });
}
