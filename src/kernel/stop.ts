import type { RunError } from '../core/run.ts';
import { abandonResult } from './abandoned.ts';
import { moveWorkToParent } from './evidence.ts';
import { recordFailure } from './failures.ts';
import { scopeOf } from './lookup.ts';
import type { Frame, Invocation, Job } from './state.ts';
import { dropTask, holdTask, isEffectInFlight } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { innermost } from './view.ts';

// A stopped run waits for its effects. One that hangs must become uncertain, or nobody could end the run.
export const EFFECT_GRACE = 10 * 60_000;

/** Ends a step that is no longer wanted, and all inside it. An effect in flight stays, abandoned. */
export function stopInvocation(tx: Transaction, invocation: Invocation): void {
  stopInside(tx, invocation);
  if (tx.invocations.get(invocation.id).tasks.length > 0) {
    tx.invocations.update(invocation.id, { abandoned: true });
    return;
  }
  if (invocation.admitted) tx.logStep(invocation, { type: 'step.stopped' });
  if (invocation.followsGrant && tx.tracksProvenance && !tx.run.cancelled) {
    const message = `"${invocation.step}" was asked after an earlier approval of the same effect, and never given.`;
    recordFailure(tx, invocation, { code: 'approval_skipped', message }, { gate: true, clearable: true });
  }
  tx.invocations.delete(invocation.id);
}

/** Ends a step's tasks, items and child, and leaves the step itself. */
export function stopInside(tx: Transaction, invocation: Invocation): void {
  for (const id of invocation.tasks) {
    const task = tx.tasks.get(id);
    abandonResult(tx, task);
    if (!isEffectInFlight(tx, task)) dropTask(tx, task);
  }
  const frame = tx.frames.find(invocation.id);
  if (frame) {
    stopFrame(tx, frame);
    moveWorkToParent(tx, frame);
    tx.frames.delete(frame.id);
  } else if (invocation.memory !== undefined) {
    for (const item of tx.invocations.all()) {
      if (item.parent?.id === invocation.id && !item.abandoned) stopInvocation(tx, item);
    }
  }
}

/** Stops a chart's steps and timers. Its position stays. */
export function stopFrame(tx: Transaction, frame: Frame): void {
  stopSteps(tx, Object.values(frame.invoked));
  for (const id of frame.timers) dropTask(tx, tx.tasks.get(id));
  tx.frames.update(frame.id, { invoked: {} });
}

export function stopSteps(tx: Transaction, ids: readonly number[]): void {
  for (const id of ids) {
    const invocation = tx.invocations.find(id);
    if (invocation && !invocation.abandoned) stopInvocation(tx, invocation);
  }
}

/** Stops the run permanently: at its end, or with an error that `retry` cannot get past. */
export function endRun(tx: Transaction, error: RunError | null): void {
  const root = tx.frames.find(0);
  if (root) stopFrame(tx, root);
  stop(tx, { error: error ?? tx.run.cancelled ?? null });
}

/** Stops the run without unwinding it, so that `retry` can resume with the jobs in `first`. */
export function suspendRun(tx: Transaction, error: RunError | null, first: readonly Job[] = []): void {
  for (const task of tx.tasks.all()) holdTask(tx, task);
  stop(tx, { error, pending: [...first, ...tx.jobs] });
}

function stop(tx: Transaction, stopped: Transaction['run']['stopped']): void {
  tx.run.stopped = stopped;
  tx.run.accepts = [];
  tx.jobs.length = 0;
  for (const { id, tasks, deadline } of tx.invocations.all()) {
    const running = tasks
      .map((task) => tx.tasks.get(task))
      .some(({ status, batch }) => status === 'active' && !batch);
    if (running) tx.invocations.update(id, { deadline: deadline ?? tx.now + EFFECT_GRACE });
    else if (deadline !== undefined) tx.invocations.update(id, { deadline: undefined });
  }
}

/** A chart's active states, for an error that belongs to no step. */
export function stateOf(frame: Pick<Frame, 'route' | 'position'> | undefined): string {
  return frame
    ? innermost(frame.position.active)
        .map((path) => scopeOf(frame.route) + path)
        .join(', ')
    : '';
}
