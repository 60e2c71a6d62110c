import { z } from 'zod';
import { type Data, equal } from './data.ts';
import { memoize } from './memoize.ts';
import { parse, type Parsed, type Schema } from './schema.ts';
import { converts, schemasIn, shapeOf, withParsedFields } from './transforms.ts';

const reparsers = new WeakMap<Schema, Schema>();

/** A value that was parsed earlier, under today's schema, which may add a default or refuse it. Nothing is converted a second time. */
export function reparse(schema: Schema | undefined, value: Data): Parsed {
  const checker = schema && memoize(reparsers, schema, () => withoutConversions(schema));
  const once = parse(checker, value);
  if (!once.ok || equal(once.value, value)) return once.ok ? { ok: true, value } : once;
  const twice = parse(checker, once.value);
  return twice.ok && equal(twice.value, once.value) ? once : { ok: true, value };
}

function withoutConversions(schema: Schema): Schema {
  if (!holdsConversion(schema)) return schema;
  const converted = Object.entries(shapeOf(schema) ?? {}).flatMap(([name, each]) =>
    holdsConversion(each) ? name : [],
  );
  const rest = withParsedFields(schema, converted);
  return holdsConversion(rest) ? z.unknown() : rest;
}

function holdsConversion(schema: Schema): boolean {
  return [...schemasIn(schema)].some(converts);
}
