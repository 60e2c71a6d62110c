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

/** Stands in for a model, in this process. */
export const guess = async (start) => ({ count: start + 1 });

export const TURNS = 25;
export const PAGE_LENGTH = 20_000;

// Hashing each page would cost more than the fastest contender's turn.
const book = Array.from({ length: 64 }, (_, index) => kilobyte(index)).join('');

/** The agent's tool. No two pages are alike. */
export function readPage({ topic, page }) {
  return `${topic}.${page} ${book.slice((topic * 31 + page * 1777) % 40_000)}`.slice(0, PAGE_LENGTH);
}

/** The agent's model: it is given the text of every message, asks for a page in each turn but the last, and counts what it read. */
export async function nextTurn(texts) {
  const pages = texts.filter((_, index) => index > 0 && index % 2 === 0);
  if (pages.length < TURNS - 1) return { call: { topic: Number(texts[0]), page: pages.length } };
  return { answer: { read: pages.reduce((sum, { length }) => sum + length, 0) } };
}
