import { isList, isRecord } from '../../src/core/data.ts';
import { memoize } from '../../src/core/memoize.ts';

/** Tells whether `whole` has a value in it, at any depth. An object may have gained fields there. */
export function holderOf(whole: unknown): (value: unknown) => boolean {
  const parts = partsOf(whole);
  // One index for each set of fields, so that a long fan-out does not search the whole for each item.
  const indexes = new Map<string, Set<string>>();
  return (value) => {
    const fields = isRecord(value) ? Object.keys(value) : undefined;
    const text = (part: unknown): string =>
      JSON.stringify(fields && isRecord(part) ? fields.map((name) => ({ value: part[name] })) : [part]);
    const index = (): Set<string> =>
      new Set(parts.filter((part) => isRecord(part) === isRecord(value)).map(text));
    return memoize(indexes, String(JSON.stringify(fields)), index).has(text(value));
  };
}

function partsOf(value: unknown): unknown[] {
  const inner = isList(value) ? value : isRecord(value) ? Object.values(value) : [];
  return [value, ...inner.flatMap(partsOf)];
}
