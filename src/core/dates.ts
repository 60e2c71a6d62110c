import { type core, safeParse, z } from 'zod';
import { isRecord, own } from './data.ts';
import { firstIssues, hasManyMembers } from './issues.ts';
import { memoize } from './memoize.ts';
import { schemasIn } from './transforms.ts';

const IsoTime = z.union([
  z.iso.datetime({ offset: true }),
  z.iso.datetime({ offset: true, precision: -1 }),
  z.iso.date(),
]);

export function parseIsoTime(text: string): Date | undefined {
  return IsoTime.safeParse(text.trim()).success ? new Date(text.trim()) : undefined;
}

/**
 * JSON has no Dates, so this turns ISO 8601 text into one wherever `schema` expects a Date.
 * All else is left for the schema to judge. Without a change, the same value comes back.
 */
export function withDates(schema: core.$ZodType | undefined, value: unknown): unknown {
  if (!schema || value === null || (typeof value !== 'string' && typeof value !== 'object')) return value;
  // Zod's own way to tell its kinds of schema apart.
  const { def } = (schema as core.$ZodTypes)._zod;
  switch (def.type) {
    case 'date':
      return (typeof value === 'string' && parseIsoTime(value)) || value;
    case 'object':
      return inFields(value, (key) => own(def.shape, key) ?? def.catchall);
    case 'record':
      return inFields(value, () => def.valueType);
    case 'array':
      // A request may hold millions of elements.
      return holdsDate(def.element) ? inItems(value, () => def.element) : value;
    case 'tuple':
      return inItems(value, (index) => def.items[index] ?? def.rest ?? undefined);
    case 'union':
      return inUnion(def.options, value);
    case 'intersection':
      return withDates(def.right, withDates(def.left, value));
    case 'pipe':
      return withDates(def.in, value);
    case 'lazy':
      return withDates(def.getter(), value);
    default:
      return 'innerType' in def ? withDates(def.innerType, value) : value;
  }
}

const dated = new WeakMap<core.$ZodType, boolean>();

function holdsDate(schema: core.$ZodType): boolean {
  return memoize(dated, schema, () => [...schemasIn(schema)].some(({ _zod }) => _zod.def.type === 'date'));
}

function inFields(value: unknown, schemaOf: (key: string) => core.$ZodType | undefined): unknown {
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).map(([key, field]) => [key, withDates(schemaOf(key), field)] as const);
  return fields.every(([key, field]) => field === value[key]) ? value : Object.fromEntries(fields);
}

function inItems(value: unknown, schemaOf: (index: number) => core.$ZodType | undefined): unknown {
  if (!Array.isArray(value)) return value;
  const items = value.map((item, index) => withDates(schemaOf(index), item));
  return items.every((item, index) => item === value[index]) ? value : items;
}

/** The first option that takes the value decides, as it does in Zod. */
function inUnion(options: readonly core.$ZodType[], value: unknown): unknown {
  const readings = options.map((option) => ({ option, reading: withDates(option, value) }));
  if (readings.every(({ reading }) => reading === value)) return value;
  return readings.find(({ option, reading }) => takes(option, reading))?.reading ?? value;
}

function takes(schema: core.$ZodType, value: unknown): boolean {
  try {
    return !(hasManyMembers(value) && firstIssues(schema, value)) && safeParse(schema, value).success;
  } catch {
    // A transform threw. The engine parses the value again, and reports that.
    return false;
  }
}
