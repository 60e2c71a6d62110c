import type { Data } from './data.ts';
import { KeelsonError } from './errors.ts';
import { suggest } from './suggest.ts';

/** The codes that a step can fail with, and an `onError` can catch. */
export const CATCHABLE = [
  'step_failed',
  'invalid_input',
  'invalid_output',
  'step_timeout',
  'visit_limit',
  'model_refused',
  'model_truncated',
  'model_unavailable',
  'model_rejected',
  'turn_limit',
  'check_failed',
  'approval_rejected',
  'approval_expired',
  'not_approved',
  'not_seen',
  'already_applied',
  'effect_applied',
  'too_many_items',
  'items_failed',
  'child_failed',
  'child_incomplete',
] as const;

type CatchableCode = (typeof CATCHABLE)[number];

/** Why a step, or a whole run, failed. Each code has an entry in docs/errors.md. */
export type FailureCode =
  | CatchableCode
  // No transition can catch these.
  | 'effect_abandoned'
  | 'approval_skipped'
  | 'budget_exceeded'
  | 'cancelled'
  | 'chart_error'
  | 'state_too_large'
  | 'run_corrupt'
  | 'failed_state'
  | 'stuck';

/** A provider gave no answer, which says nothing of a prompt or a model. */
export const OUTAGES: readonly FailureCode[] = ['model_unavailable', 'model_rejected'];

/** The failures that the kernel gives before a step runs, from its own run alone. */
export const REFUSALS: readonly FailureCode[] = ['invalid_input', 'not_approved', 'not_seen', 'visit_limit'];

/** Whether an effect that failed with this code was refused, and so did not run. Another run may be why. */
export function isRefusedEffect(code: FailureCode): boolean {
  return REFUSALS.includes(code) || code === 'already_applied' || code === 'effect_applied';
}

/** What an invoke's `onError` receives as `event.error`. */
export type Failure = { readonly code: FailureCode; readonly message: string; readonly details?: Data };

/**
 * Reads the failure out of an `onError` event.
 *
 * @example
 * ```ts
 * import { failure } from 'keelson';
 * import { assign } from 'xstate';
 *
 * // For the `actions` of an `onError` branch, so that the next draft can be told what was wrong.
 * const keepFeedback = assign({ feedback: ({ event }) => failure(event).message });
 * ```
 */
export function failure(event: { readonly type: string; readonly error?: unknown }): Failure {
  const { error } = event;
  if (typeof error !== 'object' || error === null || !('code' in error) || !('message' in error)) {
    throw new TypeError(`failure(event) reads an onError event, but this one is "${event.type}".`);
  }
  // Only the kernel sends error events, and it sends nothing else.
  return error as Failure;
}

const CODES = Symbol.for('keelson.failedWith');

/**
 * A guard for `onError` that holds when the step failed with one of these codes.
 *
 * @example
 * ```ts
 * import { failedWith } from 'keelson';
 *
 * // A state of a chart. Any other failure stops the run.
 * const reviewing = {
 *   invoke: {
 *     src: 'review',
 *     onDone: 'paying',
 *     onError: [
 *       { guard: failedWith('approval_rejected'), target: 'declined' },
 *       { guard: failedWith('approval_expired'), target: 'escalating' },
 *     ],
 *   },
 * } as const;
 * ```
 */
export function failedWith(
  ...codes: [CatchableCode, ...CatchableCode[]]
): (args: { readonly event: { readonly type: string } }) => boolean {
  const unknown = codes.find((code) => !CATCHABLE.includes(code));
  if (unknown !== undefined) {
    throw new KeelsonError(
      'invalid_workflow',
      `failedWith(): no onError ever gets ${JSON.stringify(unknown)}. ${suggest(String(unknown), CATCHABLE)}`,
    );
  }
  const guard = ({ event }: { readonly event: { readonly type: string } }): boolean =>
    'error' in event && codes.some((code) => code === failure(event).code);
  return Object.assign(guard, { [CODES]: codes });
}

/** The codes that a guard made by `failedWith` catches. */
export function codesOf(guard: unknown): readonly FailureCode[] | undefined {
  return typeof guard === 'function' ? Reflect.get(guard, CODES) : undefined;
}
