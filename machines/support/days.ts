/* A day is a calendar date, `2026-03-09`, with no time and no zone. */

const DAY = 86_400_000;

export function dayIn(timezone: string, time: Date): string {
  // Canadian English writes dates year first.
  return new Intl.DateTimeFormat('en-CA', { timeZone: timezone, dateStyle: 'short' }).format(time);
}

export function addDays(day: string, count: number): string {
  return new Date(Date.parse(day) + count * DAY).toISOString().slice(0, 10);
}

/** Monday is 1, and Sunday is 7. */
export function weekday(day: string): number {
  return new Date(day).getUTCDay() || 7;
}

/** The first real date written in `text`, year first. */
export function dayNamedIn(text: string): string | undefined {
  const days = [...text.matchAll(/(?<!\d)(\d{4})([-_./]?)(\d{2})\2(\d{2})(?!\d)/g)].map(
    ([, y, , m, d]) => `${y}-${m}-${d}`,
  );
  return days.find((day) => !Number.isNaN(Date.parse(day)) && addDays(day, 0) === day);
}
