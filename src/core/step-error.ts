import { type Data, type DataRecord, toData } from './data.ts';
import { type Duration, milliseconds } from './duration.ts';
import { messageOf } from './errors.ts';
import { checkOptions } from './options.ts';
import type { Advice, Failed } from './step.ts';

/** What `StepError` takes. */
export type StepErrorOptions = {
  /** With `false`, the step fails now, whatever is left of its `retries`. */
  readonly retry?: boolean;
  /** The pause before the next attempt, in place of the backoff. At most a day. */
  readonly retryAfter?: Duration;
  /** In an effect: it may have been applied, so the run waits for a settlement. */
  readonly uncertain?: boolean;
  /** The failure's `details`. Without it, those of `cause` are kept. */
  readonly details?: Data;
  readonly cause?: unknown;
};

// A user's workflow file may have loaded a second copy of this package, so `instanceof` would not do.
const OPTIONS = Symbol.for('keelson.stepError');

/**
 * Fails a step with `step_failed`, and says what should happen next.
 *
 * @example
 * ```ts
 * import { StepError } from 'keelson';
 *
 * declare function postTransfer(cents: number): Promise<{ status: number }>;
 *
 * // The `run` of an effect.
 * async function pay({ cents }: { cents: number }): Promise<void> {
 *   const { status } = await postTransfer(cents).catch((cause: unknown) => {
 *     throw new StepError('The bank did not answer.', { uncertain: true, cause });
 *   });
 *   if (status >= 500) throw new StepError('The bank failed midway.', { uncertain: true });
 *   if (status >= 400) throw new StepError('The bank refused it.', { retry: false, details: { status } });
 * }
 * ```
 */
export class StepError extends Error {
  override name = 'StepError';

  constructor(message: string, options: StepErrorOptions = {}) {
    super(message, options?.cause === undefined ? undefined : { cause: options.cause });
    Object.defineProperty(this, OPTIONS, { value: options ?? {} });
  }
}

const OPTION_NAMES = { retry: true, retryAfter: true, uncertain: true, details: true, cause: true } as const;
const MAX_RETRY_AFTER = 86_400_000;
const MAX_DETAILS = 16_000;
const MAX_CAUSES = 5;
const MAX_FIELD = 500;

/** The result of a step's function that threw this. */
export function toFailed(thrown: unknown): Failed {
  const options: StepErrorOptions | undefined = Reflect.get(Object(thrown), OPTIONS);
  if (!options) return stepFailed(messageOf(thrown), readableFields(thrown));

  // A bad option is reported in the message. Throwing instead would lose the error, and its `uncertain`.
  const notes: string[] = [];
  const orNote = <Value>(read: () => Value): Value | undefined => {
    try {
      return read();
    } catch (error) {
      notes.push(` (Ignored: ${messageOf(error)})`);
      return undefined;
    }
  };
  orNote(() => checkOptions('StepError', options, OPTION_NAMES));
  const retryAfter = orNote(() => pauseOf(options));
  const details = orNote(() => detailsOf(options));
  const advice: Advice = {
    ...(options.retry === false && { retry: false }),
    ...(retryAfter !== undefined && { retryAfter }),
    ...(options.uncertain && { uncertain: true }),
  };
  return { ...stepFailed(messageOf(thrown) + notes.join(''), details), advice };
}

function stepFailed(message: string, details: Data): Failed {
  return {
    type: 'failure',
    failure: { code: 'step_failed', message, ...(details !== undefined && { details }) },
  };
}

function pauseOf({ retryAfter }: StepErrorOptions): number | undefined {
  if (retryAfter === undefined) return undefined;
  return Math.min(Math.ceil(milliseconds(retryAfter, 'retryAfter')), MAX_RETRY_AFTER);
}

function detailsOf({ details, cause }: StepErrorOptions): Data {
  if (details === undefined) return cause === undefined ? undefined : { cause: causeOf(cause, 1) };
  const data = toData(details, 'details');
  const { length } = JSON.stringify(data);
  if (length <= MAX_DETAILS) return data;
  throw new RangeError(`details is ${length} characters as JSON, and the limit is ${MAX_DETAILS}.`);
}

function readableFields(error: unknown): Data {
  try {
    return fieldsOf(error);
  } catch {
    // One of its getters threw.
    return undefined;
  }
}

/** Undefined for an error that has only a message. Other fields are left out, as they may hold a request's secrets. */
function fieldsOf(error: unknown, depth = 0): DataRecord | undefined {
  if (typeof error !== 'object' || error === null) return undefined;
  const read = (name: string): unknown => Reflect.get(error, name);
  const fields: Record<string, Data> = {};
  for (const [name, value] of Object.entries({
    name: read('name'),
    code: read('code'),
    status: read('status') ?? read('statusCode'),
  })) {
    if (typeof value === 'string') fields[name] = value.slice(0, MAX_FIELD);
    else if (typeof value === 'number' && Number.isFinite(value)) fields[name] = value;
  }
  const cause = read('cause');
  if (cause !== undefined && cause !== null && depth < MAX_CAUSES) fields.cause = causeOf(cause, depth + 1);
  const bare = Object.entries(fields).every(([name, value]) => name === 'name' && value === 'Error');
  return bare ? undefined : fields;
}

function causeOf(cause: unknown, depth: number): DataRecord {
  const fields = { ...fieldsOf(cause, depth) };
  const hasText = typeof cause !== 'object' || (cause !== null && 'message' in cause);
  return hasText ? { ...fields, message: messageOf(cause).slice(0, MAX_FIELD) } : fields;
}
