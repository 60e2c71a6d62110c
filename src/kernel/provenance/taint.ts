import { type Data, type DataRecord, isRecord, own, put } from '../../core/data.ts';
import { keyPath, leafPaths } from '../../core/leaves.ts';
import type { Source } from '../../core/provenance.ts';

/*
 * A taint says which parts of a value a model wrote. It is stored beside the value, so every field name
 * here is part of the storage format. A value with no taint is trusted. Taints are frozen, so that a patch
 * refers to one that is already stored instead of writing it again.
 */

/** The model steps behind a value: their states, and their models' families. */
type Authors = { readonly from: readonly string[]; readonly models: readonly string[] };

/** One model step's output, or one value that was computed from unseen ones. Copies share their origin. */
export type Origin = Authors & {
  /** Unique in its run. */
  readonly id: string;
  /** For a computed value, the model outputs that it came from, unless they are too many to list. */
  readonly sources?: readonly string[];
  /** The paths of the leaves that a gate has seen. */
  readonly seen: readonly string[];
  /** Only in the explorer, and never stored: no model wrote this value, but this source did. */
  readonly label?: Source;
};

/** The whole value is the part of `origin` at `path`. */
export type OriginPart = { readonly origin: Origin; readonly path: string };

export type Taint = OriginPart | { readonly fields: Readonly<Record<string, Taint>> } | undefined;

/** What is unseen in the items of a fan-out that have ended. It is a summary, so it does not grow with their number. */
export type ItemsTaint = Authors & {
  /** The paths, in the fan-out's output, at which some item has an unseen leaf. `['']` stands for all. */
  readonly unseen: readonly string[];
};

/** A computed value that a gate saw. The same expression gives another origin later, and this recognises it. */
export type SeenValue = {
  readonly key: string;
  readonly sources: readonly string[];
  readonly paths: readonly string[];
};

/** A tainted part of a value. `at` is its path in that value, and `name` its key. */
export type Part = OriginPart & { readonly value: Data; readonly at: string; readonly name: string };

export type NewId = () => string;

const MAX_SOURCES = 32;
const NONE: readonly string[] = [];

export function fieldTaint(taint: Taint, key: string): Taint {
  if (!taint) return undefined;
  return 'fields' in taint
    ? own(taint.fields, key)
    : { origin: taint.origin, path: taint.path + keyPath(key) };
}

/** The taint of a record, from those of its fields. */
export function recordTaint(record: DataRecord, taintOf: (key: string) => Taint): Taint {
  let fields: Record<string, Taint> | undefined;
  for (const key of Object.keys(record)) {
    const taint = record[key] === undefined ? undefined : taintOf(key);
    if (taint) put((fields ??= {}), key, taint);
  }
  return fields && Object.freeze({ fields });
}

/** The taint of `{ [key]: value }`. */
export function nested(key: string, taint: Taint): Taint {
  return taint && { fields: { [key]: taint } };
}

export function partsOf(value: Data, taint: Taint, at = '', name = '', parts: Part[] = []): Part[] {
  if (!taint || value === undefined) return parts;
  if ('origin' in taint) parts.push({ origin: taint.origin, path: taint.path, value, at, name });
  else if (isRecord(value)) {
    for (const key of Object.keys(taint.fields))
      partsOf(own(value, key), taint.fields[key], at + keyPath(key), key, parts);
  }
  return parts;
}

const seenSets = new WeakMap<readonly string[], ReadonlySet<string>>();

/** The paths, within the part, of its leaves that no gate has seen. */
export function unseenLeaves({
  origin: { seen, label },
  path,
  value,
}: OriginPart & { readonly value: Data }): string[] {
  if (label) return [];
  if (seen.length === 0) return leafPaths(value);
  const set = seenSets.get(seen) ?? new Set(seen);
  seenSets.set(seen, set);
  return leafPaths(value).filter((leaf) => !set.has(path + leaf));
}

export function isUnseen(part: OriginPart & { readonly value: Data }): boolean {
  if (part.origin.label) return false;
  return part.origin.seen.length === 0 ? part.value !== undefined : unseenLeaves(part).length > 0;
}

export function unseenParts(value: Data, taint: Taint): Part[] {
  return partsOf(value, taint).filter(isUnseen);
}

export function union(...lists: (readonly string[])[]): readonly string[] {
  return gather(lists, (list) => list);
}

/** As `flatMap` without repeats. If one list has all the names it is given back, so that it is stored once. */
function gather<Item>(items: readonly Item[], namesOf: (item: Item) => readonly string[]): readonly string[] {
  const names = new Set<string>();
  let longest = NONE;
  for (const item of items) {
    const list = namesOf(item);
    if (list === longest) continue;
    for (const name of list) names.add(name);
    if (list.length > longest.length) longest = list;
  }
  const isComplete =
    names.size === longest.length && (names.size < 2 || new Set(longest).size === names.size);
  return isComplete ? longest : [...names];
}

export function authorsOf(all: readonly Authors[]): Authors {
  return { from: gather(all, ({ from }) => from), models: gather(all, ({ models }) => models) };
}

/** Gives a function that makes the taint of a value computed from these unseen parts: a new origin at each call. */
export function deriver(parts: readonly OriginPart[], newId: NewId): () => Taint {
  if (parts.length === 0) return () => undefined;
  let authors: Authors | undefined;
  let sources: readonly string[] | undefined;
  return () => {
    const { from, models } = (authors ??= authorsOf(parts.map(({ origin }) => origin)));
    sources ??= gather(parts, ({ origin, path }) => origin.sources ?? [origin.id + path]);
    const id = newId();
    const origin: Origin =
      sources.length <= MAX_SOURCES
        ? { id, from, models, seen: NONE, sources }
        : { id, from, models, seen: NONE };
    return { origin: Object.freeze(origin), path: '' };
  };
}

/** By origin id, the paths that a gate has just seen. */
export type SeenPaths = ReadonlyMap<string, readonly string[]>;

/** The taint with these paths marked as seen. Without a change, the same object comes back. */
export function markSeen(taint: Taint, seenPaths: SeenPaths, done = new Map<Origin, Origin>()): Taint {
  if (!taint) return undefined;
  if ('fields' in taint) {
    const { fields } = taint;
    const entries = Object.keys(fields).map((key) => [key, markSeen(fields[key], seenPaths, done)] as const);
    return entries.every(([key, each]) => each === fields[key])
      ? taint
      : { fields: Object.fromEntries(entries) };
  }
  const paths = seenPaths.get(taint.origin.id);
  if (!paths) return taint;
  let origin = done.get(taint.origin);
  if (!origin) {
    const seen = union(taint.origin.seen, paths);
    origin = seen.length === taint.origin.seen.length ? taint.origin : { ...taint.origin, seen };
    done.set(taint.origin, origin);
  }
  return origin === taint.origin ? taint : { origin, path: taint.path };
}
