import { isoTime } from '../core/clock.ts';
import type { Failure } from '../core/failure.ts';
import type { Advice, Step } from '../core/step.ts';
import { recordFailure } from './failures.ts';
import type { Invocation } from './state.ts';
import { stopInside } from './stop.ts';
import { addTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';

/* A further attempt at a step that failed: a retry, or its fallback. */

/** The slot of the backoff timer between two attempts at a step. */
export const RETRY_SLOT = 'keelson.retry';

const FIRST_BACKOFF = 250;
const MAX_BACKOFF = 30_000;

export function tryAgain(
  tx: Transaction,
  invocation: Invocation,
  { traits }: Step,
  failure: Failure,
  { retry, retryAfter }: Advice = {},
): boolean {
  const transient = failure.code === 'step_failed' || failure.code === 'step_timeout';
  if (!transient || retry === false || invocation.retries >= traits.retries) return false;
  const at = tx.now + (retryAfter ?? Math.min(FIRST_BACKOFF * 2 ** invocation.retries, MAX_BACKOFF));
  tx.logStep(invocation, { type: 'step.retrying', error: failure, retryAt: isoTime(at) });
  reset(tx, invocation, { retries: invocation.retries + 1 });
  addTask(tx, { owner: invocation.id, slot: RETRY_SLOT, command: { type: 'timer', at } });
  return true;
}

export function fallBack(
  tx: Transaction,
  invocation: Invocation,
  { traits }: Step,
  failure: Failure,
): boolean {
  if (!traits.fallback || !invocation.admitted) return false;
  tx.logStep(invocation, { type: 'step.fallback', error: failure });
  recordFailure(tx, invocation, failure, { gate: false, clearable: true });
  const within = [...invocation.within, 'fallback' as const];
  reset(tx, invocation, { within, kind: traits.fallback.traits.kind, retries: 0 });
  tx.jobs.push({ type: 'begin', invocation: invocation.id });
  return true;
}

export function reset(tx: Transaction, invocation: Invocation, changes: Partial<Invocation>): void {
  stopInside(tx, invocation);
  const blank = { memory: undefined, deadline: undefined, logged: undefined, models: undefined };
  tx.invocations.update(invocation.id, { ...blank, ...changes });
}
