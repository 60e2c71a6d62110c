import { toJSONSchema, type ZodType } from 'zod';
import { type Data, type DataRecord, isList, isRecord, own, toData } from '../../core/data.ts';
import { KeelsonError, messageOf } from '../../core/errors.ts';
import type { JsonSchema } from '../../core/schema.ts';
import { mustBeFilled } from '../handoff.ts';

/** A schema in the part of JSON Schema that the API takes, and the way back from a value that fits it. */
export type Wire = { readonly schema: JsonSchema; readonly decode: (value: unknown) => unknown };

type Walk = {
  readonly root: DataRecord;
  /** The definitions that are being read, to notice recursion. */
  readonly open: readonly string[];
  readonly path: string;
  readonly refuse: (path: string, problem: string) => never;
  /** The paths of the fields that the API's limits count. */
  readonly optionals: string[];
  readonly unions: string[];
};

const MOST = { optionals: 24, unions: 16 } as const;
const FORMATS = new Set('date-time time date duration email hostname uri ipv4 ipv6 uuid'.split(' '));
const BOUNDS = [
  'minimum',
  'maximum',
  'exclusiveMinimum',
  'exclusiveMaximum',
  'multipleOf',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
  'format',
  'pattern',
  'default',
];

/** The schema of a model's answer. `where` names the option in an error. */
export function answerWire(schema: ZodType, where: string): Wire {
  const walk = startWalk(schema, where);
  const wire = adaptRoot(walk);
  const fixes = { optionals: 'optional fields', unions: 'unions or nullable fields' } as const;
  for (const kind of ['optionals', 'unions'] as const) {
    const first = walk[kind][MOST[kind]];
    if (first === undefined) continue;
    walk.refuse(
      first,
      `is one too many: the API takes ${MOST[kind]} ${fixes[kind]}, and there are ${walk[kind].length}. Make some of them plain and required, or split the step.`,
    );
  }
  return wire;
}

/** The schema of a tool's arguments, which the API does not compile, and so does not count. */
export function toolWire(schema: ZodType, where: string): Wire {
  return adaptRoot(startWalk(schema, where));
}

function startWalk(schema: ZodType, where: string): Walk {
  const refuse = (path: string, problem: string): never => {
    throw new KeelsonError('invalid_workflow', `${where}${path} ${problem}`);
  };
  try {
    const json = toJSONSchema(schema, {
      // The model writes what the schema reads, so transforms and defaults run here, afterwards.
      io: 'input',
      unrepresentable: 'any',
      override({ zodSchema, jsonSchema }) {
        if (zodSchema._zod.def.type === 'date')
          Object.assign(jsonSchema, { type: 'string', format: 'date-time', isDate: true });
        if (mustBeFilled(zodSchema)) jsonSchema.mayBeUnknown = true;
      },
    });
    return {
      root: node(JSON.parse(JSON.stringify(json))),
      open: ['#'],
      path: '',
      refuse,
      optionals: [],
      unions: [],
    };
  } catch (error) {
    return refuse('', `cannot be written as JSON Schema: ${messageOf(error)}`);
  }
}

/** The API wants an object at the root, so anything else travels as `{ value }`. */
function adaptRoot(walk: Walk): Wire {
  const wire = adapt(walk.root, walk);
  const boxed = wire.schema.type !== 'object';
  const schema = node(toData(boxed ? closedObject({ value: wire.schema }) : wire.schema, 'the schema'));
  const unbox = (value: unknown): unknown =>
    boxed && isRecord(value) && Object.keys(value).join() === 'value' ? value.value : value;
  return { schema, decode: (value) => wire.decode(unbox(value)) };
}

