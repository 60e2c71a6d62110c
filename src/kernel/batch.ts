import { findStep } from './lookup.ts';
import type { Task } from './state.ts';
import type { Transaction } from './transaction.ts';

/*
 * A call in a batch stays one task, with its reservation, until its result. It is work only while a driver submits it
 * or polls for it. It is never made again, whatever is lost, and no timeout or time budget runs meanwhile.
 */

const SHORTEST_POLL = 30_000;
const LONGEST_POLL = 600_000;

/** A call that may have been submitted, and whose result is not known yet. */
export function isInBatch({ batch, status, queued }: Task): boolean {
  return batch !== undefined && status === 'active' && !queued;
}

/** Sets the next poll. Without `id`, the driver does not know which batch has the call, if any does. */
export function awaitBatch(tx: Transaction, task: Task, id = task.batch?.id): void {
  const pause = Math.min(Math.max((tx.now - task.createdAt) / 4, SHORTEST_POLL), LONGEST_POLL);
  if (id !== task.batch?.id)
    tx.logStep(tx.invocations.get(task.owner), { type: 'step.note', note: 'batch', data: { id } });
  tx.tasks.update(task.id, { batch: { sent: true, id, pollAt: tx.now + Math.round(pause) } });
}

export function pollBatch(tx: Transaction, { id, batch }: Task): void {
  tx.tasks.update(id, { batch: { ...batch, pollAt: undefined } });
}

export function stopTimeout(tx: Transaction, { owner }: Task): void {
  if (tx.invocations.get(owner).deadline !== undefined)
    tx.invocations.update(owner, { deadline: undefined, pausedAt: undefined });
}

export function restartTimeout(tx: Transaction, { owner }: Task): void {
  const timeout = tx.paused ? undefined : findStep(tx.workflow, tx.invocations.get(owner))?.traits.timeout;
  if (timeout !== undefined) tx.invocations.update(owner, { deadline: tx.now + timeout });
}
