import { type Data, isList, isRecord, own } from '../../../src/core/data.ts';
import type { JsonSchema } from '../../../src/core/schema.ts';
import { revealed, words } from '../ui/format.ts';

export type Field = { readonly name: string; readonly shape: Shape; readonly required: boolean };

type Kind =
  | { readonly kind: 'line' | 'text' | 'file' | 'number' | 'date' | 'time' | 'json' }
  | { readonly kind: 'choice'; readonly options: readonly Data[] }
  | { readonly kind: 'object'; readonly fields: readonly Field[] }
  | { readonly kind: 'list'; readonly item: Shape };

/** What a JSON Schema asks for, in the terms of a form. What no control fits is `json`. */
export type Shape = Kind & { readonly schema: JsonSchema; readonly nullable: boolean };

/** Text that may be longer than this gets a box of several lines. */
const LONGEST_LINE = 300;
const PROSE =
  /text|body|content|document|message|summary|description|note|comment|prompt|reason|task|topic|question|patch/i;

export function shapeOf(root: JsonSchema | null): Shape {
  const read = (given: Data, name: string, refs: readonly string[]): Shape => {
    const schema = isRecord(given) ? given : {};
    const { $ref, anyOf, ...rest } = schema;
    if (typeof $ref === 'string') {
      // A schema that contains itself would make a form without end.
      const target = refs.includes($ref) ? {} : pointedAt(root, $ref);
      return read({ ...target, ...rest, ...(anyOf && { anyOf }) }, name, [...refs, $ref]);
    }
    const options: readonly Data[] = isList(anyOf)
      ? anyOf
      : isList(rest.type)
        ? rest.type.map((type) => ({ type }))
        : [];
    const others = options.filter(isRecord).filter(({ type }) => type !== 'null');
    const nullable = others.length < options.length;
    if (others.length === 1) return { ...read({ ...rest, ...others[0] }, name, refs), nullable };
    if (others.length > 1 && others.every((option) => 'const' in option)) {
      return { kind: 'choice', options: others.map((option) => option.const), schema, nullable };
    }
    return { ...kindOf(schema, name, (part, key) => read(part, key, refs)), schema, nullable };
  };
  return read(root, '', ['#']);
}

function pointedAt(root: JsonSchema | null, ref: string): JsonSchema {
  const keys = ref.split('/').slice(1);
  const found = keys.reduce<Data>((at, key) => (isRecord(at) ? own(at, key) : undefined), root);
  return isRecord(found) ? found : {};
}

function kindOf(schema: JsonSchema, name: string, read: (part: Data, name: string) => Shape): Kind {
  const { type, properties, required, items, format, maxLength } = schema;
  if (isList(schema.enum)) return { kind: 'choice', options: schema.enum };
  if ('const' in schema) return { kind: 'choice', options: [schema.const] };
  if (type === 'boolean') return { kind: 'choice', options: [true, false] };
  if (type === 'number' || type === 'integer') return { kind: 'number' };
  if (type === 'array' && isRecord(items) && !schema.prefixItems)
    return { kind: 'list', item: read(items, name) };
  if (type === 'object' && isRecord(properties)) {
    const fields = Object.entries(properties).map(([key, part]) => ({
      name: key,
      shape: read(part, key),
      required: isList(required) && required.includes(key),
    }));
    return { kind: 'object', fields };
  }
  if (type !== 'string') return { kind: 'json' };
  if (schema.contentEncoding === 'base64') return { kind: 'file' };
  if (format === 'date') return { kind: 'date' };
  if (format === 'date-time') return { kind: 'time' };
  const long = typeof maxLength === 'number' ? maxLength > LONGEST_LINE : PROSE.test(name);
  return { kind: long && format === undefined ? 'text' : 'line' };
}

export function descriptionOf(shape: Shape | undefined): string | undefined {
  const description = shape?.schema.description;
  return typeof description === 'string' ? description : undefined;
}

export function fieldOf(shape: Shape | undefined, name: string): Field | undefined {
  return shape?.kind === 'object' ? shape.fields.find((field) => field.name === name) : undefined;
}

/** What to call a field: its schema's title, or else its name in words. A key with no schema is data, and is kept. */
export function labelOf(name: string, shape: Shape | undefined): string {
  if (!shape) return revealed(name);
  const { title } = shape.schema;
  return typeof title === 'string' ? title : words(name);
}
