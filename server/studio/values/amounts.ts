import { type Data, type DataRecord, isList, isRecord, own } from '../../../src/core/data.ts';
import { exact, words } from '../ui/format.ts';

/* A schema does not say which number is the money, so that goes by the field's name. */

const AMOUNTS = 'amount|total|subtotal|sum|cost|fee|net|gross|refund|payout';
/** An amount whose name ends in one of these says its own currency. */
const UNITS = 'usd|eur|gbp|jpy|chf|cad|aud|dollars|euros';
/** A name is about its last word: a `costCenter` is no cost, and a `netWeight` no money. */
const AMOUNT = new RegExp(`\\bamount\\b|\\b(${AMOUNTS}|${UNITS}|cents)( due| paid| owed)?$`, 'i');
/** Matters as much as an amount, but a column of them has no meaningful sum. */
const RATE = /\b(price|balance|limit|rate|percent|unit)\b/i;
/** A number that names something, in which grouping would mislead. */
const NAME = /\b(id|no|number|year|zip|code|reference|port|center|centre)$|^(account|invoice|order)$/i;
const CODES = new Set(Intl.supportedValuesOf('currency'));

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

/** `field` holds the currency, and `label` follows the figure. Neither is set if the record needs none. */
type Currency = { readonly field?: string; readonly label?: string };

/** The currency of one amount in a record. Undefined if the record names some, and none is surely this amount's. */
export function currencyOf(record: DataRecord, amount: string): Currency | undefined {
  const name = words(amount).toLowerCase();
  const named = Object.entries(record).filter(
    ([field, value]) => /currency|ccy/i.test(field) || (typeof value === 'string' && CODES.has(value)),
  );
  if (named.length === 0 || new RegExp(`\\b(${UNITS})$`).test(name)) return {};
  const isScaled = /\b(minor|micros|pence|thousands|millions|rate|percent)\b/.test(name);
  if (isScaled || name.split(' ').some((word) => CODES.has(word.toUpperCase()))) return undefined;

  const plain = name.replace(/( in)? cents$/, '');
  const qualifier = plain.replace(new RegExp(`\\b(${AMOUNTS}|price|balance|cents|due)\\b`, 'g'), '').trim();
  const isOnlyAmount = Object.keys(record).filter(isMoney).length === 1;
  const [found, rival] = named.filter(([field]) => {
    const owner = /^(.*?) ?\b(?:currency|ccy)(?: code)?$/.exec(words(field).toLowerCase())?.[1];
    if (owner === '') return named.length === 1 ? qualifier === '' || isOnlyAmount : plain === 'amount';
    return owner !== undefined && [plain, qualifier, plain.replace(/ amount$/, '')].includes(owner);
  });
  if (!found || rival || typeof found[1] !== 'string') return undefined;
  return { field: found[0], label: /\bcents$/.test(name) ? `${found[1]} cents` : found[1] };
}

/** With the fields of its objects as its own: `{ fee: { value, currency } }` has `fee` and `fee currency`. */
function flattened(record: DataRecord): DataRecord {
  const fields = Object.entries(record).flatMap(([field, value]): [string, Data][] =>
    isRecord(value)
      ? Object.entries(flattened(value)).map(([key, part]) => [
          key === 'value' ? field : `${field} ${key}`,
          part,
        ])
      : [[field, value]],
  );
  return Object.fromEntries(fields);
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

type Totals = {
  /** By the name of a column of the `flattened` rows. */
  readonly sums: ReadonlyMap<string, string>;
  /** There are amounts, and each is in a sum. Only then can the sums stand for the rows. */
  readonly isComplete: boolean;
};

export function totalsOf(nested: readonly DataRecord[]): Totals {
  const rows = nested.map(flattened);
  const columns = columnsOf(rows).filter(
    (column) => isMoney(column) && !RATE.test(words(column)) && !/currency|ccy/i.test(column),
  );
  const sums = new Map<string, string>();
  for (const column of columns) {
    const sum = totalOf(rows, column);
    if (sum) sums.set(column, sum);
  }
  // A sum of fees does not stand for the figures beside them, of which any may be the amount.
  const figures = columnsOf(rows).filter((column) => !isName(column) && numbersIn(rows, column).length > 0);
  const hasMain =
    figures.every((each) => sums.has(each)) || columns.some((each) => /amount|total/i.test(each));
  return { sums, isComplete: sums.size > 0 && sums.size === columns.length && hasMain };
}

/** The sum of a column of amounts, for each currency apart. Undefined if a figure or a currency is in doubt. */
function totalOf(rows: readonly DataRecord[], column: string): string | undefined {
  const sums = new Map<string | undefined, number>();
  for (const row of rows) {
    const cell = own(row, column);
    if (cell === undefined || cell === null) continue;
    const currency = currencyOf(row, column);
    if (typeof cell !== 'number' || !currency) return undefined;
    sums.set(currency.label, (sums.get(currency.label) ?? 0) + cell);
  }
  if (sums.size > 1 && sums.has(undefined)) return undefined;
  // Rounding to the places of its terms takes out the error of binary fractions.
  const places = Math.min(placesOf(numbersIn(rows, column)), 20);
  return [...sums]
    .map(([currency, sum]) => [exact(Number(sum.toFixed(places)), places), currency].join(' ').trim())
    .join(' + ');
}
