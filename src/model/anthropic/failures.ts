import type { APIError } from '@anthropic-ai/sdk';
import { type ModelFailure, NO_TOKENS } from '../../core/model.ts';
import { describeError, httpFailure } from '../http.ts';

// An error inside a stream or a batch has no status, only a type.
const REJECTIONS = new Set([
  'invalid_request_error',
  'authentication_error',
  'billing_error',
  'permission_error',
  'not_found_error',
  'request_too_large',
]);

const HINTS: Readonly<Record<number, string>> = {
  401: ' Check ANTHROPIC_API_KEY.',
  404: " Check the step's model, and ANTHROPIC_BASE_URL if it is set.",
};

export function failureType(errorType: string | null | undefined): ModelFailure['type'] {
  return REJECTIONS.has(errorType ?? '') ? 'rejected' : 'unavailable';
}

/** Goes by fields and names, because a client that was passed in may come from another copy of the SDK. */
export function fieldsOf(thrown: unknown): Partial<APIError> {
  return thrown instanceof Error ? thrown : {};
}

/** What the SDK threw, as a result. `streaming` says that the answer had begun to arrive. */
export function toFailure(thrown: unknown, streaming: boolean, secrets: readonly string[]): ModelFailure {
  const { name, status, type, headers, errorCode, requestID } = fieldsOf(thrown);
  const text = describeError(thrown, secrets);
  const known = { code: errorCode ?? type ?? undefined, requestId: requestID ?? undefined };

  if (status !== undefined)
    return httpFailure({
      message: `The API answered ${text}${HINTS[status] ?? ''}`,
      status,
      headers,
      ...known,
    });
  if (streaming)
    return { type: failureType(type), message: `The answer broke off: ${text}`, ...known, estimated: true };
  if (name === 'CredentialsError') return { type: 'rejected', message: text, tokens: NO_TOKENS };
  // We hung up on a request that the API may be working on, so what it used is unknown.
  if (name === 'APIConnectionTimeoutError' || name === 'APIUserAbortError') {
    return { type: 'unavailable', message: `The API did not answer: ${text}` };
  }
  return { type: 'unavailable', message: `The API could not be reached: ${text}`, tokens: NO_TOKENS };
}
