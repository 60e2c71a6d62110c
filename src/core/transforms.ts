import { type core, z, type ZodObject } from 'zod';
import { field, isRecord } from './data.ts';
import { memoize } from './memoize.ts';
import { isSchema, type Schema } from './schema.ts';

/** The schema inside any `optional`, `default` and the like. */
function unwrapped(schema: Schema | undefined): Schema | undefined {
  const inner = field(schema?._zod.def, 'innerType');
  return isSchema(inner) ? unwrapped(inner) : schema;
}

function objectIn(schema: Schema | undefined): ZodObject | undefined {
  const inner = unwrapped(schema);
  // Zod tells its kinds of schema apart by `type`.
  return inner?._zod.def.type === 'object' ? (inner as ZodObject) : undefined;
}

/** The schema of a list's elements, through nested lists. */
export function elementSchema(schema: Schema | undefined): Schema | undefined {
  const element = field(unwrapped(schema)?._zod.def, 'element');
  return isSchema(element) ? elementSchema(element) : schema;
}

/** What a transform's result must pass, if a `pipe` or a codec says so. */
export function outputSide(schema: Schema): Schema | undefined {
  const out = field(unwrapped(schema)?._zod.def, 'out');
  return isSchema(out) && !transforms(out) ? out : undefined;
}

/** The schemas of an object schema's fields. */
export function shapeOf(schema: Schema | undefined): Readonly<Record<string, Schema>> | undefined {
  return objectIn(schema)?.shape;
}

/** As `shapeOf`, unless an `overwrite` or a `catch` of the whole may make one field out of another. */
export function independentFields(schema: Schema | undefined): ReturnType<typeof shapeOf> {
  const def = schema?._zod.def;
  if (def?.type === 'catch' || def?.checks?.some((check) => check._zod.def.check === 'overwrite'))
    return undefined;
  const inner = field(def, 'innerType');
  return isSchema(inner) ? independentFields(inner) : shapeOf(schema);
}

/** An object schema that takes these fields as they are, because they are parsed already. Its refinements stay. */
export function withParsedFields(schema: Schema, fields: readonly string[]): Schema {
  const object = fields.length > 0 ? objectIn(schema) : undefined;
  const parsed = Object.fromEntries(fields.map((name) => [name, z.unknown().optional()]));
  return object ? object.safeExtend(parsed) : schema;
}

const known = new WeakMap<core.$ZodType, ReadonlySet<core.$ZodType>>();

/** Whether a schema may give another value than it takes, so that its result cannot be parsed again. */
export function transforms(schema: core.$ZodType): boolean {
  return transformsIn(schema).size > 0;
}

/** The pipes and transforms in a schema, at any depth. */
export function transformsIn(schema: core.$ZodType): ReadonlySet<core.$ZodType> {
  const isTransform = ({ _zod: { def } }: core.$ZodType): boolean =>
    def.type === 'pipe' || def.type === 'transform';
  return memoize(known, schema, () => new Set([...schemasIn(schema)].filter(isTransform)));
}

/** Zod's own overwrites that change nothing the second time. Only their source tells them from a user's. */
const TIDYING = new Set(
  [z.trim(), z.toLowerCase(), z.toUpperCase()].map(({ _zod }) => String(field(_zod.def, 'tx'))),
);

/** Whether this schema itself, apart from those in it, may change its own result if it is given that again. */
export function converts({ _zod: { def } }: core.$ZodType): boolean {
  const overwrites = (def.checks ?? []).filter((check) => check._zod.def.check === 'overwrite');
  return (
    ['pipe', 'transform', 'success'].includes(def.type) ||
    overwrites.some((check) => !TIDYING.has(String(field(check._zod.def, 'tx'))))
  );
}

const altering = new WeakMap<core.$ZodType, boolean>();

/** Whether a schema may change a value or add one, at any depth. Dropping a field does not count. */
export function alters(schema: core.$ZodType): boolean {
  // `z.url()` trims. A `check` or a `superRefine`, which unlike a `refine` has no `fn`, is handed the value to change.
  const isAlteringCheck = (def: unknown): boolean =>
    field(def, 'format') === 'url' ||
    field(def, 'check') === 'overwrite' ||
    (field(def, 'check') === 'custom' && !field(def, 'fn'));
  const isAltering = ({ _zod: { def } }: core.$ZodType): boolean =>
    ['pipe', 'transform', 'catch', 'default', 'prefault', 'success'].includes(def.type) ||
    field(def, 'coerce') === true ||
    [def, ...(def.checks ?? []).map((check) => check._zod.def)].some(isAlteringCheck);
  return memoize(altering, schema, () => [...schemasIn(schema)].some(isAltering));
}

// A function that calls itself through `z.lazy` makes new schemas without end. The nearest are enough.
const MAX_SCHEMAS = 10_000;
const MAX_DEPTH = 64;

/** A schema, and those in it. */
export function schemasIn(schema: core.$ZodType): Iterable<core.$ZodType> {
  const depths = new Map([[schema, 0]]);
  for (const [outer, depth] of depths) {
    if (depth === MAX_DEPTH || depths.size > MAX_SCHEMAS) break;
    for (const part of partsOf(outer)) if (isSchema(part) && !depths.has(part)) depths.set(part, depth + 1);
  }
  return depths.keys();
}

/** Whether a schema has one of Zod 3 in it. Zod 4 lets that be built, and throws only when it parses. */
export function holdsZod3(schema: core.$ZodType): boolean {
  const isZod3 = (part: unknown): boolean => '_def' in Object(part) && !('_zod' in Object(part));
  return [...schemasIn(schema)].some((each) => partsOf(each).some(isZod3));
}

function partsOf({ _zod }: core.$ZodType): unknown[] {
  // A lazy schema keeps its content beside its definition.
  const parts: unknown[] = [...Object.values(_zod.def), Reflect.get(_zod, 'innerType')];
  return parts.flatMap((each): unknown => (!isSchema(each) && isRecord(each) ? Object.values(each) : each));
}
