import { type Data, isList, isRecord } from './data.ts';

/*
 * A leaf is a part of a value that has no parts: a scalar, a Date, or an empty list or record. Its path is like
 * `.lines[].iban`. All the elements of a list share `[]`, so a path stands for that leaf in every one of them.
 * Paths are stored in runs.
 */

export const ELEMENTS = '[]';

const SPECIAL = /[.[\\]/;

export function keyPath(key: string): string {
  return `.${SPECIAL.test(key) ? key.replace(/[.[\\]/g, '\\$&') : key}`;
}

type Visit = (path: string, leaf: Data, holder: object | undefined, key: string) => void;

/** Calls `visit` for each leaf, with the list or record that holds it. `undefined` counts as absent. */
export function eachLeaf(value: Data, visit: Visit, path = '', holder?: object, key = ''): void {
  if (value === undefined) return;
  if (isList(value) && value.length > 0) {
    const inner = path + ELEMENTS;
    return value.forEach((element, index) => eachLeaf(element, visit, inner, value, String(index)));
  }
  const keys = isRecord(value) ? Object.keys(value) : [];
  if (!isRecord(value) || keys.length === 0) return visit(path, value, holder, key);
  for (const name of keys) eachLeaf(value[name], visit, path + keyPath(name), value, name);
}

export function leafPaths(value: Data): string[] {
  const paths = new Set<string>();
  eachLeaf(value, (path) => paths.add(path));
  return [...paths];
}

export function isWithinPath(path: string, outer: string): boolean {
  return path.startsWith(outer) && /^($|[.[])/.test(path.slice(outer.length));
}

/** The value with only the leaves that `keep` takes. If that is all of them, the same value. */
export function withLeaves(value: Data, keep: (path: string) => boolean, path = ''): Data {
  const keys = isList(value) || isRecord(value) ? Object.keys(value) : [];
  if (keys.length === 0) return keep(path) ? value : undefined;
  if (isList(value)) {
    const list = value.map((element) => withLeaves(element, keep, path + ELEMENTS));
    if (list.every((element, index) => element === value[index])) return value;
    return list.some((element) => element !== undefined) ? list : undefined;
  }
  const record = isRecord(value) ? value : {};
  const entries = keys.map((key) => [key, withLeaves(record[key], keep, path + keyPath(key))] as const);
  if (entries.every(([key, part]) => part === record[key])) return value;
  const kept = entries.filter(([, part]) => part !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
