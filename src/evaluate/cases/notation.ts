import { type DayOrder, dayWith } from './days.ts';
import { type DecimalMark, numberWith } from './numbers.ts';

/** How a column writes what could be read in two ways. A part is absent if the column does not show it. */
export type Notation = { readonly mark?: DecimalMark; readonly order?: DayOrder };

export function notationOf(cells: readonly string[], delimiter: string): Notation {
  const marks = shownBy(cells, ['.', ','], numberWith);
  const orders = shownBy(cells, ['dayFirst', 'monthFirst'], dayWith);
  // Where commas part the cells, 1.234 is what it seems, and only 1,234 is in doubt.
  const isPlain = delimiter === ',' && !cells.some((cell) => cell.includes(','));
  return {
    mark: isPlain ? '.' : marks.length === 1 ? marks[0] : undefined,
    order: orders.length === 1 ? orders[0] : undefined,
  };
}

/** The ways of reading that some cell needs, because the other cannot read it. */
function shownBy<Way>(
  cells: readonly string[],
  [one, other]: readonly [Way, Way],
  read: (way: Way, text: string) => unknown,
): Way[] {
  const needs = (way: Way, not: Way): Way[] =>
    cells.some((cell) => read(way, cell) !== undefined && read(not, cell) === undefined) ? [way] : [];
  return [...needs(one, other), ...needs(other, one)];
}