function adapt(source: DataRecord, walk: Walk): Wire {
  const { $ref, mayBeUnknown, description, ...rest } = source;
  if (typeof $ref === 'string') {
    if (walk.open.includes($ref)) {
      walk.refuse(
        walk.path,
        'is recursive, which the API cannot express. Use a flat list whose items name their parent.',
      );
    }
    const name = decodeURIComponent($ref.slice('#/$defs/'.length))
      .replaceAll('~1', '/')
      .replaceAll('~0', '~');
    const target = node(own(node(walk.root.$defs), name));
    return adapt({ ...target, ...source, $ref: target.$ref }, { ...walk, open: [...walk.open, $ref] });
  }
  if (mayBeUnknown) {
    // Decoding is constrained: unless null is allowed, the model has no way not to make a value up.
    const told = [description, 'Give null if you found none. Never make one up.'].filter(
      (text) => typeof text === 'string',
    );
    return adapt({ anyOf: [rest, { type: 'null' }], description: told.join(' ') }, walk);
  }
  const { schema, decode } = adaptShape(rest, walk);
  const text = [description, describeBounds(rest, schema)]
    .filter((part) => typeof part === 'string')
    .join(' ')
    .trim();
  return { schema: text ? { ...schema, description: text } : schema, decode };
}

/** Bounds cannot be enforced by the API, so the model is told of them, and the Zod schema checks. */
function describeBounds(source: DataRecord, sent: JsonSchema): string {
  if (sent.anyOf && isList(source.type)) return '';
  const bounds = BOUNDS.filter((name) => {
    const bound = source[name];
    if (bound === undefined || name in sent || source.prefixItems) return false;
    if (name === 'pattern') return !sent.format;
    return typeof bound !== 'number' || Math.abs(bound) !== Number.MAX_SAFE_INTEGER;
  });
  return bounds.length
    ? `(${bounds.map((name) => `${name}: ${JSON.stringify(source[name])}`).join(', ')})`
    : '';
}

function adaptShape(source: DataRecord, walk: Walk): Wire {
  const { type, format } = source;
  const typed = typeof type === 'string' ? { type } : {};
  if (source.const !== undefined) return asIs({ ...typed, const: source.const });
  if (source.enum) return asIs({ ...typed, enum: source.enum });
  const options =
    source.anyOf ??
    source.oneOf ??
    (isList(type) ? type.map((each) => ({ ...source, type: each })) : undefined);
  if (isList(options)) return adaptUnion(options.map(node), walk);
  if (isList(source.allOf)) return adaptIntersection(source.allOf.map(node), walk);
  if (type === 'object') return adaptObject(source, walk);
  if (type === 'array') return source.prefixItems ? adaptTuple(source, walk) : adaptArray(source, walk);
  if (source.isDate) {
    return {
      schema: { type, format },
      decode: (value) => (typeof value === 'string' ? new Date(value) : value),
    };
  }
  if (type === 'string' && typeof format === 'string' && FORMATS.has(format)) return asIs({ type, format });
  if (typeof type === 'string') return asIs({ type });
  return walk.refuse(
    walk.path,
    'has no type that a model can write (such as z.any(), z.bigint() or z.map()). Give it a JSON type, or fill it in with `answer` and `finish`.',
  );
}

function adaptUnion(options: readonly DataRecord[], walk: Walk): Wire {
  walk.unions.push(walk.path);
  const wires = options.map((option) => adapt(option, walk));
  return {
    schema: { anyOf: wires.map(({ schema }) => schema) },
    decode: (value) => (wires.find(({ schema }) => fits(schema, value)) ?? asIs({})).decode(value),
  };
}

function adaptIntersection(parts: readonly DataRecord[], walk: Walk): Wire {
  if (!parts.every((part) => part.properties)) {
    walk.refuse(walk.path, 'is an intersection, which the API cannot express. Write it as one z.object().');
  }
  const properties = Object.fromEntries(parts.flatMap((part) => Object.entries(node(part.properties))));
  return adaptObject({ properties, required: parts.flatMap((part) => list(part.required)) }, walk);
}

