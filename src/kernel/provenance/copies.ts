import { type Data, type DataRecord, equal, isList, isRecord, own } from '../../core/data.ts';
import { ELEMENTS, keyPath } from '../../core/leaves.ts';
import type { Schema } from '../../core/schema.ts';
import { independentFields } from '../../core/transforms.ts';
import type { Source } from './source.ts';
import {
  deriver,
  fieldTaint,
  type NewId,
  recordTaint,
  type Taint,
  unseenParts,
  type OriginPart,
} from './taint.ts';

/*
 * Taints the result of code that cannot be run again to observe it: a schema, a step or a migration.
 * What it passed through keeps its taint, and the rest is computed from all that was unseen in its input.
 */

export type Tainted = { readonly value: Data; readonly taint: Taint };
export type TaintedRecord = { readonly value: DataRecord; readonly taint: Taint };

/** The taint of what a schema made of a value. */
export function afterSchema(schema: Schema | undefined, given: Tainted, parsed: Data, newId: NewId): Taint {
  const { value, taint } = given;
  if (!taint || parsed === value) return taint;
  const shape = independentFields(schema);
  if (!shape || !isRecord(value) || !isRecord(parsed)) return copiedByPath(given, parsed, newId);
  return recordTaint(parsed, (key) => afterSchema(own(shape, key), fieldOf(given, key), parsed[key], newId));
}

/** Takes for a copy each part of `result` that is where it was, and unchanged but for dropped fields. */
export function copiedByPath(given: Tainted, result: Data, newId: NewId): Taint {
  const derive = deriver(unseenParts(given.value, given.taint), newId);
  const visit = (before: Tainted, after: Data): Taint => {
    if (isRecord(after) && Object.keys(after).length > 0)
      return recordTaint(after, (key) => visit(fieldOf(before, key), after[key]));
    return isStripped(before.value, after) ? before.taint : derive();
  };
  return given.taint && result !== undefined ? visit(given, result) : undefined;
}

export function fieldOf({ value, taint }: Tainted, key: string): Tainted {
  return { value: isRecord(value) ? own(value, key) : undefined, taint: fieldTaint(taint, key) };
}

/** Whether `after` is `before` less some fields. A list's elements share their paths, so all must lose the same. */
function isStripped(before: Data, after: Data): boolean {
  const kept = new Set<string>();
  const dropped = new Set<string>();
  const matches = (a: Data, b: Data, path: string): boolean => {
    kept.add(path);
    if (isList(a) && isList(b))
      return a.length === b.length && a.every((each, index) => matches(each, b[index], path + ELEMENTS));
    if (!isRecord(a) || !isRecord(b)) return equal(a, b);
    for (const key of Object.keys(a))
      if (a[key] !== undefined && own(b, key) === undefined) dropped.add(path + keyPath(key));
    return Object.keys(b).every(
      (key) => b[key] === undefined || matches(own(a, key), b[key], path + keyPath(key)),
    );
  };
  return before === after || (matches(before, after, '') && ![...dropped].some((path) => kept.has(path)));
}

/** Whether the author chose this key, and not a model. */
export type IsOwnKey = (key: string, content: Data) => boolean;

/** Above this many fields of one name, comparing each with each would be quadratic. */
export const MAX_NAMESAKES = 64;

type Field = Tainted & { readonly name: string };

/** The fields of a value at any depth, but for those that are records. */
export function fieldsIn(given: Tainted, name = '', fields: Field[] = []): Field[] {
  const { value, taint } = given;
  if (!isRecord(value)) fields.push({ name, value, taint });
  else for (const key of Object.keys(value)) fieldsIn(fieldOf(given, key), key, fields);
  return fields;
}

/** Takes for a copy each field of `result` that has the name and value of one of `fields`. */
export function copiedByName(
  fields: readonly Field[],
  unseen: readonly OriginPart[],
  result: Data,
  newId: NewId,
  isOwnKey: IsOwnKey,
  source?: Source,
): Taint {
  const derive = deriver(unseen, newId);
  const byName = new Map<string, Field[]>();
  for (const each of fields)
    for (const name of [each.name, ...(source?.renames(each.name) ?? [])]) append(byName, name, each);
  const isDoubtful = ({ value, taint }: Field): boolean => unseenParts(value, taint).length > 0;

  const visit = (value: Data, name: string): Taint => {
    if (isRecord(value) && Object.keys(value).length > 0)
      return recordTaint(value, (key) =>
        unseen.length > 0 && isRecord(value[key]) && !isOwnKey(key, value[key])
          ? derive()
          : visit(value[key], key),
      );
    const namesakes = byName.get(name) ?? [];
    const copies =
      namesakes.length > MAX_NAMESAKES ? [] : namesakes.filter((each) => equal(each.value, value));
    const [doubtful, ...others] = copies.filter(isDoubtful);
    if (doubtful)
      return others.every(({ taint }) => equal(taint, doubtful.taint)) ? doubtful.taint : derive();
    // A computed boolean equals the old one half of the time, so that does not make it a copy.
    const isCopy = copies.length > 0 && (typeof value !== 'boolean' || unseen.length === 0);
    if (isCopy) return copies.find(({ taint }) => taint)?.taint;
    return source?.isConstant(name, value) ? undefined : derive();
  };
  return result === undefined ? undefined : visit(result, '');
}

/** The taint of a `result` that holds each of `fields` once, under any name, and nothing else. Otherwise `null`. */
export function rearranged(fields: readonly Field[], result: Data): Taint | null {
  const byValue = new Map(fields.map(({ value, taint }) => [value, taint]));
  const values = fieldsIn({ value: result, taint: undefined }).map(({ value }) => value);
  const isOneToOne =
    [byValue.size, values.length, new Set(values).size].every((size) => size === fields.length) &&
    values.every((value) => typeof value !== 'boolean' && byValue.has(value));
  const visit = (value: Data): Taint =>
    isRecord(value) ? recordTaint(value, (key) => visit(value[key])) : byValue.get(value);
  return isOneToOne ? visit(result) : null;
}

export function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
