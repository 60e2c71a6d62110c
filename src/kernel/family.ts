import { type Claim, type ClaimAnswer, quotaName } from '../core/claims.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import { findStep } from './lookup.ts';
import type { Invocation, RunState, Task } from './state.ts';
import type { Transaction } from './transaction.ts';

/*
 * A source and its forks are a family, of which one member may start irreversible effects. They share a quota of 1, and
 * the first to reach such an effect wins it for good. A fork of the winner begins a new contest between those two.
 */

/** The quota that a run shares with a fork that is made of it now. */
export function familyQuota({ id, family, counter }: RunState): string {
  return family && !family.won ? family.quota : quotaName('family', id, String(counter));
}

/** Makes a run that is about to be forked claim its next irreversible effect. Says whether that changed it. */
export function joinFamily(tx: Transaction): boolean {
  const underWay = tx.invocations.all().find((each) => each.tasks.length > 0 && isIrreversible(tx, each));
  if (underWay) {
    const message = `Run ${tx.run.id} has just begun "${underWay.step}", which is irreversible. See how that ends first.`;
    throw new KeelsonError('effect_applied', message, {
      details: { runId: tx.run.id, state: underWay.state },
    });
  }
  const quota = familyQuota(tx.base);
  if (quota === tx.run.family?.quota && !tx.run.family.won) return false;
  tx.run.family = { quota };
  tx.run.updatedAt = tx.base.updatedAt;
  return true;
}

/** The claim that this task needs before any other. */
export function familyClaim(tx: Transaction, { id, owner, effect }: Task): Claim | undefined {
  const { family, seq } = tx.run;
  if (!effect || !family || family.won || !isIrreversible(tx, tx.invocations.get(owner))) return undefined;
  return { id: `${id}.${seq}.family`, quota: family.quota, amount: 1, limit: 1 };
}

export function isFamilyClaim({ run }: Transaction, { quota }: Claim): boolean {
  return quota === run.family?.quota;
}

/** Takes the answer to a family's claim, and says if it lets the run go on. Its other effects then need no answer. */
export function winFamily(tx: Transaction, { id, quota }: Claim, { answer }: ClaimAnswer): boolean {
  if (answer === 'waiting' || (answer === 'refused' && !tx.run.family?.repeats)) return false;
  if (answer === 'granted') tx.uses.push({ type: 'release', id, quota, used: 1 });
  tx.run.family = { quota, won: true };
  for (const task of tx.tasks.all())
    if (task.claims?.some((claim) => claim.quota === quota)) tx.tasks.update(task.id, { claims: undefined });
  return true;
}

export function lostFamily({ step }: Invocation, { usedBy }: ClaimAnswer): Failure {
  return {
    code: 'effect_applied',
    message: `"${step}" did not run: this run and ${usedBy} are forks of one history, and that one has started an irreversible effect.`,
    details: { runId: usedBy },
  };
}

/** An effect that the deployed code lacks may be one. */
function isIrreversible(tx: Transaction, invocation: Invocation): boolean {
  const step = findStep(tx.workflow, invocation);
  if (step) return step.traits.effect?.irreversible === true;
  return invocation.tasks.some((id) => tx.tasks.get(id).effect);
}