function adaptObject(source: DataRecord, walk: Walk): Wire {
  const required = list(source.required);
  const values = source.additionalProperties ?? Object.values(node(source.patternProperties))[0];
  let fields = Object.entries(node(source.properties));
  if (fields.length === 0 && isRecord(values)) {
    if (required.length === 0)
      return adaptRecord(node(source.propertyNames ?? { type: 'string' }), values, walk);
    fields = required.filter((key) => typeof key === 'string').map((key) => [key, values]);
  }
  const wires = new Map<string, Wire>();
  for (const [key, field] of fields) {
    const path = `${walk.path}.${key}`;
    if (!required.includes(key)) walk.optionals.push(path);
    wires.set(key, adapt(node(field), { ...walk, path }));
  }
  return {
    schema: closedObject(Object.fromEntries([...wires].map(([key, { schema }]) => [key, schema])), required),
    decode: (value) =>
      isRecord(value)
        ? Object.fromEntries(
            Object.entries(value).map(([key, field]) => [key, (wires.get(key) ?? asIs({})).decode(field)]),
          )
        : value,
  };
}

/** An object with keys of the model's choosing travels as a list of `{ key, value }`. */
function adaptRecord(keys: DataRecord, values: DataRecord, walk: Walk): Wire {
  const inner = { ...walk, path: `${walk.path}.*` };
  const [key, field] = [adapt(keys, inner), adapt(values, inner)];
  return {
    schema: { type: 'array', items: closedObject({ key: key.schema, value: field.schema }) },
    decode: (value) =>
      isList(value) && value.every(isRecord) && value.every((entry) => typeof entry.key !== 'object')
        ? Object.fromEntries(value.map((entry) => [entry.key, field.decode(entry.value)]))
        : value,
  };
}

/** A tuple travels as an object with the keys "0", "1" and so on. */
function adaptTuple(source: DataRecord, walk: Walk): Wire {
  if (isRecord(source.items)) {
    walk.refuse(
      walk.path,
      'is a tuple with a rest, which the API cannot express. Use an object that holds an array.',
    );
  }
  const properties = Object.fromEntries(list(source.prefixItems).entries());
  const least = typeof source.minItems === 'number' ? source.minItems : undefined;
  const { schema, decode } = adaptObject(
    { properties, required: Object.keys(properties).slice(0, least) },
    walk,
  );
  return { schema, decode: (value) => (isRecord(value) ? Object.values(node(decode(value))) : value) };
}

function adaptArray(source: DataRecord, walk: Walk): Wire {
  const item = adapt(node(source.items), { ...walk, path: `${walk.path}[]` });
  return {
    schema: { type: 'array', items: item.schema },
    decode: (value) => (isList(value) ? value.map(item.decode) : value),
  };
}

/** Tells which option of a union a value was written for. */
function fits(schema: JsonSchema, value: unknown): boolean {
  if (schema.const !== undefined) return schema.const === value;
  if (isList(schema.enum)) return schema.enum.some((option) => option === value);
  if (isList(schema.anyOf)) return schema.anyOf.some((option) => fits(node(option), value));
  if (schema.type === 'array') return isList(value) && value.every((item) => fits(node(schema.items), item));
  if (schema.type === 'object') {
    return (
      isRecord(value) &&
      list(schema.required).every((key) => typeof key === 'string' && Object.hasOwn(value, key)) &&
      Object.entries(value).every(([key, field]) => fits(node(own(node(schema.properties), key)), field))
    );
  }
  if (schema.format === 'date-time') return typeof value === 'string' && /^\d{4}-\d\d-\d\d/.test(value);
  if (schema.type === 'integer') return Number.isInteger(value);
  return schema.type === (value === null ? 'null' : typeof value);
}

function closedObject(
  properties: DataRecord,
  required: readonly Data[] = Object.keys(properties),
): JsonSchema {
  return { type: 'object', properties, required, additionalProperties: false };
}

function asIs(schema: JsonSchema): Wire {
  return { schema, decode: (value) => value };
}

function node(value: unknown): DataRecord {
  return isRecord(value) ? value : {};
}

function list(value: Data): readonly Data[] {
  return isList(value) ? value : [];
}
