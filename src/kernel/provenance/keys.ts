import { equal, isRecord } from '../../core/data.ts';
import type { Schema } from '../../core/schema.ts';
import { shapeOf } from '../../core/transforms.ts';
import { append, fieldOf, type IsOwnKey, MAX_NAMESAKES, type Tainted } from './copies.ts';
import type { Source } from './source.ts';
import { unseenParts } from './taint.ts';

/*
 * A key can be made of a model's value too, as in `{ [iban]: fee }`. Then what stands under it counts as
 * computed, even if it is a copy. These tell the author's keys from the others.
 */

/** The keys that a chart's function has written out, or was given. */
export function ownKeys(source: Source, args: Tainted): IsOwnKey {
  const wasGiven = keysInValue(args);
  return (key, content) => source.hasKey(key) || wasGiven(key, content);
}

/** The keys that a value has, over the same content or over nothing unseen. A model may have made any other. */
export function keysInValue(given: Tainted): IsOwnKey {
  let byKey: Map<string, Tainted[]> | undefined;
  return (key, content) =>
    ((byKey ??= fieldsByKey(given)).get(key) ?? [])
      .slice(0, MAX_NAMESAKES)
      .some(({ value, taint }) => equal(value, content) || unseenParts(value, taint).length === 0);
}

function fieldsByKey(given: Tainted, byKey = new Map<string, Tainted[]>()): Map<string, Tainted[]> {
  for (const key of isRecord(given.value) ? Object.keys(given.value) : []) {
    const inner = fieldOf(given, key);
    if (inner.value !== undefined) append(byKey, key, inner);
    fieldsByKey(inner, byKey);
  }
  return byKey;
}

const MAX_SHAPES = 500;

export function isKeyOfSchema(schema: Schema | undefined, key: string, met = new Set<unknown>()): boolean {
  const shape = shapeOf(schema);
  // A schema may contain itself, or make new ones without end.
  if (!shape || met.has(shape) || met.size > MAX_SHAPES) return false;
  met.add(shape);
  return Object.hasOwn(shape, key) || Object.values(shape).some((inner) => isKeyOfSchema(inner, key, met));
}
