import type { DataRecord } from '../../../src/core/data.ts';

type Row = {
  readonly value: DataRecord;
  /** Counts from 1. A removed row has none. */
  readonly number?: number;
  readonly mark?: 'Changed' | 'Added' | 'Removed';
  /** What a changed row was. */
  readonly before?: DataRecord;
};

/** The rows of `after`, each marked if `before` lacks it, with the rows that are gone in their places. */
export function compareRows(before: readonly DataRecord[], after: readonly DataRecord[]): Row[] {
  const [oldKeys, newKeys] = [before.map(keyOf), after.map(keyOf)];
  const [oldLeft, newLeft] = [tally(oldKeys), tally(newKeys)];
  const rows: Row[] = [];
  let gone: DataRecord[] = [];
  let come: Row[] = [];
  const flush = (): void => {
    // Only where as many came as went is it clear which became which.
    const isPaired = gone.length === come.length;
    if (!isPaired) for (const value of gone) rows.push({ value, mark: 'Removed' });
    for (const [index, row] of come.entries())
      rows.push(isPaired ? { ...row, mark: 'Changed', before: gone[index] } : { ...row, mark: 'Added' });
    [gone, come] = [[], []];
  };
  for (let from = 0, to = 0; from < before.length || to < after.length;) {
    const [old, fresh, oldKey = '', newKey = ''] = [before[from], after[to], oldKeys[from], newKeys[to]];
    const isSame = oldKey === newKey;
    const surplus = (key: string): number => (newLeft.get(key) ?? 0) - (oldLeft.get(key) ?? 0);
    const isNew = !isSame && fresh !== undefined && surplus(newKey) > 0;
    const isGone = !isSame && (!isNew || surplus(oldKey) < 0);
    if (isSame) flush();
    if (old && (isSame || isGone)) {
      if (!isSame) gone.push(old);
      oldLeft.set(oldKey, (oldLeft.get(oldKey) ?? 0) - 1);
      from++;
    }
    if (fresh && (isSame || isNew)) {
      (isSame ? rows : come).push({ value: fresh, number: ++to });
      newLeft.set(newKey, (newLeft.get(newKey) ?? 0) - 1);
    }
  }
  flush();
  return rows;
}

function keyOf(row: DataRecord): string {
  return JSON.stringify(Object.entries(row).sort(([a], [b]) => (a < b ? -1 : 1)));
}

function tally(keys: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}
