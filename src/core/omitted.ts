import { type Data, isRecord } from './data.ts';

/* The part of omit.ts that a browser can load. */

/** With `omit`, a list leaves out each value whose JSON is larger. */
export const LARGE_BYTES = 16_384;

/** The size of the value that a list left out here, if it did. */
export function omittedBytes(value: Data): number | undefined {
  if (!isRecord(value) || Object.keys(value).length !== 1) return undefined;
  return typeof value.omitted === 'number' && value.omitted > LARGE_BYTES ? value.omitted : undefined;
}
