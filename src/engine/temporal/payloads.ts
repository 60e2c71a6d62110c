import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { isRecord, toData } from '../../core/data.ts';
import { KeelsonError, messageOf } from '../../core/errors.ts';
import type { Failure } from '../../core/failure.ts';
import type { Input } from '../../kernel/input.ts';
import { diff, patch } from '../../patch/index.ts';
import { MAX_BYTES } from './protocol.ts';

/** A patch as a history holds it. `size` is what it counts for against `MAX_BYTES`. */
type Compressed = { readonly text: string; readonly size: number };

const COMPRESS_FROM = 32_000;
// No JSON text begins with this.
const PREFIX = 'z';
/** Workers hold a state uncompressed, so that size is capped too, at this multiple of `MAX_BYTES`. */
export const MAX_RATIO = 4;

/** A value's size as a payload. */
export function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Small patches are left uncompressed, and so stay readable in Temporal's UI. */
export function compress(patch: string): Compressed {
  if (patch.length < COMPRESS_FROM) return { text: patch, size: bytesOf(patch) };
  const text = PREFIX + deflateRawSync(patch).toString('base64');
  return { text, size: Math.max(text.length, Math.ceil(Buffer.byteLength(patch) / MAX_RATIO)) };
}

export function decompress(text: string): string {
  return text.startsWith(PREFIX) ? inflateRawSync(Buffer.from(text.slice(1), 'base64')).toString() : text;
}

type TooLarge = Failure & { readonly code: 'state_too_large' };

const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;
const FIX = 'Keep large values in files or a database, and pass their names.';

export function valueTooLarge(what: string, bytes: number): TooLarge {
  const message = `${what} takes ${megabytes(bytes)}, and Temporal carries at most ${megabytes(MAX_BYTES)}. ${FIX}`;
  return { code: 'state_too_large', message };
}

export const STATE_TOO_LARGE: TooLarge = {
  code: 'state_too_large',
  message: `The run's state would be more than Temporal can carry: ${megabytes(MAX_RATIO * MAX_BYTES)}, and ${megabytes(MAX_BYTES)} once compressed. ${FIX}`,
};

/** A patch cannot hold `Infinity`, so `lifted` names the limits that a retry sets to it. */
type WireInput = Input & { readonly lifted?: readonly string[] };

/** Encodes a caller's input as the patch that an `InputRequest` carries. */
export function encodeInput(input: Input): string {
  let text: string;
  try {
    text = diff(undefined, toData(toWireInput(input), input.type));
  } catch (cause) {
    throw new KeelsonError('invalid_input', messageOf(cause), { cause });
  }
  const bytes = bytesOf(text);
  if (bytes <= MAX_BYTES) return text;
  const { code, message } = valueTooLarge(`This ${input.type}`, bytes);
  throw new KeelsonError(code, message);
}

export function decodeInput(text: string): Input {
  // Only `encodeInput` writes this text.
  const { lifted, ...input } = patch(undefined, text) as WireInput;
  if (input.type !== 'retry' || !lifted) return input;
  return {
    ...input,
    budget: { ...input.budget, ...Object.fromEntries(lifted.map((name) => [name, Infinity])) },
  };
}

function toWireInput(input: Input): WireInput {
  if (input.type !== 'retry' || !isRecord(input.budget)) return input;
  const limits = Object.entries(input.budget);
  return {
    ...input,
    budget: Object.fromEntries(limits.filter(([, value]) => value !== Infinity)),
    lifted: limits.filter(([, value]) => value === Infinity).map(([name]) => name),
  };
}
