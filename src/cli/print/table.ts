import type { Page } from '../../core/engine.ts';
import { quote } from '../shell.ts';
import { clip, type Line, type Span, styled, textOf, widthOf, withText, wrap } from './text.ts';

const GAP = 2;
const NARROWEST = 8;

/** Aligns rows under a header. The widest columns are cut until it fits, except the first `keep`. */
export function table(
  header: readonly string[],
  rows: readonly (readonly Line[])[],
  width: number,
  keep = 1,
): Line[] {
  const cells = [header.map((title) => styled('dim', title)), ...rows].map((row) =>
    row.map((cell) => clip(cell, width)),
  );
  const widths = header.map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? '')), 0),
  );
  for (let over = widths.reduce((sum, each) => sum + each + GAP, -GAP) - width; over > 0; over--) {
    const widest = Math.max(...widths.slice(keep));
    if (widest <= NARROWEST) break;
    widths[widths.lastIndexOf(widest)] = widest - 1;
  }
  return cells.map((row) => {
    const last = row.findLastIndex((cell) => textOf(cell) !== '');
    const line = row.slice(0, last + 1).flatMap((cell, column) => {
      const size = widths[column] ?? 0;
      return column === last ? clip(cell, size) : pad(clip(cell, size), size + GAP);
    });
    return clip(line, width);
  });
}

/** A page of a list as a table, with the way to the next page. */
export function pageLines<Item>(
  { items, next }: Page<Item>,
  columns: Readonly<Record<string, (item: Item) => Line>>,
  width: number,
  keep?: number,
): Line[] {
  if (items.length === 0) return [];
  const rows = items.map((item) => Object.values(columns).map((cell) => cell(item)));
  const more = next === null ? [] : ['', styled('dim', `For more, add --cursor ${quote(next)}`)];
  return [...table(Object.keys(columns), rows, width, keep), ...more];
}

export function pad(spans: readonly Span[], width: number): Span[] {
  return [...spans, ' '.repeat(Math.max(0, width - widthOf(spans)))];
}

const LABEL = 11;

/** A label, and lines beside it that are printed as they are. */
export function labelled(label: string, lines: readonly (readonly Span[])[]): Line[] {
  return lines.map((line, index) => [...pad([styled('dim', index === 0 ? label : '')], LABEL), ...line]);
}

/** A label, and texts beside it that are wrapped to fit. */
export function field(label: string, texts: readonly Span[], width: number): Line[] {
  // Among several texts, an indent shows which lines go on from the one above.
  const indent = texts.length > 1 ? '  ' : '';
  const lines = texts.flatMap((span) =>
    wrap(textOf(span), width - LABEL - indent.length).map((text, index) => [
      withText(span, index === 0 ? text : indent + text),
    ]),
  );
  return labelled(label, lines);
}
