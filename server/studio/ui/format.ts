import type { Place } from '../../../src/core/run.ts';
import { count } from '../../../src/core/text.ts';

export { dollars } from '../../numbers.ts';
export { count };

const SPANS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

export function figure(amount: number): string {
  return amount.toLocaleString('en');
}

/** A number with its thousands grouped, and no digit rounded away. Zeros are added up to `places`. */
export function exact(amount: number, places = 0): string {
  const [whole = '', fraction = ''] = String(amount).split('.');
  if (/e/.test(String(amount))) return String(amount);
  const rest = fraction.padEnd(places, '0');
  return whole.replace(/\B(?=(\d{3})+$)/g, ',') + (rest && `.${rest}`);
}

/** The size of a file that is held as base64. */
export function fileSize(base64: string): string {
  return `${figure(Math.ceil((base64.length * 0.75) / 1000))} kB`;
}

/** A length of time in words, rounded down: `2 days 3 hours`. */
export function span(ms: number, units = 1): string {
  const first = SPANS.findIndex(([, size]) => ms >= size);
  if (first < 0) return 'less than a minute';
  return SPANS.slice(first, first + units)
    .map(
      ([unit, size], index) =>
        [unit, Math.floor((ms % (SPANS[first + index - 1]?.[1] ?? Infinity)) / size)] as const,
    )
    .filter(([, amount]) => amount > 0)
    .map(([unit, amount]) => count(amount, unit))
    .join(' ');
}

export function relative(at: string, now: number): string {
  const ahead = Date.parse(at) - now;
  // The two clocks may differ a little.
  if (ahead > -60_000 && ahead < 5000) return 'just now';
  if (ahead < 0) return `${span(-ahead)} ago`;
  const [, unit = 1] = SPANS.find(([, size]) => ahead >= size) ?? [];
  return `in ${span(Math.round(ahead / unit) * unit)}`;
}

export function moment(at: string, timeZone?: string): string {
  return new Date(at).toLocaleString(undefined, {
    weekday: 'short',
    day: 'numeric',
    month: 'short',
    year: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    timeZone,
  });
}

/** A day or a time in a value. Midnight UTC is how a day is stored, and west of Greenwich it would be the evening before. */
export function dayOrTime(iso: string): string {
  const time = new Date(iso);
  if (Number.isNaN(time.getTime())) return iso;
  const day = { weekday: 'short', day: 'numeric', month: 'short', year: 'numeric' } as const;
  if (time.getTime() % 86_400_000 === 0)
    return time.toLocaleString(undefined, { ...day, timeZone: 'UTC' }) + (iso.includes('T') ? ' (UTC)' : '');
  const second = time.getUTCSeconds() > 0 ? '2-digit' : undefined;
  return time.toLocaleString(undefined, {
    ...day,
    hour: '2-digit',
    minute: '2-digit',
    second,
    timeZoneName: 'short',
  });
}

/** A name from code, for people who do not read it: `refundAmount` is `Refund amount`. */
export function words(name: string): string {
  const spaced = name
    .replace(/(\p{Ll}|\d)(\p{Lu})/gu, '$1 $2')
    .replace(/[_-]+/g, ' ')
    .replace(/ \p{Lu}\p{Ll}/gu, (start) => start.toLowerCase())
    .replace(/\b(id|url|pdf|iban|usd|eur|vat)\b/gi, (initials) => initials.toUpperCase())
    .trim();
  return spaced.charAt(0).toUpperCase() + spaced.slice(1) || name;
}

export function placeName({ state, item = [] }: Place): string {
  return (state || 'the whole chart') + item.map((index) => `[${index}]`).join('');
}

/** Spells out the characters that reverse text, with which a value could pass for another. */
export function revealed(text: string): string {
  return text.replace(
    /[\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `[U+${mark.charCodeAt(0).toString(16).toUpperCase()}]`,
  );
}
