import type { Data } from '../../core/data.ts';
import { memoize } from '../../core/memoize.ts';

export function distinct(values: readonly Data[]): Data[] {
  const byText = new Map<string, Data>();
  for (const value of values) memoize(byText, String(JSON.stringify(value)), () => value);
  return [...byText.values()];
}

const SPARSE_ROWS = 12;

/**
 * Combines one value from each column without the full product: the row of first values, each other value
 * varied alone, and up to `most` rows from the product of the columns that matter. Some of those are repeated
 * with the other columns at their second value, which is their emptiest.
 */
export function combinations(
  columns: readonly (readonly Data[])[],
  matters: (column: number) => boolean,
  most: number,
): Data[][] {
  if (columns.some((column) => column.length === 0)) return [];
  const first = columns.map((column) => column[0]);
  const varied = (rows: readonly Data[][], index: number): Data[][] =>
    (columns[index] ?? []).slice(1).flatMap((value) => rows.map((row) => row.with(index, value)));

  let product = [first];
  for (const index of columns.keys()) {
    if (matters(index)) product = [...product, ...thinned(varied(product, index), most)];
  }
  product = thinned(product, most);
  const sparse = thinned(product, SPARSE_ROWS).map((row) =>
    columns.map((column, index) => (matters(index) || column.length < 2 ? row[index] : column[1])),
  );
  const single = [...columns.keys()].flatMap((index) => varied([first], index));
  return [first, ...single, ...product, ...sparse];
}

/** At most `most` of the rows, evenly spaced, with the first and the last among them. */
function thinned<Row>(rows: Row[], most: number): Row[] {
  if (rows.length <= most) return rows;
  const kept = new Set(
    Array.from({ length: most }, (_, n) => Math.round((n * (rows.length - 1)) / (most - 1))),
  );
  return rows.filter((_, index) => kept.has(index));
}
