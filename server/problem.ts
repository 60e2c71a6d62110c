import { randomUUID } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { Data } from '../src/core/data.ts';
import { type ErrorCode, isKeelsonError, KeelsonError, messageOf } from '../src/core/errors.ts';
import type { Logger } from '../src/core/logger.ts';
import { type LimitName, LIMITS } from './limits.ts';

/** The body of every error reply (RFC 9457). Programs should read `code`. */
export type Problem = {
  readonly type: 'about:blank';
  readonly title: string;
  readonly status: ContentfulStatusCode;
  readonly code: ErrorCode;
  readonly detail: string;
  readonly details?: Data;
};

const STATUSES: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  invalid_json: 400,
  invalid_request: 400,
  limit_exceeded: 400,
  unauthorized: 401,
  forbidden: 403,
  not_eligible: 403,
  not_found: 404,
  workflow_not_found: 404,
  run_not_found: 404,
  approval_not_found: 404,
  schedule_not_found: 404,
  ambiguous: 409,
  event_not_accepted: 409,
  approval_closed: 409,
  nothing_to_settle: 409,
  not_retryable: 409,
  not_forkable: 409,
  effect_applied: 409,
  run_done: 409,
  needs_migration: 409,
  stale_result: 409,
  state_too_large: 413,
  invalid_input: 422,
  key_reused: 422,
  not_durable: 422,
  overloaded: 429,
  missing_dependency: 501,
  load_failed: 503,
  missing_api_key: 503,
  engine_closed: 503,
  store_unavailable: 503,
  wrong_key: 503,
};

/** A refusal whose status is more exact than its code's usual one. */
export class HttpError extends KeelsonError {
  readonly status: ContentfulStatusCode;

  constructor(status: ContentfulStatusCode, code: ErrorCode, message: string, details?: Data) {
    super(code, message, { details });
    this.status = status;
  }
}

export function overLimit(status: ContentfulStatusCode, limit: LimitName, message: string): HttpError {
  return new HttpError(status, 'limit_exceeded', message, { limit, max: LIMITS[limit] });
}

/** What a caller may know of an error. A fault of the server's goes to the log, under a reference. */
export function toProblem(error: unknown, logger: Logger, secrets: readonly string[] = []): Problem {
  const code = isKeelsonError(error) ? error.code : 'internal';
  const status = error instanceof HttpError ? error.status : (STATUSES[code] ?? 500);
  const head = { type: 'about:blank', title: STATUS_CODES[status] ?? 'Error', status, code } as const;
  // These may name a host, a file or a password.
  if (isKeelsonError(error) && !['internal', 'store_unavailable', 'wrong_key'].includes(code)) {
    return { ...head, detail: error.message, details: error.details };
  }
  const reference = randomUUID();
  logger.error({ reference, code, error: redact(messageOf(error), secrets) }, 'A request failed');
  const what =
    code === 'store_unavailable' ? 'The database cannot be reached. Try again soon.' : 'The server failed.';
  return { ...head, detail: `${what} The server's log has the cause, under ${reference}.` };
}

// Hiding anything shorter would let a caller blank out ordinary words of the log.
const SHORTEST_SECRET = 12;

/** Takes stack frames, the passwords in URLs, API keys and `secrets` out of an error's message. */
export function redact(message: string, secrets: readonly string[] = []): string {
  return secrets
    .reduce(
      (text, secret) => (secret.length >= SHORTEST_SECRET ? text.replaceAll(secret, '[hidden]') : text),
      message,
    )
    .replace(/\n +at .*/g, '')
    .replace(/(:\/\/[^\s:/@]*:)[^\s/]+@/g, '$1[hidden]@')
    .replace(/\bsk-ant-[\w-]+/g, '[hidden]');
}
