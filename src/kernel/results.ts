import { KeelsonError } from '../core/errors.ts';
import { asEnded } from '../core/function-step.ts';
import type { Result } from '../core/step.ts';
import { awaitBatch, isInBatch, restartTimeout } from './batch.ts';
import { charge } from './budget.ts';
import { logLateResult, recordEffectResult } from './effects.ts';
import type { Reported } from './input.ts';
import { drain } from './jobs.ts';
import { isInLine, launch } from './launch.ts';
import { findStep } from './lookup.ts';
import type { Task } from './state.ts';
import { resume } from './steps.ts';
import { removeTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { isWork } from './view.ts';

/** Applies a task's result, at most once. */
export function takeResult(tx: Transaction, id: number, result: Reported): void {
  // A worker of an earlier Keelson executes a queued task without saying so.
  launch(tx, [id]);
  const task = tx.tasks.find(id);
  if (result.type === 'batched') return task && isInBatch(task) ? awaitBatch(tx, task, result.id) : undefined;
  const overdue = tx.run.overdue?.[id];
  if (overdue) {
    const { [id]: _answered, ...others } = tx.run.overdue ?? {};
    tx.run.overdue = others;
    return logLateResult(tx, overdue, asEnded(result));
  }
  if (task?.status === 'uncertain') {
    // An error proves nothing here: it may be only the abort that the timeout sent.
    if (result.type === 'value') return recordEffectResult(tx, task, result);
    return logLateResult(tx, tx.invocations.get(task.owner), asEnded(result));
  }
  if (!task || !isWork(task)) {
    // This same change ended it, as a timeout that was due does. A refusal would undo that too.
    if (tx.tasks.touched.has(id) && tx.run.stranded === undefined) return;
    throw new KeelsonError('stale_result', `Task ${id} of run ${tx.run.id} is over.`);
  }
  if (result.type !== 'value' && result.type !== 'failure') charge(tx, task, result);
  if (task.batch) restartTimeout(tx, task);
  applyResult(tx, task, result);
}

/** The models count, because a judge cannot vouch for what its own model wrote. */
export function takeReusedResult(
  tx: Transaction,
  id: number,
  result: Result,
  models: readonly string[],
): void {
  const invocation = tx.invocations.get(tx.tasks.get(id).owner);
  if (models.length > 0) tx.invocations.update(invocation.id, { models });
  tx.logStep(invocation, { type: 'step.reused', ...(models.length > 0 && { models }) });
  takeResult(tx, id, result);
}

export function applyResult(tx: Transaction, task: Task, result: Result): void {
  if (task.effect) recordEffectResult(tx, task, asEnded(result));
  else if (tx.paused) tx.tasks.update(task.id, { status: 'held', result });
  else {
    removeTask(tx, task);
    resume(tx, task.owner, task.slot, result);
  }
}

/** Delivers the results that arrived while the run was paused. One `retry` covers all the calls that failed in a batch. */
export function deliverHeldResults(tx: Transaction, retrying = false): void {
  for (const { id, result } of tx.tasks.all()) {
    const task = tx.tasks.find(id);
    if (!task || !result || tx.paused) continue;
    tx.retrying = retrying && task.batch ? task.owner : undefined;
    applyResult(tx, task, result);
    tx.retrying = undefined;
    drain(tx);
  }
}

/** Time without a worker does not count against the timeout of a step that needs one. */
export function restartDeadlines(tx: Transaction, all = false): void {
  for (const invocation of tx.invocations.all()) {
    const tasks = invocation.tasks.map((id) => tx.tasks.get(id));
    const waits = tasks.some(
      ({ command, status, batch }) =>
        status === 'uncertain' || (batch && status === 'active') || (!all && command.type === 'ask'),
    );
    if (waits || !invocation.admitted || (!all && invocation.deadline === undefined)) continue;
    if (!all && isInLine(tx.base.invocations[invocation.id], tx.base.tasks)) continue;
    const timeout = findStep(tx.workflow, invocation)?.traits.timeout;
    if (timeout !== undefined) tx.invocations.update(invocation.id, { deadline: tx.now + timeout });
    else if (all && invocation.deadline !== undefined)
      tx.invocations.update(invocation.id, { deadline: undefined });
  }
}
