import { keyFrom, quotaName } from '../core/claims.ts';
import { withOwnDates } from '../core/data.ts';
import { KeelsonError, messageOf } from '../core/errors.ts';
import type { Job } from './state.ts';
import { suspendRun } from './stop.ts';
import type { Transaction } from './transaction.ts';

/** Under the workflow's `concurrency`, suspends the run until its turn, and says so. It will then do `first`. */
export function awaitTurn(tx: Transaction, first: readonly Job[] = []): boolean {
  const { run, workflow } = tx;
  const { concurrency } = workflow;
  if (!concurrency || !tx.shared) return false;
  let key: string;
  try {
    key = keyFrom('It', (input) => concurrency.key(input), withOwnDates(run.input));
  } catch (cause) {
    const message = `The concurrency key of "${workflow.name}" failed on this input. ${messageOf(cause)}`;
    throw new KeelsonError('invalid_input', message, { cause });
  }
  const quota = quotaName('turn', run.tenant, run.workflow, key);
  run.turn = { id: `turn.${run.seq}`, quota, amount: 1, limit: concurrency.limit };
  // A delay counts from `appliedAt`, and `restartTimers` must find its length.
  for (const { id, command } of run.retriedAt === undefined ? tx.tasks.all() : [])
    if (command.type === 'delay') tx.tasks.update(id, { createdAt: tx.appliedAt });
  suspendRun(tx, null, first);
  run.stopped = { error: null, pending: run.stopped?.pending, awaitsTurn: true };
  return true;
}
