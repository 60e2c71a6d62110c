import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Failure } from '../../core/failure.ts';
import { MAX_BYTES } from './protocol.ts';

/** A patch as a history holds it. `size` is what it counts for against `MAX_BYTES`. */
export type Packed = { readonly text: string; readonly size: number };

const WORTH_PACKING = 32_000;
// No JSON text begins with this.
const PACKED = 'z';
/** However well a state compresses, workers hold it unpacked: it may be this many times `MAX_BYTES`. */
export const BEST_RATIO = 4;

/** What a value takes as a payload. */
export function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Small patches stay readable in Temporal's UI. */
export function pack(patch: string): Packed {
  if (patch.length < WORTH_PACKING) return { text: patch, size: bytesOf(patch) };
  const text = PACKED + deflateRawSync(patch).toString('base64');
  return { text, size: Math.max(text.length, Math.ceil(Buffer.byteLength(patch) / BEST_RATIO)) };
}

export function unpack(text: string): string {
  return text.startsWith(PACKED) ? inflateRawSync(Buffer.from(text.slice(1), 'base64')).toString() : text;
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
  message: `The run's state would be more than Temporal can carry: ${megabytes(BEST_RATIO * MAX_BYTES)}, and ${megabytes(MAX_BYTES)} once compressed. ${FIX}`,
};
