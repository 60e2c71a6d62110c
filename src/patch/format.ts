import { type Data, isList } from '../core/data.ts';

/*
 * A patch is JSON. Each part of it gives a value, and is read against a base: whatever stood at the same
 * place before. An array that begins with a string of one character is an operation.
 *
 *   null, true, 1, "text"     itself
 *   { key: part }             a record with exactly these keys
 *   [...items]                a list. An item is a part, or ["*", from, count] for a stretch of the base
 *                             list. A part's base is the element after the one last used.
 *   ["l", ...items]           the same, for a list that would be taken for an operation
 *   ["u"]                     undefined
 *   ["z"]                     negative zero
 *   ["d", ms]                 a Date
 *   ["="]                     the base
 *   ["o", key, part, ...]     the base record, with these changes. The part ["x"] removes its key.
 *   ["+", part]               the base string, and then this one
 *   ["@", ...path]            what stood at this path before
 *   ["b", path, part]         the part, with what stood at this path as its base
 *   ["#", n]                  the nth shareable value of this patch, counted from 0 as each is completed.
 *                             "=", "b" and "#" itself add nothing to the count.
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

/** Tells an operation from a list. */
export function isOperation(part: readonly Data[]): boolean {
  const tag = part[0];
  return typeof tag === 'string' && tag.length === 1;
}

/** Narrows data that is known to be valid, without the cost of looking at its prototype. */
export function hasKeys(value: Data): value is { readonly [key: string]: Data } {
  return typeof value === 'object' && value !== null && !isList(value) && !(value instanceof Date);
}
