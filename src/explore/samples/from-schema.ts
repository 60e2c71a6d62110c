import type { core } from 'zod';
import { type Data, isList, isRecord, own } from '../../core/data.ts';
import type { Schema } from '../../core/schema.ts';
import { accepts } from './accepts.ts';
import type { Clues } from './clues.ts';
import { combinations, distinct } from './combine.ts';
import { guesses } from './guesses.ts';
import { checksOf, numbers, strings } from './primitives.ts';

/** `guessed` means that part of the schema says nothing about its values. */
export type Samples = { readonly values: readonly Data[]; readonly guessed: boolean };

/** The position in the schema being sampled. `seed` is what the user's own sample has there. */
type Cursor = {
  readonly field: string;
  readonly seed: Data;
  /** The enclosing schemas, to bound recursion. */
  readonly within: readonly core.$ZodType[];
  readonly clues: Clues;
  readonly onGuess: () => void;
};

const LONGEST_FULL_ARRAY = 200;
const DAY = 86_400_000;
const SOME_DAY = Date.UTC(2030, 0, 1);

/**
 * Values that pass `schema`, as they are before it parses them: the user's own first, then a typical
 * one, then boundary values. `field` is what guards call the value as a whole.
 */
export function samplesOf(
  schema: Schema | undefined,
  given: readonly Data[],
  field: string,
  clues: Clues,
): Samples {
  if (!schema) return { values: given.length > 0 ? given : guesses(field, clues), guessed: !given.length };
  let guessed = false;
  const at = { field, seed: given[0], within: [], clues, onGuess: () => void (guessed = true) };
  return { values: distinct([...given, ...valid(schema, at)]), guessed: guessed && given.length === 0 };
}

function valid(schema: core.$ZodType, at: Cursor): Data[] {
  if (at.within.filter((outer) => outer === schema).length > 1 || at.within.length > 24) return [];
  const found = candidates(schema, { ...at, within: [...at.within, schema] });
  return distinct(at.seed === undefined ? found : [at.seed, ...found]).filter((value) =>
    accepts(schema, value),
  );
}

function candidates(schema: core.$ZodType, at: Cursor): Data[] {
  // Zod types a schema's parts by their base type, which hides the union that `type` tells apart.
  const { def } = (schema as core.$ZodTypes)._zod;
  const literals = at.clues.about(at.field);
  switch (def.type) {
    case 'string':
      return strings(at.field, checksOf(schema), literals);
    case 'template_literal': {
      const format = { check: 'string_format', format: 'regex', pattern: schema._zod.pattern } as const;
      return strings(at.field, { formats: [format] }, literals);
    }
    case 'number':
      return numbers(checksOf(schema), literals, at.clues.extraSamples);
    case 'boolean':
      return [true, false];
    case 'date': {
      const { min, max } = checksOf(schema);
      const named = literals?.strings.map(Date.parse).flatMap((time) => [time - DAY, time, time + DAY]) ?? [];
      const times = [SOME_DAY, min, max, ...(literals ? [0, SOME_DAY * 2] : []), ...named];
      return times.flatMap((time) => (time === undefined || Number.isNaN(time) ? [] : new Date(time)));
    }
    case 'enum':
    case 'literal':
    case 'null':
    case 'undefined':
      return [...(schema._zod.values ?? [])].filter(
        (value) => typeof value !== 'bigint' && typeof value !== 'symbol',
      );
    case 'void':
      return [undefined];
    case 'optional':
    case 'default':
    case 'prefault':
      return valid(def.innerType, at).toSpliced(1, 0, undefined);
    case 'nullable':
      return valid(def.innerType, at).toSpliced(1, 0, null);
    case 'nonoptional':
    case 'readonly':
    case 'catch':
    case 'success':
      return valid(def.innerType, at);
    case 'lazy':
      return valid(def.getter(), at);
    case 'pipe':
      return [
        ...(def.in._zod.def.type === 'transform' ? [] : valid(def.in, at)),
        ...(def.out._zod.def.type === 'transform' ? [] : valid(def.out, at)),
      ];
    case 'union':
      return interleave(def.options.map((option) => valid(option, at)));
    case 'intersection':
      return both(valid(def.left, at), valid(def.right, at));
    case 'object':
      return objects(schema, def.shape, at);
    case 'record':
      return records(def, at);
    case 'tuple': {
      const parts = def.items.map((item, index) =>
        valid(item, { ...at, seed: isList(at.seed) ? at.seed[index] : undefined }),
      );
      return combinations(parts, () => true, 64);
    }
    case 'array':
      return arrays(schema, def.element, at);
    case 'any':
    case 'unknown':
    case 'custom':
      at.onGuess();
      return guesses(at.field, at.clues);
    default:
      return [];
  }
}

