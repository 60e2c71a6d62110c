import { isRecord } from '../../src/core/data.ts';
import type { JsonSchema } from '../../src/core/schema.ts';

export const SCHEMAS = '#/components/schemas/';

/** Keywords whose values are users' data, in which a `$ref` is only a field. */
const DATA = new Set(['const', 'default', 'enum', 'example', 'examples']);
const COMBINERS = ['allOf', 'anyOf', 'oneOf'];

/** OpenAPI allows only ASCII here. Dots are escaped too, since they join the parts of a name. */
export function componentName(name: string): string {
  return name.replace(/[^\w-]/gu, (char) => `.u${char.codePointAt(0)?.toString(16)}.`);
}

/** A schema with an id is only a reference to one of its own `$defs`. This puts that one's keywords at the root. */
export function unwrapped(schema: JsonSchema | null): JsonSchema | null {
  if (!schema) return null;
  const { $ref, ...rest } = schema;
  const target = definitionsOf(schema).find(({ refs }) => refs.includes($ref));
  return target ? unwrapped({ ...Object(target.schema), ...rest }) : schema;
}

/**
 * A schema as the component `id`, and each of its `$defs` as `id.<name>`, since client generators follow references
 * only to components. Two workflows may mean different things by one name, and so may an input and an output.
 */
export function toComponents(id: string, schema: JsonSchema): Record<string, unknown> {
  const { $defs: _, ...root } = schema;
  const parts = [
    { id, refs: ['#'], schema: root },
    ...definitionsOf(schema).map((each) => ({ ...each, id: `${id}.${componentName(each.name)}` })),
  ];
  const byRef = new Map(parts.flatMap((part) => part.refs.map((ref) => [ref, part] as const)));

  /** Whether `node` comes to the component `goal` through lists and alternatives alone. */
  function leadsTo(goal: string, node: unknown, seen = new Set<unknown>()): boolean {
    if (!isRecord(node) || seen.has(node)) return false;
    seen.add(node);
    const target = byRef.get(node.$ref);
    const next = [target?.schema, ...['items', 'prefixItems', ...COMBINERS].flatMap((key) => node[key])];
    return target?.id === goal || next.some((each) => leadsTo(goal, each, seen));
  }

  /** `owner` is the component that is being written, until the way goes into an object. */
  function rewrite(node: unknown, owner: string | undefined): unknown {
    if (Array.isArray(node)) return node.map((each) => rewrite(each, owner));
    if (!isRecord(node)) return node;
    // Generated TypeScript cannot say that a type is a list of itself, as z.json() is, so such items are left open.
    if (owner && byRef.has(node.$ref) && leadsTo(owner, node)) return {};
    return mapValues(node, (value, key) => {
      const target = key === '$ref' && byRef.get(value);
      if (target) return SCHEMAS + target.id;
      if (DATA.has(key)) return value;
      if (key === 'properties') return mapValues(Object(value), (field) => rewrite(field, undefined));
      return rewrite(value, key === 'additionalProperties' ? undefined : owner);
    });
  }

  return Object.fromEntries(parts.map((part) => [part.id, rewrite(part.schema, part.id)]));
}

function definitionsOf({ $defs }: JsonSchema): { name: string; refs: unknown[]; schema: unknown }[] {
  return Object.entries(Object($defs)).map(([name, schema]) => {
    // Only later versions of Zod escape a name as JSON Pointer asks.
    const pointer = name.replaceAll('~', '~0').replaceAll('/', '~1');
    return {
      name,
      schema,
      refs: [name, pointer, encodeURIComponent(pointer)].map((each) => `#/$defs/${each}`),
    };
  });
}

function mapValues(record: object, change: (value: unknown, key: string) => unknown): object {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}
