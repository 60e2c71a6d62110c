import type { RunError } from '../core/run.ts';
import type { ModelEnv, Traits } from '../core/step.ts';
import type { Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';
import { idempotencyKey, placeOf } from './view.ts';

/** What a model step needs to know to wait out an outage. */
export function modelEnv(
  tx: Transaction,
  invocation: Invocation,
  { model, fallback }: Traits,
  isCaught: (error: RunError) => boolean,
): ModelEnv {
  return {
    seed: idempotencyKey(tx.run, invocation),
    retriedAt: tx.run.retriedAt,
    isDown: (name, since) => tx.models?.isDown(name, since) ?? false,
    patience(failure) {
      // A chart that says what to do in an outage should get to do it.
      if (fallback || isCaught({ ...failure, ...placeOf(invocation) })) return undefined;
      return model?.patience ?? tx.models?.patience ?? 0;
    },
  };
}
