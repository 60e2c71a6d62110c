import type { APIError } from '@anthropic-ai/sdk';
import { messageOf } from '../core/errors.ts';
import { type ModelFailure, NO_TOKENS } from '../core/model.ts';

const LONGEST_MESSAGE = 1000;

// An error inside a stream has no status, only a type.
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

/** What the SDK threw, as a result. `streaming` says that the answer had begun to arrive. */
export function toFailure(thrown: unknown, streaming: boolean, secrets: readonly string[]): ModelFailure {
  // Goes by fields and names, because a client that was passed in may come from another copy of the SDK.
  const { name, status, type, headers }: Partial<APIError> = thrown instanceof Error ? thrown : {};
  let text = withCause(thrown);
  for (const secret of secrets) text = text.replaceAll(secret, '[redacted]');
  text = text.slice(0, LONGEST_MESSAGE);

  if (status !== undefined) {
    const message = `The API answered ${text}${HINTS[status] ?? ''}`;
    if (status !== 429 && status < 500) return { type: 'rejected', message, status, tokens: NO_TOKENS };
    return { type: 'unavailable', message, status, retryAfter: retryAfter(headers), tokens: NO_TOKENS };
  }
  if (streaming) {
    return {
      type: REJECTIONS.has(type ?? '') ? 'rejected' : 'unavailable',
      message: `The answer broke off: ${text}`,
    };
  }
  // We hung up on a request that the API may be working on, so what it used is unknown.
  if (name === 'APIConnectionTimeoutError' || name === 'APIUserAbortError') {
    return { type: 'unavailable', message: `The API did not answer: ${text}` };
  }
  return { type: 'unavailable', message: `The API could not be reached: ${text}`, tokens: NO_TOKENS };
}

/** "Connection error." says little; the error at the bottom names the address and the reason. */
function withCause(thrown: unknown): string {
  let root = thrown;
  for (let depth = 0; depth < 5 && root instanceof Error && root.cause; depth++) root = root.cause;
  const [message, cause] = [messageOf(thrown), messageOf(root)];
  return message.includes(cause) ? message : `${message} (${cause})`;
}

function retryAfter(headers: Headers | undefined): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const waits = [
    Number.parseFloat(headers?.get('retry-after-ms') ?? ''),
    after === '' ? NaN : Number(after) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}
