import { type Data, type DataRecord, isList, isRecord, own } from '../../../src/core/data.ts';
import { exact, words } from '../ui/format.ts';

/* A schema does not say which number is the money, so that goes by the field's name. */

const AMOUNT =
  /\b(amount|total|subtotal|sum|cost|cents|fee|net|gross|refund|payout|usd|eur|gbp|dollars|euros)\b/i;
/** Matters as much as an amount, but a column of them has no meaningful sum. */
const RATE = /\b(price|balance|limit|rate|percent|unit)\b/i;
/** A number that names something, in which grouping would mislead. */
const NAME = /\b(id|no|number|year|zip|code|reference|port)$|^(account|invoice|order)$/i;

export function isMoney(field: string): boolean {
  const name = words(field);
  return (AMOUNT.test(name) || RATE.test(name)) && !NAME.test(name);
}

export function isName(field: string): boolean {
  return NAME.test(words(field));
}

export function numberIn(field: string, value: number, places = 0): string {
  if (isName(field)) return String(value);
  return exact(value, isMoney(field) && !Number.isInteger(value) ? Math.max(places, 2) : places);
}

export function placesOf(numbers: readonly number[]): number {
  const places = numbers.reduce(
    (most, each) => Math.max(most, /\.(\d+)$/.exec(String(each))?.[1]?.length ?? 0),
    0,
  );
  return places === 1 ? 2 : places;
}

export function currencyOf(record: DataRecord): string | undefined {
  const [, currency] = Object.entries(record).find(([field]) => isCurrency(field)) ?? [];
  return typeof currency === 'string' ? currency : undefined;
}

export function isCurrency(field: string): boolean {
  return /currency|^ccy$/i.test(field);
}

export function totalName(column: string): string {
  return `${/total|sum/i.test(column) ? 'Sum of' : 'Total'} ${column.replace(/^\p{Lu}(?!\p{Lu})/u, (first) => first.toLowerCase())}`;
}

/** A list of objects, which can be the rows of a table. */
export function isRows(value: Data): value is readonly DataRecord[] {
  return isList(value) && value.length > 0 && value.every(isRecord);
}

export function columnsOf(rows: readonly DataRecord[]): string[] {
  return [...new Set(rows.flatMap((row) => Object.keys(row)))];
}

export function numbersIn(rows: readonly DataRecord[], column: string): number[] {
  return rows.map((row) => own(row, column)).filter((cell) => typeof cell === 'number');
}

/** The sum of a column of amounts, for each currency apart. Undefined for any other column. */
export function totalOf(rows: readonly DataRecord[], column: string): string | undefined {
  if (!isMoney(column) || RATE.test(words(column))) return undefined;
  const sums = new Map<string | undefined, number>();
  for (const row of rows) {
    const cell = own(row, column) ?? 0;
    if (typeof cell !== 'number') return undefined;
    sums.set(currencyOf(row), (sums.get(currencyOf(row)) ?? 0) + cell);
  }
  // Rounding to the places of its terms takes out the error of binary fractions.
  const places = Math.min(placesOf(numbersIn(rows, column)), 20);
  return [...sums]
    .map(([currency, sum]) => [exact(Number(sum.toFixed(places)), places), currency].join(' ').trim())
    .join(' + ');
}
