import { type ClaimAnswer, keyFrom, quotaName } from '../core/claims.ts';
import { withOwnDates } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import type { Traits } from '../core/step.ts';
import { useClaims } from './claims.ts';
import type { Invocation, Task } from './state.ts';
import type { Transaction } from './transaction.ts';

/* An effect's `once` key is claimed while an attempt runs or is uncertain, and used up when one may have applied it. */

/** Stores the key of an effect that is about to begin. Gives the failure if there is none to be had. */
export function nameOnceKey(
  tx: Transaction,
  invocation: Invocation,
  { onceKey }: Traits,
): Failure | undefined {
  if (!onceKey || invocation.once) return undefined;
  const { id, step, input } = invocation;
  try {
    const key = keyFrom('It', onceKey, withOwnDates(input));
    const quota = quotaName('once', tx.run.tenant, tx.run.workflow, step, key);
    tx.invocations.update(id, { once: { key, quota } });
    return undefined;
  } catch (error) {
    return { code: 'invalid_input', message: `The once key of "${step}" failed. ${messageOf(error)}` };
  }
}

/** The attempt was applied, or nobody will learn whether it was. */
export function useOnceKey(tx: Transaction, task: Task): void {
  const { once } = tx.invocations.get(task.owner);
  if (!once || !task.claims?.every(({ granted }) => granted)) return;
  useClaims(tx, task, 1);
  tx.invocations.update(task.owner, { once: { ...once, used: true } });
}

/** A person says that the effect was not applied, after an earlier attempt had used its key. */
export function freeOnceKey(tx: Transaction, { id, owner }: Task): void {
  const { once } = tx.invocations.get(owner);
  if (!once?.used) return;
  tx.uses.push({ type: 'release', id: String(id), quota: once.quota, used: -1 });
  tx.invocations.update(owner, { once: { ...once, used: undefined } });
}

export function alreadyApplied({ step, once }: Invocation, { usedBy }: ClaimAnswer): Failure {
  return {
    code: 'already_applied',
    message: `Run ${usedBy} has already applied "${step}" with the key ${JSON.stringify(once?.key)}, or may have.`,
    details: { runId: usedBy, key: once?.key },
  };
}
