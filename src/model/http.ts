import { messageOf } from '../core/errors.ts';
import { type ModelFailure, NO_TOKENS } from '../core/model.ts';

/* What every provider's client needs around an HTTP call. */

const LONGEST_MESSAGE = 1000;

type HttpError = Pick<ModelFailure, 'message' | 'code' | 'requestId'> & {
  readonly status: number;
  readonly headers: Headers | undefined;
};

// These come as a 429, but no wait lifts them.
const SPENT = new Set(['enforced_spend_limit_reached', 'insufficient_quota']);

/** An HTTP error, which costs nothing. */
export function httpFailure({ headers, ...error }: HttpError): ModelFailure {
  const { status, code = '' } = error;
  const told = headers?.get('x-should-retry');
  const transient = ([408, 409, 429].includes(status) || status >= 500) && !SPENT.has(code);
  if (told === 'true' || (told !== 'false' && transient))
    return { type: 'unavailable', ...error, retryAfter: retryAfter(headers), tokens: NO_TOKENS };
  return { type: 'rejected', ...error, tokens: NO_TOKENS };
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

/** "Connection error." says little; the error at the bottom names the address and the reason. */
export function describeError(thrown: unknown, secrets: readonly string[] = []): string {
  let root = thrown;
  for (let depth = 0; depth < 5 && root instanceof Error && root.cause; depth++) root = root.cause;
  const [message, cause] = [messageOf(thrown), messageOf(root)];
  let text = message.includes(cause) ? message : `${message} (${cause})`;
  for (const secret of secrets) text = text.replaceAll(secret, '[redacted]');
  return text.slice(0, LONGEST_MESSAGE);
}

/** Slicing a string can leave half an emoji, and an API rejects the whole request for it. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, '\uFFFD');
}
