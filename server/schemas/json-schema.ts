import { type core, toJSONSchema } from 'zod';
import { equal, field } from '../../src/core/data.ts';
import { isSchema, type JsonSchema, parse, type Schema } from '../../src/core/schema.ts';
import { converts, schemasIn, transforms } from '../../src/core/transforms.ts';

type Annotate = (schema: core.$ZodTypes, json: core.JSONSchema.BaseSchema) => void;

/** A user's schema as JSON Schema: what it takes (`input`) or gives (`output`). A Date is ISO 8601 text. */
export function jsonSchemaOf(schema: Schema | undefined, io: 'input' | 'output'): JsonSchema | null {
  return schema ? (convert(schema, io) ?? UNWRITABLE) : null;
}

/** What a schema takes, for a form. `x-fallback` is on a part that gets a value which `default` does not state. */
export function formSchemaOf(schema: Schema | undefined): JsonSchema | null {
  return schema ? (convert(schema, 'input', markFallback) ?? UNWRITABLE) : null;
}

/** What a person may give as a step's output. `x-converts` is on a part whose logged value must not be given again. */
export function givenOutputOf(schema: Schema | undefined): JsonSchema | null {
  if (!schema) return null;
  const annotate: Annotate = (part, json) => {
    markFallback(part, json);
    if (convertsAsWhole(part)) json['x-converts'] = true;
  };
  return convert(schema, 'input', annotate) ?? { ...UNWRITABLE, 'x-converts': true };
}

const UNWRITABLE = {
  description: 'This schema cannot be written as JSON Schema. The server still checks it.',
};

function convert(schema: Schema, io: 'input' | 'output', annotate?: Annotate): JsonSchema | undefined {
  try {
    const { $schema: _dialect, ...converted } = toJSONSchema(schema, {
      io,
      unrepresentable: 'any',
      override({ zodSchema, jsonSchema }) {
        if (zodSchema._zod.def.type === 'date')
          Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
        annotate?.(zodSchema, jsonSchema);
      },
    });
    // Zod's type for the same thing.
    return converted as JsonSchema;
  } catch {
    // One odd schema, such as two parts with the same id, must not take down the list of all workflows.
    return undefined;
  }
}

/** Zod leaves out a default that comes after a transform, because it is not in the terms of the input. */
function markFallback(schema: core.$ZodTypes, json: core.JSONSchema.BaseSchema): void {
  // A wrapper starts out with the keywords of what it wraps.
  delete json['x-fallback'];
  if (json.default !== undefined || !isSchema(schema) || !schema._zod.optin || !transforms(schema)) return;
  const [first, second] = [parse(schema, undefined), parse(schema, undefined)];
  if (!first.ok || !second.ok || first.value === undefined) return;
  // A random value or the present time will be another when the form is sent.
  const isFixed = equal(first.value, second.value) && !(first.value instanceof Date);
  json['x-fallback'] = isFixed ? { value: first.value } : {};
}

/** The fields of a closed object and the items of a list answer for themselves. Those of a union or a record cannot. */
function convertsAsWhole(schema: core.$ZodTypes): boolean {
  const { def } = schema._zod;
  const isClosed = def.type === 'object' && (!def.catchall || def.catchall._zod.def.type === 'never');
  const hasParts = isClosed || def.type === 'array' || field(def, 'innerType') !== undefined;
  return hasParts ? converts(schema) : [...schemasIn(schema)].some(converts);
}
