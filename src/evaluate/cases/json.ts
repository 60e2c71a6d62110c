import { type Data, isRecord } from '../../core/data.ts';
import { parseIsoTime } from '../../core/dates.ts';

/* JSON that keeps Dates, as `{ "$date": "…" }`, for the places where no schema says that text is one. */

export function toExactJson(value: Data): string {
  return JSON.stringify(value, function (this: Record<string, unknown>, key, part: unknown) {
    return this[key] instanceof Date ? { $date: part } : part;
  });
}

export function fromExactJson(text: string): Data {
  return JSON.parse(text, (_key, part: unknown) => {
    const isDate = isRecord(part) && Object.keys(part).length === 1;
    return (isDate && typeof part.$date === 'string' && parseIsoTime(part.$date)) || part;
  });
}
