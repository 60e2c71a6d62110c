import { field } from '../../core/data.ts';
import { defOf, kindOf, kindsOf, listedFields } from '../../core/fields.ts';
import { memoize } from '../../core/memoize.ts';
import { isSchema, type Schema } from '../../core/schema.ts';
import { transforms } from '../../core/transforms.ts';
import { fieldSchemas } from './paths.ts';

/* The functions with which schemas convert values, and what one does to the result of another. */

type Conversion = {
  readonly path: readonly string[];
  readonly source: string;
  /** NaN unless it takes a number and gives one. */
  readonly apply: (amount: number) => number;
};

/** `same` and `other` are shown on numbers: the second function changes the first one's result. `alike` goes by their source. */
export type Repeat = 'same' | 'alike' | 'other';

/** Two functions that agree on these amounts are taken for one. */
const AMOUNTS = [7, 1234.5];
const INNER = ['innerType', 'element', 'valueType', 'items', 'options', 'left', 'right'];

const known = new WeakMap<Schema, Conversion[]>();

export function conversionsOf(schema: Schema, name: string): Conversion[] {
  return memoize(known, schema, () => conversionsIn(schema, [], [])).filter(({ path }) => path[0] === name);
}

/** How `second` converts again what `first` has converted in a field, if it does. */
export function repeatOf(first: Schema, second: Schema, name: string): Repeat | undefined {
  const repeats = conversionsOf(first, name).flatMap((earlier) =>
    conversionsOf(second, name)
      .filter(({ path }) => path.join() === earlier.path.join())
      .map((later) => compare(earlier, later)),
  );
  return (['same', 'alike', 'other'] as const).find((each) => repeats.includes(each));
}

function compare(first: Conversion, second: Conversion): Repeat | undefined {
  const trials = AMOUNTS.map((amount) => {
    const once = first.apply(amount);
    return { amount, once, twice: second.apply(once), alone: second.apply(amount) };
  });
  if (trials.some(({ once, twice }) => Number.isNaN(once + twice)))
    return first.source === second.source ? 'alike' : undefined;
  if (trials.every(({ once, twice }) => once === twice)) return undefined;
  if (trials.every(({ once, alone }) => once === alone)) return 'same';
  return trials.some(({ amount, once }) => amount !== once) ? 'other' : undefined;
}

/** That of `z.preprocess` is left out, because it is meant to take its own result too. */
function conversionsIn(schema: unknown, path: readonly string[], around: readonly unknown[]): Conversion[] {
  if (!isSchema(schema) || !transforms(schema) || around.includes(schema)) return [];
  const part = (name: string): unknown => field(defOf(schema), name);
  const inside = (inner: unknown, ...keys: string[]): Conversion[] =>
    conversionsIn(inner, [...path, ...keys], [...around, schema]);
  switch (kindOf(schema)) {
    case 'object':
      return Object.entries(part('shape') ?? {}).flatMap(([key, inner]) => inside(inner, key));
    case 'lazy':
      return inside(field(field(schema, '_zod'), 'innerType'));
    case 'pipe': {
      const convert = part('transform') ?? field(defOf(part('out')), 'transform');
      return [...inside(part('in')), ...ownConversions(convert, part('in'), path), ...inside(part('out'))];
    }
    default:
      return INNER.flatMap(part).flatMap((inner) => inside(inner));
  }
}

/** A function of a whole object counts for the fields that it names, or else for all. */
function ownConversions(convert: unknown, taken: unknown, path: readonly string[]): Conversion[] {
  if (typeof convert !== 'function') return [];
  const source = String(convert);
  const call = (value: unknown): unknown => {
    const result: unknown = convert(value);
    // Nothing waits for it, and its failure must not end the process.
    if (result instanceof Promise) result.catch(() => {});
    return result;
  };
  const keys = listedFields(taken, 'out') ?? [];
  if (keys.length === 0) return [{ path, source, apply: onNumbers(taken, call) }];
  const named = keys.filter((key) => source.includes(key));
  const filled = (amount: number): object => Object.fromEntries(keys.map((key) => [key, amount]));
  return (named.length > 0 ? named : keys).map((key) => ({
    path: [...path, key],
    source,
    apply: onNumbers(fieldSchemas(taken, 'out', key)[0], (amount) => field(call(filled(amount)), key)),
  }));
}

function onNumbers(taken: unknown, convert: (amount: number) => unknown): Conversion['apply'] {
  return (amount) => {
    if (!kindsOf(taken, 'out').includes('number') || Number.isNaN(amount)) return NaN;
    try {
      const result = convert(amount);
      return typeof result === 'number' ? result : NaN;
    } catch {
      return NaN;
    }
  };
}
