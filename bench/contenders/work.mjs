// The work inside the steps, the same for every contender. It is trivial, so that the engine is what is timed.
import { createHash } from 'node:crypto';

export const STEPS = 10;
export const AT_ONCE = 100;
export const STEP_NAMES = Array.from({ length: STEPS }, (_, index) => `step${index}`);

export const CALLS = 3;
export const MODEL = 'claude-haiku-5-5';
export const MAX_TOKENS = 256;
export const prompt = (text) => `Say this in other words:\n${text}`;

/** 1,024 characters that differ for each index, and do not compress well. */
export function kilobyte(index) {
  return createHash('shake256', { outputLength: 768 }).update(String(index)).digest('base64');
}
