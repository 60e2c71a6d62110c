import { type Data, type DataRecord, isList, isRecord, own } from '../../core/data.ts';
import type { JsonSchema } from '../../core/schema.ts';

/* Reading a value that a model wrote. A slip with only one meaning is put right, which saves a repair. */

export type Decode = (value: unknown) => unknown;

/** The schema that a `$ref` names. */
export type Resolve = (ref: string) => JsonSchema;

type Field = { readonly decode: Decode; readonly optional: boolean; readonly takesNull: () => boolean };

/** Letter case is not guaranteed, even where the schema is enforced. */
export function inOwnCase(options: readonly Data[], value: unknown): unknown {
  if (typeof value !== 'string' || options.includes(value)) return value;
  const lower = value.toLowerCase();
  const alike = options.filter((each) => typeof each === 'string' && each.toLowerCase() === lower);
  return alike.length === 1 ? alike[0] : value;
}

/** Zod would drop an unknown key, and with it a value that was only misplaced or misspelt: a search would lose its filter. */
export function refuseStrayKey(value: DataRecord, fields: readonly string[]): void {
  const stray = Object.keys(value).find((key) => !fields.includes(key));
  if (stray === undefined) return;
  const named = JSON.stringify(stray.slice(0, 100));
  throw new TypeError(`${named} is not a field. The fields there are: ${fields.join(', ')}`);
}

/** Throws at an unknown key while an optional field has no value. */
export function decodeFields(
  fields: ReadonlyMap<string, Field>,
  value: DataRecord,
  closed: boolean,
): unknown {
  if (closed && [...fields].some(([key, { optional }]) => optional && (own(value, key) ?? null) === null))
    refuseStrayKey(value, [...fields.keys()]);
  const entries = Object.entries(value).flatMap(([key, given]) => {
    const field = fields.get(key);
    if (given === null && field?.optional && !field.takesNull()) return [];
    return [[key, field ? field.decode(given) : given]];
  });
  return Object.fromEntries(entries);
}

/** Tells which option of a union a value was written for. With `slips`, it may have those that are dealt with above. */
export function fits(schema: JsonSchema, value: unknown, resolve: Resolve, slips = false): boolean {
  const inner = (part: Data, given: unknown): boolean => fits(node(part), given, resolve, slips);
  const options = schema.const === undefined ? schema.enum : [schema.const];
  if (typeof schema.$ref === 'string') return inner(resolve(schema.$ref), value);
  if (isList(options))
    return options.some((option) => option === (slips ? inOwnCase(options, value) : value));
  if (isList(schema.anyOf)) return schema.anyOf.some((option) => inner(option, value));
  if (schema.type === 'array') return isList(value) && value.every((item) => inner(schema.items, item));
  if (schema.type === 'object') {
    const required = list(schema.required);
    const fitsField = ([key, given]: [string, Data]): boolean => {
      const field = own(node(schema.properties), key);
      return field ? (slips && given === null && !required.includes(key)) || inner(field, given) : slips;
    };
    return (
      isRecord(value) &&
      required.every((key) => typeof key === 'string' && Object.hasOwn(value, key)) &&
      Object.entries(value).every(fitsField)
    );
  }
  if (schema.format === 'date-time') return typeof value === 'string' && /^\d{4}-\d\d-\d\d/.test(value);
  if (schema.type === 'integer') return Number.isInteger(value);
  return schema.type === undefined || schema.type === (value === null ? 'null' : typeof value);
}

export function node(value: unknown): DataRecord {
  return isRecord(value) ? value : {};
}

export function list(value: Data): readonly Data[] {
  return isList(value) ? value : [];
}
