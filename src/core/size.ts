import { type Data, isList } from './data.ts';

/** The items in a page, unless the caller says. */
export const DEFAULT_LIMIT = 50;
/** A page's items stop here, which leaves its whole reply under 32 MB. */
export const PAGE_BYTES = 31_000_000;

// oxlint-disable-next-line no-control-regex
const NEEDS_ESCAPE = /["\\\0-\x1f\ud800-\udfff]/;

/**
 * The bytes of a value as JSON, without building the text: parts that are shared in memory may add up to more than
 * a string can hold. It stops counting soon after `max`.
 */
export function jsonBytes(value: Data, max = Infinity): number {
  if (typeof value === 'string') {
    if (value.length > max) return value.length;
    return NEEDS_ESCAPE.test(value) ? Buffer.byteLength(JSON.stringify(value)) : Buffer.byteLength(value) + 2;
  }
  if (typeof value !== 'object' || value === null || value instanceof Date)
    return JSON.stringify(value ?? null).length;
  // The opening bracket, and after each member a comma or the closing one.
  let bytes = 1;
  if (isList(value)) {
    for (const item of value) if ((bytes += jsonBytes(item, max - bytes) + 1) > max) break;
  } else {
    for (const [key, field] of Object.entries(value)) {
      if (field !== undefined && (bytes += jsonBytes(key) + jsonBytes(field, max - bytes) + 2) > max) break;
    }
  }
  return Math.max(bytes, 2);
}

/** How many of the items, from the first on, fit in `max` bytes. The first always does. */
export function countFitting(items: readonly Data[], max = PAGE_BYTES): number {
  let room = max;
  const over = items.findIndex((item, index) => (room -= jsonBytes(item, room) + 1) < 0 && index > 0);
  return over < 0 ? items.length : over;
}

/** What a member of a list or record counts for in `isLargerThan`, besides its text. */
const MEMBER_BYTES = 8;

/** A rough and quick answer, which reads no text. */
export function isLargerThan(value: Data, bytes: number): boolean {
  return roomAfter(value, bytes) < 0;
}

function roomAfter(value: Data, room: number): number {
  if (typeof value === 'string') return room - value.length;
  if (typeof value !== 'object' || value === null) return room;
  const members = isList(value) ? value : Object.values(value);
  let left = room - members.length * MEMBER_BYTES;
  for (let index = 0; index < members.length && left >= 0; index++) left = roomAfter(members[index], left);
  return left;
}
