import fc from 'fast-check';
import { z } from 'zod';

const POOL = 60;
const FORMATS = {
  date: '2026-03-06',
  'date-time': '2026-03-06T07:00:00Z',
  uri: 'https://example.com/a',
  email: 'a@example.com',
};

const pools = new WeakMap();

/** Random values that pass a schema, made with fast-check and none of the explorer's samples. */
export function validValues(schema) {
  if (!pools.has(schema)) {
    const json = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
    const tried = fc.sample(arbitrary(json), { seed: 1, numRuns: POOL * 5 });
    const passed = tried
      .map((value) => structuredClone(value))
      .filter((value) => schema.safeParse(value).success);
    if (passed.length === 0) throw new Error(`No random value passes ${JSON.stringify(json)}`);
    pools.set(schema, passed.slice(0, POOL));
  }
  return pools.get(schema);
}

function arbitrary(json) {
  if ('const' in json) return fc.constant(json.const);
  if (json.enum) return fc.constantFrom(...json.enum);
  const arms =
    json.anyOf ?? json.oneOf ?? (Array.isArray(json.type) && json.type.map((type) => ({ ...json, type })));
  if (arms) return fc.oneof(...arms.map(arbitrary));
  switch (json.type) {
    case 'object': {
      const fields = Object.entries(json.properties ?? {}).map(([name, field]) => [name, arbitrary(field)]);
      return fc.record(Object.fromEntries(fields), { requiredKeys: json.required ?? [] });
    }
    case 'array': {
      const minLength = json.minItems ?? 0;
      return fc.array(arbitrary(json.items), {
        minLength,
        maxLength: Math.min(json.maxItems ?? 2, minLength + 2),
      });
    }
    case 'string':
      if (FORMATS[json.format]) return fc.constant(FORMATS[json.format]);
      if (json.pattern) return fc.stringMatching(new RegExp(json.pattern));
      return fc.string({ minLength: json.minLength ?? 0 });
    case 'integer':
    case 'number':
      return fc.integer({ min: Math.max(json.minimum ?? 0, -1000), max: Math.min(json.maximum ?? 400, 400) });
    case 'boolean':
      return fc.boolean();
    default:
      return fc.constant(json.type === 'null' ? null : undefined);
  }
}
