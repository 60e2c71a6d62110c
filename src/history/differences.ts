import { type Data, equal, formatPath, isList, isRecord, own } from '../core/data.ts';

/** `path` is empty if the values differ as a whole. */
export type Difference = { readonly path: string; readonly before: Data; readonly after: Data };

/** The innermost parts in which two values differ. */
export function differences(
  before: Data,
  after: Data,
  path: readonly (string | number)[] = [],
): Difference[] {
  if (equal(before, after)) return [];
  if (isList(before) && isList(after)) {
    const longer = before.length > after.length ? before : after;
    const inner = longer.flatMap((_, index) => differences(before[index], after[index], [...path, index]));
    if (inner.length > 0) return inner;
  }
  if (!isRecord(before) || !isRecord(after)) return [{ path: formatPath(path), before, after }];
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].flatMap((key) => differences(own(before, key), own(after, key), [...path, key]));
}
