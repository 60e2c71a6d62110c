import { type Data, equal, isRecord, own } from '../../core/data.ts';
import { eachLeaf } from '../../core/leaves.ts';
import type { Schema } from '../../core/schema.ts';
import { shapeOf } from '../../core/transforms.ts';
import { fieldTaint, type Part, type Taint, unseenParts } from './taint.ts';

/*
 * A key can be made of a model's value too, as in `{ [iban]: fee }`. Then what stands under it counts as
 * computed, even if it is a copy. These tell the author's keys from the others.
 */

export type IsOwnKey = (key: string, content: Data) => boolean;

/** Whether a function's source names the key. */
export function keysInSource(code: unknown): (key: string) => boolean {
  let words: ReadonlySet<string> | undefined;
  return (key) =>
    (words ??= new Set(String(code).match(/[\w$]+/g))).has(key) ||
    ['"', "'"].some((quote) => String(code).includes(`${quote}${key}${quote}:`));
}

/** Whether the arguments have the key, over the same content or over nothing unseen. A model may have made any other. */
export function isKeyOfValue(value: Data, taint: Taint, key: string, content: Data): boolean {
  if (!isRecord(value)) return false;
  const here = own(value, key);
  if (here !== undefined && (equal(here, content) || unseenParts(here, fieldTaint(taint, key)).length === 0))
    return true;
  return Object.keys(value).some((name) => isKeyOfValue(value[name], fieldTaint(taint, name), key, content));
}

export function isKeyOfSchema(schema: Schema | undefined, key: string, met = new Set<unknown>()): boolean {
  const shape = shapeOf(schema);
  // A schema may contain itself.
  if (!shape || met.has(shape)) return false;
  met.add(shape);
  return Object.hasOwn(shape, key) || Object.values(shape).some((inner) => isKeyOfSchema(inner, key, met));
}

/** A helper's keys are in no source that can be read. They are plain names, and no piece of what it was given. */
export function mayBeMadeOf(key: string, parts: readonly Part[]): boolean {
  let found = !/^[a-z_$][\w$]*$/i.test(key);
  const piece = key.toLowerCase();
  for (const { value, at } of parts)
    eachLeaf(value, (path, leaf) => {
      found ||=
        (at + path).split(/[.[]/).includes(key) ||
        (typeof leaf === 'string' && leaf.toLowerCase().includes(piece));
    });
  return found;
}
