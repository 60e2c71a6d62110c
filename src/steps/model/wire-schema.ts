import { toJSONSchema, type ZodType } from 'zod';
import { type Data, type DataRecord, isList, isRecord, own, toData } from '../../core/data.ts';
import { KeelsonError, messageOf } from '../../core/errors.ts';
import type { JsonSchema } from '../../core/schema.ts';
import { mustBeFilled } from '../handoff.ts';
import {
  type Decode,
  decodeFields,
  fits,
  inOwnCase,
  list,
  node,
  refuseStrayKey,
  type Resolve,
} from './decode.ts';

/** A schema in the part of JSON Schema that providers take, and the way back. `decode` throws at a stray key. */
export type Wire = { readonly schema: JsonSchema; readonly decode: Decode; readonly isBoxed?: boolean };

type Walk = {
  readonly root: DataRecord;
  /** The definitions that are being read, to notice recursion. */
  readonly open: readonly string[];
  /** The definitions that refer to themselves, in the order of their names on the wire. */
  readonly recursive: Map<string, Wire | undefined>;
  /** Anthropic compiles the schema of an answer, and takes less of JSON Schema for that. */
  readonly limited: boolean;
  readonly path: string;
  readonly refuse: (path: string, problem: string) => never;
  /** The paths of the fields that the API's limits count. */
  readonly optionals: string[];
  readonly unions: string[];
};

const DEFINITIONS = '#/$defs/d';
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

/** The schema of a model's answer. `where` names the option in an error, and `limited` holds it to Anthropic's limits. */
export function answerWire(schema: ZodType, where: string, limited = true): Wire {
  const walk = startWalk(schema, where, limited);
  const wire = adaptRoot(walk);
  if (!limited) return wire;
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

/** The schema of a tool's arguments, which no provider compiles. */
export function toolWire(schema: ZodType, where: string): Wire {
  return adaptRoot(startWalk(schema, where, false));
}

function startWalk(schema: ZodType, where: string, limited: boolean): Walk {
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
        if (['any', 'unknown'].includes(zodSchema._zod.def.type)) jsonSchema.isAny = true;
        if (mustBeFilled(zodSchema)) jsonSchema.mayBeUnknown = true;
      },
    });
    return {
      root: node(JSON.parse(JSON.stringify(json))),
      open: ['#'],
      recursive: new Map(),
      limited,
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
  const wire = define('#', adapt(walk.root, walk), walk);
  const boxed = wire.schema.type !== 'object';
  const $defs = [...walk.recursive.values()].map((each, index) => [`d${index}`, each?.schema]);
  const whole = {
    ...(boxed ? closedObject({ value: wire.schema }) : wire.schema),
    ...($defs.length > 0 && { $defs: Object.fromEntries($defs) }),
  };
  const schema = node(toData(whole, 'the schema'));
  const unbox = (value: unknown): unknown =>
    boxed && isRecord(value) && Object.keys(value).join() === 'value' ? value.value : value;
  return { schema, decode: (value) => wire.decode(unbox(value)), isBoxed: boxed };
}

function adapt(source: DataRecord, walk: Walk): Wire {
  const { $ref, mayBeUnknown, description, ...rest } = source;
  if (typeof $ref === 'string') {
    if (walk.open.includes($ref)) return refer($ref, walk);
    const name = decodeURIComponent($ref.slice('#/$defs/'.length))
      .replaceAll('~1', '/')
      .replaceAll('~0', '~');
    const target = node(own(node(walk.root.$defs), name));
    const inner = { ...walk, open: [...walk.open, $ref] };
    return define($ref, adapt({ ...target, ...source, $ref: target.$ref }, inner), walk);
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

function refer(ref: string, { recursive, limited, path, refuse }: Walk): Wire {
  if (limited)
    refuse(
      path,
      'is recursive, which the API cannot express. Use a flat list whose items name their parent.',
    );
  if (!recursive.has(ref)) recursive.set(ref, undefined);
  return {
    schema: { $ref: `${DEFINITIONS}${[...recursive.keys()].indexOf(ref)}` },
    decode: (value) => recursive.get(ref)?.decode(value),
  };
}

function define(ref: string, wire: Wire, { recursive }: Walk): Wire {
  if (recursive.has(ref) && !recursive.get(ref)) recursive.set(ref, wire);
  return wire;
}

function resolver({ recursive }: Walk): Resolve {
  return (ref) => [...recursive.values()][Number(ref.slice(DEFINITIONS.length))]?.schema ?? {};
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
  if (source.const !== undefined) return oneOf([source.const], { ...typed, const: source.const });
  if (source.enum) return oneOf(list(source.enum), { ...typed, enum: source.enum });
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
  if (source.isAny && !walk.limited) return asIs({});
  return walk.refuse(
    walk.path,
    'has no type that a model can write (such as z.any(), z.bigint() or z.map()). Give it a JSON type, or fill it in with `answer` and `finish`.',
  );
}

function adaptUnion(options: readonly DataRecord[], walk: Walk): Wire {
  walk.unions.push(walk.path);
  const wires = options.map((option) => adapt(option, walk));
  const hasRivals = wires.filter(({ schema }) => schema.properties).length > 1;
  const optionFor = (value: unknown, slips: boolean): Wire | undefined =>
    wires.find(({ schema }) => fits(schema, value, resolver(walk), slips));
  return {
    schema: { anyOf: wires.map(({ schema }) => schema) },
    decode(value) {
      const option = optionFor(value, false) ?? optionFor(value, true) ?? asIs({});
      // An unknown key may be a misspelt field of another option.
      if (hasRivals && option.schema.properties && isRecord(value))
        refuseStrayKey(value, Object.keys(node(option.schema.properties)));
      return option.decode(value);
    },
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
  const wires = fields.map(([key, field]) => {
    const [path, optional] = [`${walk.path}.${key}`, !required.includes(key)];
    if (optional) walk.optionals.push(path);
    const wire = adapt(node(field), { ...walk, path });
    return [key, { ...wire, optional, takesNull: () => fits(wire.schema, null, resolver(walk)) }] as const;
  });
  // A model that is held to the order of the fields skips an optional one that comes before a required one.
  const ordered = new Map(wires.sort(([, a], [, b]) => Number(a.optional) - Number(b.optional)));
  return {
    schema: closedObject(Object.fromEntries(wires.map(([key, { schema }]) => [key, schema])), required),
    decode: (value) => (isRecord(value) ? decodeFields(ordered, value, !isRecord(values)) : value),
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
  const toList = (fields: DataRecord): Data[] => {
    const keys = Object.keys(properties);
    return keys.slice(0, keys.findLastIndex((key) => key in fields) + 1).map((key) => fields[key]);
  };
  return { schema, decode: (value) => (isRecord(value) ? toList(node(decode(value))) : value) };
}

function adaptArray(source: DataRecord, walk: Walk): Wire {
  const item = adapt(node(source.items), { ...walk, path: `${walk.path}[]` });
  return {
    schema: { type: 'array', items: item.schema },
    decode: (value) => (isList(value) ? value.map(item.decode) : value),
  };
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

function oneOf(options: readonly Data[], schema: JsonSchema): Wire {
  return { schema, decode: (value) => inOwnCase(options, value) };
}
