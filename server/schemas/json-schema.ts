import { toJSONSchema } from 'zod';
import type { JsonSchema, Schema } from '../../src/core/schema.ts';

/** A user's schema as JSON Schema: what it takes (`input`) or gives (`output`). A Date is ISO 8601 text. */
export function jsonSchemaOf(schema: Schema | undefined, io: 'input' | 'output'): JsonSchema | null {
  if (!schema) return null;
  try {
    const { $schema: _dialect, ...converted } = toJSONSchema(schema, {
      io,
      unrepresentable: 'any',
      override({ zodSchema, jsonSchema }) {
        if (zodSchema._zod.def.type === 'date')
          Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
      },
    });
    // Zod's type for the same thing.
    return converted as JsonSchema;
  } catch {
    // One odd schema, such as two parts with the same id, must not take down the list of all workflows.
    return { description: 'This schema cannot be written as JSON Schema. The server still checks it.' };
  }
}
