import { type core, toJSONSchema } from 'zod';
import { isRecord } from './data.ts';
import type { Schema } from './schema.ts';
import { Shape } from './shape.ts';

/** What a user's schema takes from someone who types its fields. */
export function shapeFor(schema: Schema | undefined): Shape {
  const root = schema && describe(schema);
  return Shape.of(isRecord(root) ? root : null);
}

function describe(schema: Schema): unknown {
  const override = ({
    zodSchema,
    jsonSchema,
  }: {
    zodSchema: core.$ZodTypes;
    jsonSchema: core.JSONSchema.BaseSchema;
  }): void => {
    const { def } = zodSchema._zod;
    if (def.type === 'date') jsonSchema.format = 'date';
    // z.preprocess may read fields that the schema behind it lacks.
    if (def.type === 'pipe' && def.in._zod.def.type === 'transform') jsonSchema.additionalProperties = {};
  };
  try {
    return toJSONSchema(schema, { io: 'input', unrepresentable: 'any', override });
  } catch {
    // It cannot be written, as when two parts have the same id. The engine still checks the value.
    return undefined;
  }
}
