import { type Data, type DataRecord, equal, own } from '../../core/data.ts';
import { list, node } from '../model/decode.ts';
import type { ToolDescription } from './tool.ts';

/**
 * Providers refuse a union at the root of a tool's schema, and with it every call of the agent. So the fields of all
 * its options are offered together, and the rule moves to the description. The server still checks the arguments.
 */
export function withPlainRoot({ description, schema }: ToolDescription): ToolDescription {
  const { anyOf, oneOf, allOf, ...root } = schema;
  if (!anyOf && !oneOf && !allOf) return { description, schema };
  const forms = new Map<string, Data[]>();
  for (const part of partsOf(schema, schema, new Set())) {
    for (const [name, field] of Object.entries(node(part.properties))) {
      const known = forms.get(name) ?? [];
      if (!known.some((each) => equal(each, field))) forms.set(name, [...known, field]);
    }
  }
  const properties = [...forms].map(([name, all]) => [name, all.length > 1 ? { anyOf: all } : all[0]]);
  return {
    description: `${description}\nIts arguments must also fit: ${JSON.stringify({ anyOf, oneOf, allOf })}`,
    schema: { ...root, type: 'object', properties: Object.fromEntries(properties) },
  };
}

function partsOf(part: DataRecord, root: DataRecord, seen: Set<DataRecord>): DataRecord[] {
  if (seen.has(part)) return [];
  seen.add(part);
  const path = typeof part.$ref === 'string' ? part.$ref.split('/').slice(1) : [];
  const referred = path.reduce((holder, key) => node(own(holder, key)), root);
  const inner = [referred, ...[part.anyOf, part.oneOf, part.allOf].flatMap(list).map(node)];
  return [part, ...inner.flatMap((each) => partsOf(each, root, seen))];
}
