/* Numbers as spreadsheets write them: 1234.5, 1234,5, 1,234.50, 1.234,50, 1 234,5, $45.00, (12). */

export type DecimalMark = '.' | ',';

const CURRENCY = /^([+-]?)\p{Sc}\s*|\s*\p{Sc}$/u;
const FORMS: Readonly<Record<DecimalMark, RegExp>> = {
  '.': /^[+-]?((\d+|[1-9]\d{0,2}([,\s'’]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i,
  ',': /^[+-]?((\d+|[1-9]\d{0,2}([.\s'’]\d{3})+)(,\d+)?|,\d+)(e[+-]?\d+)?$/i,
};

/** The number that the text is if this is its decimal mark. */
export function numberWith(mark: DecimalMark, text: string): number | undefined {
  const signed = text
    .trim()
    .replace(/^\((.*)\)$/, '-$1')
    .replace('−', '-');
  const bare = signed.replace(CURRENCY, '$1');
  if (!FORMS[mark].test(bare)) return undefined;
  return Number(bare.replace(mark === '.' ? /[,\s'’]/g : /[.\s'’]/g, '').replace(',', '.'));
}
