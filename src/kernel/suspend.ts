import type { Data } from '../core/data.ts';
import { type Failure, isRefusedEffect } from '../core/failure.ts';
import type { RunError } from '../core/run.ts';
import { type Step, succeeded } from '../core/step.ts';
import { reset } from './attempts.ts';
import { stepOf } from './lookup.ts';
import type { Invocation, Job } from './state.ts';
import { endRun, suspendRun } from './stop.ts';
import { addTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';

/* Where `retry` goes on after a step's failure that nothing catches. */

/** Stops the run so that `retry` repeats this step and nothing that has already succeeded. */
export function suspendAt(
  tx: Transaction,
  invocation: Invocation,
  { traits }: Step,
  failure: Failure,
  fatal: RunError,
): void {
  // Retrying a finished child would repeat all of it, effects included.
  if (traits.child && invocation.admitted) return endRun(tx, fatal);
  if (traits.fanOut && invocation.memory !== undefined) return suspendRun(tx, fatal);

  const within = invocation.within.filter((way) => way !== 'fallback');
  const { kind } = stepOf(tx.workflow, { route: invocation.route, within }).traits;
  const hasRun = invocation.retries > 0 || (invocation.admitted && !isRefusedEffect(failure.code));
  reset(tx, invocation, {
    within,
    kind,
    retries: 0,
    ...(traits.effect?.idempotent && hasRun && { attempted: true }),
  });
  const applied = traits.effect?.idempotent === false && failure.code === 'invalid_output';
  const again: Job = { type: 'begin', invocation: invocation.id, ...(applied && { doubted: true }) };
  if (tx.retrying === invocation.id) tx.jobs.push(again);
  else suspendRun(tx, fatal, [again]);
}

/** Stops the run with the step's work kept. `retry` delivers the held result, and so resumes its reducer. */
export function suspendMidway(
  tx: Transaction,
  { id: owner }: Invocation,
  { state, slot }: { readonly state: Data; readonly slot: string },
  fatal: RunError,
): void {
  tx.invocations.update(owner, { memory: state });
  const command = { type: 'timer', at: tx.now } as const;
  if (tx.retrying === owner) return void addTask(tx, { owner, slot, command });
  addTask(tx, { owner, slot, command, status: 'held', result: succeeded(undefined) });
  suspendRun(tx, fatal);
}
