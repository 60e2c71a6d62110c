import type { Data, DataRecord } from '../core/data.ts';

const INDEX_KEY = /^(?:0|[1-9]\d{0,8})$/;

/** As `Object.is` for data, and much faster. */
function isSame(a: Data, b: Data): boolean {
  return a === b && (a !== 0 || Object.is(a, b));
}

/** How many elements are the same from `a[i]` and `b[j]` on. */
export function overlap(
  a: readonly Data[],
  i: number,
  b: readonly Data[],
  j: number,
  most = Infinity,
): number {
  const limit = Math.min(a.length - i, b.length - j, most);
  let count = 0;
  while (count < limit && isSame(a[i + count], b[j + count])) count++;
  return count;
}

/** The edit from `old` to `record`; none if it would lose the order of the keys, or save nothing. */
export function compareKeys(
  old: DataRecord,
  record: DataRecord,
  keys: readonly string[],
): { changed: string[]; removed: string[] } | undefined {
  const oldKeys = Object.keys(old);
  const changed: string[] = [];
  const removed: string[] = [];
  let at = 0;
  let appended = false;
  for (const key of keys) {
    if (oldKeys[at] !== key && !Object.hasOwn(old, key)) {
      changed.push(key);
      // An index sorts itself into place; any other new key goes last.
      appended ||= !INDEX_KEY.test(key);
      continue;
    }
    if (appended) return undefined;
    for (let next = oldKeys[at++]; next !== key; next = oldKeys[at++]) {
      if (next === undefined) return undefined;
      removed.push(next);
    }
    if (!isSame(old[key], record[key])) changed.push(key);
  }
  const gone = at < oldKeys.length ? removed.concat(oldKeys.slice(at)) : removed;
  return keys.length - changed.length > gone.length ? { changed, removed: gone } : undefined;
}
