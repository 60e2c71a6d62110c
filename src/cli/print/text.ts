import stringWidth from 'fast-string-width';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan' | 'magenta';

/** Colour travels beside the text, never inside it, so the terminal can strip every escape code it is given. */
export type Span = string | { readonly text: string; readonly style: Style };
export type Line = Span | readonly Span[];

// Control characters besides tab and newline, and the marks that reorder text.
const UNSAFE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

export function styled(style: Style, text: string): Span {
  return { text, style };
}

export function spansOf(line: Line): readonly Span[] {
  return typeof line === 'string' || 'text' in line ? [line] : line;
}

export function textOf(line: Line): string {
  return spansOf(line)
    .map((span) => (typeof span === 'string' ? span : span.text))
    .join('');
}

/** Shows what could steer a terminal as `\u001b`, which means the same inside a JSON string. */
export function harmless(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** How many columns the line takes. */
export function widthOf(line: Line): number {
  return stringWidth(harmless(textOf(line)));
}

/** The line without its line breaks, and cut with `…` if it is wider than `width`. */
export function clip(line: Line, width: number): Span[] {
  const spans = spansOf(line).map((span) => withText(span, harmless(textOf(span)).replace(/[\t\n]+/g, ' ')));
  if (widthOf(spans) <= width) return spans;
  const kept: Span[] = [];
  for (const span of spans) {
    const text = head(textOf(span), width - 1 - widthOf(kept));
    if (text !== textOf(span)) return [...kept, withText(span, `${text}…`)];
    kept.push(span);
  }
  return kept;
}

/** Breaks text into lines of at most `width`, at spaces where there are any. */
export function wrap(text: string, width: number): string[] {
  return harmless(text)
    .replaceAll('\t', '  ')
    .split('\n')
    .flatMap((paragraph) => {
      const lines: string[] = [];
      let rest = paragraph;
      for (;;) {
        const fits = head(rest, Math.max(width, 10));
        if (fits === rest || fits === '') return [...lines, rest];
        const space = rest.lastIndexOf(' ', fits.length);
        const end = space > fits.length / 2 ? space : fits.length;
        lines.push(rest.slice(0, end));
        rest = rest.slice(end).trimStart();
      }
    });
}

/** Wraps text, with `depth` spaces before each line. */
export function indented(text: string, depth: number, width: number): string[] {
  return wrap(text, width - depth).map((line) => line && ' '.repeat(depth) + line);
}

export { count } from '../../core/text.ts';

export function withText(span: Span, text: string): Span {
  return typeof span === 'string' ? text : { ...span, text };
}

let segmenter: Intl.Segmenter | undefined;

/** As many whole characters from the start as fit in `width`. */
function head(text: string, width: number): string {
  if (width === Infinity) return text;
  segmenter ??= new Intl.Segmenter();
  let used = 0;
  // Segmenting takes longer the longer the text, and a column rarely holds more than eight code units.
  const start = text.slice(0, Math.max(width, 1) * 8);
  for (const { segment, index } of segmenter.segment(start)) {
    used += stringWidth(segment);
    if (used > width) return text.slice(0, index);
  }
  return start;
}
