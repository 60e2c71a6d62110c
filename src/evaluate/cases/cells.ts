import { type Data, equal } from '../../core/data.ts';
import { parseIsoTime } from '../../core/dates.ts';
import { messageOf } from '../../core/errors.ts';
import { dayWith } from './days.ts';
import { fromExactJson, toExactJson } from './json.ts';
import type { Notation } from './notation.ts';
import { numberWith } from './numbers.ts';
import type { ValueType } from './value-type.ts';

/** Begins a cell that holds its value as JSON, because plain text would be read as something else. */
const EXACT = 'json:';

const TRUE = /^(true|yes|y|1|wahr|vrai|verdadero|verdadeiro|vero|waar)$/i;
const FALSE = /^(false|no|n|0|falsch|faux|falso|onwaar)$/i;

const FORMULA = /^\s*[=+\-@＝＋－＠]|^[\t\r]/;
const MONTH = /jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec/.source;
/** What a spreadsheet would turn into a number, a date, a time, a boolean or an error. */
const CONVERTED = new RegExp(
  `^((?=\\D*\\d)([\\d\\s.,:/()%+\\-\\p{Sc}etz]|[ap]m|(${MONTH})[a-z]{0,6})+|true|false|#[a-z/0]+[!?]?)$`,
  'iu',
);
const LONGEST_CONVERTED = 40;

function needsApostrophe(text: string): boolean {
  const bare = text.replace(/^'+/, '');
  return FORMULA.test(bare) || (bare.length <= LONGEST_CONVERTED && CONVERTED.test(bare.trim()));
}

/** Text for a cell. An apostrophe keeps a spreadsheet from running or converting it, and `fromCellText` takes it off. */
export function toCellText(text: string): string {
  return needsApostrophe(text) ? `'${text}` : text;
}

export function fromCellText(cell: string): string {
  return cell.startsWith("'") && needsApostrophe(cell) ? cell.slice(1) : cell;
}

/** A value as a cell that `readCell` reads back unchanged. */
export function writeCell(value: Data, type: ValueType): string {
  if (value === undefined) return '';
  const cell = plainCell(value);
  // Line ends are made uniform when a file is read, and the others cannot be saved as text.
  const survives = cell.trim() !== '' && !/[\r\0\p{Surrogate}]/u.test(cell);
  try {
    if (survives && equal(readCell(cell, type, { mark: '.' }), value)) return cell;
  } catch {
    // It does not fit today's schema, so only JSON can say what it is.
  }
  return EXACT + toExactJson(value);
}

function plainCell(value: Data): string {
  if (value instanceof Date) return toCellText(value.toISOString());
  return typeof value === 'string' ? toCellText(value) : toExactJson(value);
}

/** A cell that is not empty, as a value of this type. Text that fits none stays text, for the schema to refuse. */
export function readCell(cell: string, type: ValueType, notation: Notation): Data {
  if (cell.startsWith(EXACT)) return readJson(cell.slice(EXACT.length));
  const text = fromCellText(cell);
  const word = text.trim();
  if (type.isUntyped) return text === cell ? untyped(text) : text;
  const choices = type.choices.filter((choice) => typeof choice === 'string');
  if (choices.includes(text)) return text;
  if (word === 'null' && type.check(null).ok) return null;
  if (type.isDayText) return readDay(word, notation);
  if (type.is('string', 'template_literal')) return text;

  const alike = choices.filter((choice) => choice.toLowerCase() === word.toLowerCase());
  if (alike.length === 1) return alike[0];
  const number = takes(type, 'number') ? readNumber(word, type, notation) : undefined;
  if (number !== undefined) return number;
  if (takes(type, 'boolean') && (TRUE.test(word) || FALSE.test(word))) return TRUE.test(word);
  if (type.is('date')) return parseIsoTime(word) ?? new Date(readDay(word, notation));
  if (type.is('object', 'record', 'array', 'tuple')) return readJson(word);
  return text;
}

function takes(type: ValueType, kind: 'number' | 'boolean'): boolean {
  return type.is(kind) || type.choices.some((choice) => typeof choice === kind);
}

function readNumber(word: string, type: ValueType, { mark }: Notation): number | undefined {
  const [point, comma] = [numberWith('.', word), numberWith(',', word)];
  if (point !== undefined && comma !== undefined && point !== comma && !mark) {
    // A whole number's schema may settle it.
    const fitting = [point, comma].filter((each) => type.check(each).ok);
    if (fitting.length === 1) return fitting[0];
    throw new Error(
      `${word} could be ${point} or ${comma}, and no other number in the column says which. Write it without a thousands separator, or with four decimals.`,
    );
  }
  const number = mark === ',' ? (comma ?? point) : (point ?? comma);
  if (number === undefined && /\d/.test(word))
    throw new Error(
      `${JSON.stringify(word)} is not a number. Write it as 1234.5, with no unit or percent sign.`,
    );
  if (number !== undefined && Math.abs(number) > Number.MAX_SAFE_INTEGER && !/e/i.test(word))
    throw new Error(`${word} has too many digits for a number.`);
  return number;
}

function readDay(word: string, { order }: Notation): string {
  const orders = order ? [order] : (['dayFirst', 'monthFirst'] as const);
  const [day, other] = new Set(orders.flatMap((each) => dayWith(each, word) ?? []));
  if (day !== undefined && other === undefined) return day;
  const problem = day
    ? `could be ${day} or ${other}, and no other date in the column says which`
    : 'is not a date';
  throw new Error(
    `${JSON.stringify(word)} ${problem}. Write a day as 2030-05-31, or a time with its zone as 2030-05-31T12:00:00+02:00.`,
  );
}

function readJson(text: string): Data {
  try {
    return fromExactJson(text);
  } catch (error) {
    throw new Error(`it must be JSON, such as ["a", "b"] for a list. ${messageOf(error)}`, { cause: error });
  }
}

/** With no schema to ask, 1.10 or a long id would lose digits as a number. */
function untyped(text: string): Data {
  if (/^(true|false)$/i.test(text)) return TRUE.test(text);
  try {
    const value = fromExactJson(text);
    return typeof value === 'string' || (typeof value === 'number' && String(value) !== text) ? text : value;
  } catch {
    return text;
  }
}