/** Every arm's first value comes before any arm's second. */
function interleave(arms: readonly Data[][]): Data[] {
  const longest = Math.max(0, ...arms.map((arm) => arm.length));
  return Array.from({ length: longest }, (_, index) =>
    arms.flatMap((arm) => arm.slice(index, index + 1)),
  ).flat();
}

function both(left: readonly Data[], right: readonly Data[]): Data[] {
  const joined = (a: Data, b: Data): Data => (isRecord(a) && isRecord(b) ? { ...b, ...a } : a);
  return [...left.map((value) => joined(value, right[0])), ...right.map((value) => joined(value, left[0]))];
}

function objects(schema: core.$ZodType, shape: core.$ZodShape, at: Cursor): Data[] {
  const { seed, clues } = at;
  const fields = Object.entries(shape).map(([field, part]) => ({
    field,
    values: valid(part, { ...at, field, seed: isRecord(seed) ? own(seed, field) : undefined }),
  }));
  // A refinement may tie any fields together, so only their product is sure to hold a value that passes.
  const refined = (schema._zod.def.checks?.length ?? 0) > 0;
  const matters = (index: number): boolean =>
    refined || clues.about(fields[index]?.field ?? '') !== undefined;
  const columns = fields.map(({ values }) => values);
  const rows = combinations(columns, matters, clues.extraSamples ? 200 : 100);
  return rows.map((row) =>
    Object.fromEntries(
      fields.flatMap(({ field }, index) => (row[index] === undefined ? [] : [[field, row[index]]])),
    ),
  );
}

function records(def: core.$ZodRecordDef, at: Cursor): Data[] {
  const inner = { ...at, seed: undefined };
  const keys = valid(def.keyType, inner).filter((key) => typeof key === 'string' || typeof key === 'number');
  const values = valid(def.valueType, inner);
  const filled = (some: readonly (string | number)[]): Data[] =>
    values.map((value) => Object.fromEntries(some.map((key) => [key, value])));
  // Where the keys are an enum, all of them are needed.
  return [...filled(keys.slice(0, 1)), ...filled(keys)].toSpliced(1, 0, {});
}

function arrays(schema: core.$ZodType, element: core.$ZodType, at: Cursor): Data[] {
  const { min = 0, max } = checksOf(schema);
  const items = valid(element, { ...at, seed: isList(at.seed) ? at.seed[0] : undefined });
  if (items.length === 0) return [[]];
  const least = Math.max(min, 1);
  const same = (length: number, item = items[0]): Data[] => Array.from({ length }, () => item);
  const mixed = (length: number): Data[] => Array.from({ length }, (_, index) => items[index % items.length]);
  const compared = (at.clues.about(at.field)?.numbers ?? []).flatMap((n) => [n - 1, n, n + 1]);
  const lengths = [least + 1, ...compared, max ?? 0].filter(
    (n) => Number.isInteger(n) && n > 0 && n <= LONGEST_FULL_ARRAY,
  );
  return [
    same(least),
    same(min),
    ...[...lengths, ...at.clues.lengths].map((length) => same(length)),
    ...items.slice(1).map((item) => Array.from({ length: least }, () => item)),
    mixed(least),
    mixed(Math.min(Math.max(least, 3), max ?? Infinity)),
  ];
}
