/* Numbers as people type and read them, for the command line and the studio. */

export const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** 9.800 and 9,800 are each nearly ten thousand in some countries, and nearly ten in others. */
const AMBIGUOUS = /^([+-]?[1-9]\d{0,2})[.,](\d{3})$/;

/** A number as text that has only one reading. */
export function numberText(number: number): string {
  return AMBIGUOUS.test(String(number)) ? `${number}0` : String(number);
}

/** If typed text could be either of two numbers, says so, and how to write each. */
export function ambiguityOf(text: string): string | undefined {
  const [, whole, rest] = AMBIGUOUS.exec(text) ?? [];
  if (!whole) return undefined;
  return `${text} can be read in two ways. Write ${whole}${rest} or ${numberText(Number(`${whole}.${rest}`))}.`;
}

/** Cents, or two significant digits of anything smaller: a model call often costs less. */
export function dollars(usd: number): string {
  if (usd === 0) return '$0';
  // What rounds up to ten cents is written as cents.
  const digits = usd < 0.0995 ? { maximumSignificantDigits: 2 } : {};
  return usd.toLocaleString('en-US', { style: 'currency', currency: 'USD', ...digits });
}
