import type { Data } from '../../../src/core/data.ts';
import { ambiguityOf, DECIMAL } from '../../numbers.ts';

/** What typed text means, or why it means nothing for certain. */
export type Reading = { readonly value: Data } | { readonly problem: string };

const GROUPED = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/;

export function readNumber(typed: string): Reading {
  const text = typed.trim();
  const problem = ambiguityOf(text);
  if (problem) return { problem };
  const plain = GROUPED.test(text) ? text.replaceAll(',', '') : text;
  if (!DECIMAL.test(plain)) return { problem: 'Enter a number, such as 1250 or 12.5.' };
  return isExact(plain) ? { value: Number(plain) } : { problem: 'This number has too many digits.' };
}

export function readJson(text: string): Reading {
  let value: Data;
  try {
    value = JSON.parse(text);
  } catch {
    return { problem: 'This is not valid JSON. Text needs "quotes".' };
  }
  const numbers = text.replace(/"[^"\\]*(\\.[^"\\]*)*"/g, '').match(/-?\d[\d.e+-]*/gi);
  const rounded = numbers?.find((number) => !isExact(number));
  return rounded ? { problem: `${rounded} has too many digits for a number.` } : { value };
}

/** Whether no digit is lost when this is made a number. */
function isExact(decimal: string): boolean {
  const digits = (text: string): string => /[1-9](\d*[1-9])?/.exec(text.replace(/e.*|\D/gi, ''))?.[0] ?? '';
  return digits(decimal) === digits(String(Number(decimal)));
}
