import { equal } from '../core/data.ts';
import { asEnded } from '../core/function-step.ts';
import type { Ended } from '../core/step.ts';
import { recordFailure } from './failures.ts';
import type { Invocation, Task } from './state.ts';
import type { Transaction } from './transaction.ts';

/** Records as a failure an effect's held result that the chart will now never take, unless that is recorded already. */
export function abandonResult(tx: Transaction, { id, owner, effect, result }: Task): void {
  if (!effect || !result) return;
  const invocation = tx.invocations.get(owner);
  const listed = tx.run.failures.some(
    ({ code, step, after, attempt }) =>
      code === 'effect_abandoned' &&
      step === invocation.step &&
      after >= id &&
      equal(attempt?.input, invocation.input),
  );
  if (!listed) recordAbandoned(tx, { ...invocation, abandoned: true }, asEnded(result));
}

export function recordAbandoned(tx: Transaction, invocation: Invocation, ended: Ended): void {
  const what = ended.type === 'value' ? 'was applied' : `failed (${ended.failure.message})`;
  const failure = {
    code: 'effect_abandoned',
    message: `"${invocation.step}" ${what} after ${invocation.abandoned ? 'its state was left' : 'the run was stopped'}.`,
    details: ended.type === 'value' ? { output: ended.value } : { error: ended.failure },
  } as const;
  // After a retry the chart takes a held result. But a second success of an abandoned effect is a second effect.
  recordFailure(tx, invocation, failure, { gate: false, clearable: !invocation.abandoned });
}
