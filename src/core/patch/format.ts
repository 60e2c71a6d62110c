import { type Data, isList } from '../data.ts';

/*
 * A patch is JSON. Each part of it gives a value, and is read against a base: whatever stood at the same
 * place before. Every JSON array is an operation, so no data can be mistaken for one.
 *
 *   null, true, 1, "text"     itself
 *   { key: part }             a record with exactly these keys
 *   []                        undefined
 *   ["-0"]                    negative zero
 *   ["d", ms]                 a Date
 *   ["="]                     the base
 *   ["o", { key: part }, ...keys]   the base record, with these changes and without these keys
 *   ["l", ...items]           a list. An item is a part, or ["*", from, count] for a stretch of the base
 *                             list. A part's base is the element after the one last used.
 *   ["+", part]               the base string, and then this one
 *   ["@", ...path]            what stood at this path before
 *   ["b", path, part]         the part, with what stood at this path as its base
 *   [n]                       the nth shareable value of this patch, counted from 0 as each is completed.
 *                             "=", "b" and [n] itself add nothing to the count.
 *
 * Stored runs depend on all of this, `LONG` included. It can be added to, but never changed.
 */

/** From this length on, a reference to a string is shorter than the string. */
const LONG = 64;

/** Whether a value is written once and then referred to. */
export function isShareable(value: Data): boolean {
  if (typeof value === 'string') return value.length >= LONG;
  return typeof value === 'object' && value !== null && !(value instanceof Date);
}

/** Narrows data that is known to be valid, without the cost of looking at its prototype. */
export function hasKeys(value: Data): value is { readonly [key: string]: Data } {
  return typeof value === 'object' && value !== null && !isList(value) && !(value instanceof Date);
}

/** Assigns, where the key may be `__proto__`. */
export function put<Value>(record: Record<string, Value>, key: string, value: Value): void {
  if (key !== '__proto__') record[key] = value;
  else Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true });
}
