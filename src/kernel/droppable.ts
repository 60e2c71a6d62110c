import { isRefusedEffect } from '../core/failure.ts';
import type { Traits } from '../core/step.ts';
import type { Invoke } from '../core/workflow.ts';
import { itemsOf } from './compatibility.ts';
import { invocationsAround } from './lookup.ts';
import type { Invocation, Task } from './state.ts';
import { isEffectInFlight } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { isWork } from './view.ts';

/* Which steps a migration may stop, or start afresh. A new invocation has a new idempotency key, and no past. */

/** Throws unless a migration may drop this step, while it starts those in `fresh`. `match` is the one that replaces it. */
export function requireDroppable(
  tx: Transaction,
  invocation: Invocation,
  fresh: readonly Invoke[],
  match?: Invoke,
): void {
  const { step, kind } = invocation;
  if (hasStartedEffect(tx, invocation, match))
    throw new Error(`"${step}" has started an effect, so migrate must return a state that still invokes it.`);
  const mayRepeat = ({ step: { traits } }: Invoke): boolean => traits.kind === kind && holdsEffect(traits);
  const successor = mayHaveHadEffect(tx, invocation) && fresh.find(mayRepeat);
  if (successor) {
    throw new Error(
      `"${successor.name}" would begin in place of "${step}", and could repeat its effects. Keep the name of the step, or of its state.`,
    );
  }
  if (hasGivenOutput(tx, invocation))
    throw new Error(
      `This fork was given the output of "${step}", so migrate must keep that step and its input.`,
    );
}

/** Whether an effect has begun in this fan-out or child. A run of the first release does not say. */
export function mayHaveHadEffect(tx: Transaction, { hadEffect, admitted }: Invocation): boolean {
  return hadEffect ?? (admitted && !tx.tracksProvenance);
}

/** Whether starting this step afresh could apply an effect twice. `match` is its invoke in the deployed code, if it has one. */
export function hasStartedEffect(
  tx: Transaction,
  invocation: Invocation,
  match?: Invoke,
  isInside = false,
): boolean {
  // In the pause before a retry no task says that it is an effect, and the deployed code may lack the step.
  if (invocation.kind === 'effect' && (invocation.retries > 0 || wasAttempted(tx, invocation, match)))
    return true;
  // Inside a fan-out or a child even one that only waits counts, because others may have run before it.
  const counts = (task: Task): boolean => task.effect !== undefined && (isInside || mayHaveRun(tx, task));
  if (invocation.tasks.some((id) => counts(tx.tasks.get(id)))) return true;
  const jobs = tx.run.stopped?.pending ?? [];
  if (jobs.some((job) => job.type === 'begin' && job.doubted && job.invocation === invocation.id))
    return true;
  const frame = tx.frames.find(invocation.id);
  const inside = frame
    ? Object.values(frame.invoked).flatMap((id) => tx.invocations.find(id) ?? [])
    : itemsOf(tx, invocation);
  return inside.some((each) => hasStartedEffect(tx, each, undefined, true));
}

/** A run of the first release does not say, so there it was, unless it was refused or its key does not matter. */
function wasAttempted(tx: Transaction, effect: Invocation, match?: Invoke): boolean {
  if (effect.attempted) return true;
  if (tx.tracksProvenance || !effect.admitted) return false;
  if (effect.tasks.length > 0) return true;
  const error = tx.run.stopped?.error;
  return !(error && isRefusedEffect(error.code)) && match?.step.traits.effect?.idempotent !== false;
}

/** An effect that waits for a claim, or was held before it began, has been given to no driver. */
function mayHaveRun(tx: Transaction, task: Task): boolean {
  return isWork(task) || task.result !== undefined || isEffectInFlight(tx, task);
}

/** Notes on the fan-outs and children around an effect that it begins. */
export function noteEffect(tx: Transaction, effect: Invocation): void {
  if (!effect.parent && effect.frame === 0) return;
  for (const { id, hadEffect } of invocationsAround(tx, effect).slice(1))
    if (!hadEffect) tx.invocations.update(id, { hadEffect: true });
}

export function canApplyEffect({ step: { traits } }: Invoke): boolean {
  return traits.effect !== undefined || holdsEffect(traits);
}

/** Whether it is a fan-out or a child with an effect in it, at any depth. */
function holdsEffect({ fanOut, child }: Traits): boolean {
  const inner = fanOut ? [fanOut.each] : [...(child?.invokes.values() ?? [])].map(({ step }) => step);
  return inner.some(({ traits }) => traits.effect ?? holdsEffect(traits));
}

/** A fork in line has not used its `output` yet, and a step that began afresh would run in its place. */
function hasGivenOutput(tx: Transaction, invocation: Invocation): boolean {
  return (tx.run.stopped?.pending ?? []).some((job) => {
    const given = job.type === 'begin' && job.output && tx.invocations.find(job.invocation);
    return given && invocationsAround(tx, given).some(({ id }) => id === invocation.id);
  });
}
