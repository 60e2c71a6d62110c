import { z } from 'zod';

// What the schemas of replies are made of.

/** The schemas that the document names, under `components`. */
export const named = z.registry<{ id: string }>();

export function name<Schema extends z.ZodType>(id: string, schema: Schema): Schema {
  named.add(schema, { id });
  return schema;
}

export function page(id: string, item: z.ZodType, more: z.ZodRawShape = {}): z.ZodType {
  const next = z.string().nullable().describe('The cursor of the following page, or null on the last.');
  return name(id, z.object({ items: z.array(item), next, ...more }));
}

export const time = z.iso.datetime().meta({ pattern: undefined });
export const count = z.number().meta({ type: 'integer' });
export const strings = z.array(z.string());
export const data = z.unknown().optional();
export const jsonSchema = z.looseObject({}).nullable().describe('A JSON Schema, or null if there is none.');
export const place = { state: z.string(), item: z.array(count).optional() };
