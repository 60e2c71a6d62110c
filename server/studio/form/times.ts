import type { Reading } from './numbers.ts';

/*
 * Days and times are typed as text. A browser's own control reports a half-typed or impossible date as empty,
 * and cannot tell the two 01:30s of the night when the clocks go back.
 */

const DAY_MS = 86_400_000;
const TIME = /^(\d{4}-\d\d-\d\d)[T ]+(\d\d:\d\d)(:\d\d(?:\.\d{1,3})?)? *(Z|[+-]\d\d:\d\d)?$/;

export function readDay(typed: string): Reading {
  const day = typed.trim();
  if (!/^\d{4}-\d\d-\d\d$/.test(day)) return { problem: 'Write the day as year-month-day: 2030-05-31.' };
  return new Date(day).toJSON()?.startsWith(day) ? { value: day } : { problem: 'There is no such day.' };
}

/** A time in the reader's zone, unless it has an offset. A day alone is midnight UTC, as it is in the API. */
export function readTime(typed: string): Reading {
  const [, day = typed.trim(), minutes, seconds = '', offset] = TIME.exec(typed.trim()) ?? [];
  if (day.length !== 10) return { problem: 'Write it as 2030-05-31, or as 2030-05-31 14:30.' };
  const checked = readDay(day);
  if ('problem' in checked) return checked;
  const time = Date.parse(minutes ? `${day}T${minutes}${seconds}${offset ?? 'Z'}` : day);
  if (Number.isNaN(time)) return { problem: 'There is no such time.' };
  const [first, second] = offset || !minutes ? [time] : instantsAt(time);
  if (first === undefined) return { problem: 'There is no such time: the clocks go forward then.' };
  if (second === undefined) return { value: new Date(first).toJSON() };
  const choices = `${offsetText(first)} for the first or ${offsetText(second)} for the second`;
  return { problem: `This time comes twice, as the clocks go back. Add ${choices}.` };
}

/** Text that `readTime` reads as this instant. Undefined if it is not a day, or a time with its zone. */
export function timeText(iso: string): string | undefined {
  const hasZone = /^[\d-]{10}(T.*(Z|[+-]\d\d:\d\d))?$/.test(iso);
  const reading = hasZone && readTime(iso.replace(/(\.\d{3})\d+/, '$1'));
  if (!reading || 'problem' in reading) return undefined;
  const time = Date.parse(iso);
  if (time % DAY_MS === 0) return new Date(time).toJSON().slice(0, 10);
  const wall = time + offsetAt(time);
  const text = new Date(wall)
    .toJSON()
    .replace('T', ' ')
    .replace(/((:00)?\.000)?Z$/, '');
  return instantsAt(wall).length > 1 ? `${text} ${offsetText(time)}` : text;
}

/** The instants at which the reader's clock shows `wall`: none, one or two. */
function instantsAt(wall: number): number[] {
  const nearby = new Set([wall - DAY_MS, wall + DAY_MS].map((time) => wall - offsetAt(time)));
  return [...nearby].filter((time) => time + offsetAt(time) === wall);
}

function offsetAt(time: number): number {
  return Math.round(-new Date(time).getTimezoneOffset()) * 60_000;
}

function offsetText(time: number): string {
  const offset = offsetAt(time);
  return (offset < 0 ? '-' : '+') + new Date(Math.abs(offset)).toJSON().slice(11, 16);
}
