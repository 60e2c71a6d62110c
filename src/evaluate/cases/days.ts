import { parseIsoTime } from '../../core/dates.ts';

/* A spreadsheet saves a day in its own way: 31/05/2030, 5/31/2030, 31.05.2030, 2030/05/31, 31 May 2030. */

export type DayOrder = 'dayFirst' | 'monthFirst';

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);

/** The day, in ISO 8601, that the text is in this order. A year of two digits is no year. */
export function dayWith(order: DayOrder, text: string): string | undefined {
  const parts = /^(\w{1,9})[./ -]+(\w{1,9})[./, -]+(\d{1,4})$/.exec(text.trim());
  if (!parts) return undefined;
  const [, first = '', second = '', third = ''] = parts;
  const isDayFirst =
    monthNamed(second) > 0 || (monthNamed(first) === 0 && (order === 'dayFirst' || text.includes('.')));
  const [year, month, day] = /^\d{4}$/.test(first)
    ? [first, second, third]
    : isDayFirst
      ? [third, second, first]
      : [third, first, second];
  const iso = `${year}-${String(monthNamed(month) || month).padStart(2, '0')}-${day.padStart(2, '0')}`;
  return parseIsoTime(iso) && iso;
}

/** From 1, or 0 for no month's name. */
function monthNamed(word: string): number {
  return word.length < 3 ? 0 : MONTHS.findIndex((month) => month.startsWith(word.toLowerCase())) + 1;
}
