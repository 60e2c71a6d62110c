import type { Data } from './data.ts';

/** Why a call to Keelson was turned down. Each code has an entry in docs/errors.md. */
export type ErrorCode =
  // The request.
  | 'invalid_input'
  | 'invalid_json'
  | 'invalid_request'
  | 'limit_exceeded'
  | 'unauthorized'
  | 'forbidden'
  | 'not_eligible'
  | 'ambiguous'
  | 'not_found'
  | 'workflow_not_found'
  | 'run_not_found'
  | 'approval_not_found'
  | 'schedule_not_found'
  // The run cannot do that now.
  | 'key_reused'
  | 'event_not_accepted'
  | 'approval_closed'
  | 'nothing_to_settle'
  | 'not_retryable'
  | 'not_forkable'
  | 'effect_applied'
  | 'run_done'
  | 'needs_migration'
  | 'stale_result'
  // The workflow or its setting.
  | 'invalid_workflow'
  | 'not_durable'
  | 'load_failed'
  | 'invalid_config'
  | 'missing_api_key'
  | 'missing_dependency'
  | 'unknown_price'
  | 'evaluation_incomplete'
  // The engine and its store.
  | 'engine_closed'
  | 'overloaded'
  | 'store_unavailable'
  | 'store_too_new'
  | 'wrong_key'
  | 'run_corrupt'
  | 'state_too_large'
  | 'internal';

/**
 * What Keelson throws. The message says what went wrong, where, and how to fix it.
 *
 * @example
 * ```ts
 * import { type Engine, KeelsonError } from 'keelson';
 *
 * declare const engine: Engine;
 *
 * try {
 *   await engine.send('order:1042', { type: 'shipped' });
 * } catch (error) {
 *   if (!(error instanceof KeelsonError) || error.code !== 'event_not_accepted') throw error;
 *   console.warn(error.message);
 * }
 * ```
 */
export class KeelsonError extends Error {
  override readonly name = 'KeelsonError';
  readonly code: ErrorCode;
  readonly details: Data;

  constructor(code: ErrorCode, message: string, options: { details?: Data; cause?: unknown } = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    this.details = options.details;
  }
}

export function runNotFound(id: string): KeelsonError {
  const message = `There is no run ${JSON.stringify(id)}. Give a run's id, <workflow>:<key> or <workflow>@<tenant>:<key>.`;
  return new KeelsonError('run_not_found', message);
}

export function approvalNotFound(id: string): KeelsonError {
  const message = `There is no approval ${JSON.stringify(id)}. Its id is in its run's waitingFor.`;
  return new KeelsonError('approval_not_found', message);
}

/** Goes by name, because a user's workflow file may have loaded a second copy of this package. */
export function isKeelsonError(error: unknown): error is KeelsonError {
  return error instanceof Error && error.name === 'KeelsonError';
}

/** The text of anything thrown, without a stack trace. */
export function messageOf(thrown: unknown): string {
  // Node gives one with no message when every address of a host refuses a connection.
  if (thrown instanceof AggregateError && !thrown.message) return thrown.errors.map(messageOf).join('; ');
  if (typeof thrown === 'object' && thrown !== null && 'message' in thrown) return String(thrown.message);
  try {
    return typeof thrown === 'object' ? JSON.stringify(thrown) : String(thrown as string);
  } catch {
    return 'an error that cannot be printed';
  }
}
