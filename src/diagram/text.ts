/** The styles of text in a diagram. The stylesheet and the measuring both read this. */
export const FONTS = {
  name: { size: 14, line: 18, bold: true },
  kind: { size: 11, line: 15, bold: true },
  detail: { size: 11, line: 15, bold: false },
  event: { size: 11, line: 15, bold: true },
  guard: { size: 11, line: 15, bold: false },
} as const;

export type Font = keyof typeof FONTS;

/** ASCII by its width in ems, rounded up, in Arial and the fonts that share its metrics. */
const ASCII: readonly (readonly [characters: string, regular: number, bold: number])[] = [
  ["ijl'|", 0.26, 0.29],
  [' !,./:;I[\\]ft', 0.28, 0.34],
  ['()-`r{}"*', 0.39, 0.48],
  ['Jcksvxyz^', 0.5, 0.59],
  ['0123456789#$_ae', 0.56, 0.56],
  ['?Lbdghnopqu', 0.56, 0.62],
  ['+<=>~FTZ', 0.62, 0.62],
  ['&ABEKPSVXY', 0.67, 0.73],
  ['CDHNRUw', 0.73, 0.78],
  ['GOQ', 0.78, 0.78],
  ['Mm%', 0.89, 0.89],
  ['W@', 1.02, 1.02],
  ['·', 0.34, 0.34],
  ['≤≥≠×', 0.7, 0.7],
];
const EMS = new Map(
  ASCII.flatMap(([characters, ...ems]) => characters.split('').map((each) => [each, ems] as const)),
);

function ems(character: string, bold: boolean): number {
  const known = EMS.get(character);
  if (known) return known[bold ? 1 : 0];
  if (/\p{Mn}/u.test(character)) return 0;
  if (/\p{Extended_Pictographic}/u.test(character)) return 1.4;
  if (/\p{Ll}/u.test(character)) return /[æœжмфшщыюω]/u.test(character) ? 0.95 : 0.68;
  return 1.05;
}

/** Never less than a browser draws. There are no fonts to ask here, and every machine must get the same answer. */
export function textWidth(text: string, font: Font): number {
  const { size, bold } = FONTS[font];
  let width = 0;
  for (const character of text) width += ems(character, bold);
  return Math.ceil(width * size * 1.02);
}

/** One line, without what XML forbids or what would reorder the text around it. */
export function printable(text: string): string {
  return text
    .replace(/[\t\n\r\u2028\u2029]+/g, ' ')
    .replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}\p{Noncharacter_Code_Point}]/gu, '\ufffd');
}

/** Breaks at spaces; a word that is too long, between its parts; and such a part, anywhere. */
const BREAKS = [/(?<= )/, /(?<=[_./,-])|(?<=\p{Ll})(?=\p{Lu})/u, /(?!\p{M})/u];

/** Lines no wider than `width`. Nothing is left out. */
export function wrap(text: string, font: Font, width: number): string[] {
  const fits = (line: string): boolean => textWidth(line.trimEnd(), font) <= width;
  const pieces = (piece: string, level: number): string[] => {
    const at = BREAKS[level];
    return fits(piece) || !at ? [piece] : piece.split(at).flatMap((part) => pieces(part, level + 1));
  };
  const lines: string[] = [];
  for (const piece of pieces(printable(text), 0)) {
    const last = lines.at(-1);
    if (last !== undefined && fits(last + piece)) lines[lines.length - 1] = last + piece;
    else lines.push(piece);
  }
  return lines.map((line) => line.trim()).filter(Boolean);
}

export function shorten(text: string, most: number): string {
  const characters = Array.from(text);
  return characters.length <= most
    ? text
    : `${characters
        .slice(0, most - 1)
        .join('')
        .trimEnd()}…`;
}
