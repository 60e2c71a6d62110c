import { randomFillSync } from 'node:crypto';

// Crockford's base 32, in lower case: text order is numeric order, and no two letters look alike.
const DIGITS = '0123456789abcdefghjkmnpqrstvwxyz';
const TIME_DIGITS = 9;
const RANDOM_DIGITS = 13;

const pool = new Uint8Array(RANDOM_DIGITS * 256);
let used = pool.length;

/** Sorts by time, and is safe in a URL, a file name and an approval's id. */
export function newId(now: number): string {
  let id = '';
  for (let rest = Math.max(0, Math.floor(now)); id.length < TIME_DIGITS; rest = Math.floor(rest / 32)) {
    id = DIGITS.charAt(rest % 32) + id;
  }
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  for (const byte of pool.subarray(used, (used += RANDOM_DIGITS))) id += DIGITS.charAt(byte % 32);
  return id;
}
