import { type Data, type DataRecord, isList, isRecord, own } from './data.ts';
import type { JsonSchema } from './schema.ts';

/** `choice` is a fixed set of values. `any` is also what has no other kind, such as a record or a tuple. */
export type Kind =
  | 'text'
  | 'file'
  | 'date'
  | 'time'
  | 'number'
  | 'choice'
  | 'object'
  | 'list'
  | 'union'
  | 'any';

/**
 * What a JSON Schema wants at one place in a value, for the command line's fields and the studio's forms.
 * It reads one level at a time, so a schema may contain itself.
 */
export class Shape {
  readonly #root: JsonSchema;
  /** A schema for each arm of a union. None means anything. */
  readonly #arms: readonly JsonSchema[];
  /** The title, description, default and bounds that hold whichever arm is taken. */
  readonly keywords: JsonSchema;

  private constructor(root: JsonSchema, nodes: readonly Data[]) {
    const schemas = nodes.filter(isRecord);
    this.#root = root;
    this.#arms = schemas.flatMap((node) => armsOf(node, root, 0));
    this.keywords = schemas.length === 1 ? keywordsOf(schemas[0], root, 0) : {};
  }

  static of(root: JsonSchema | null | undefined): Shape {
    return new Shape(root ?? {}, [root]);
  }

  field(key: string): Shape {
    return new Shape(this.#root, this.#nodesOf(key));
  }

  /** Only in a tuple does `index` matter. */
  item(index = Infinity): Shape {
    const nodes = this.#arms.map(
      ({ prefixItems, items }) => (isList(prefixItems) && prefixItems[index]) || items,
    );
    return new Shape(this.#root, nodes);
  }

  /** An object of only these fields. */
  pick(keys: readonly string[], required: readonly string[]): Shape {
    const properties = Object.fromEntries(keys.map((key) => [key, { anyOf: this.#nodesOf(key) }]));
    return new Shape(this.#root, [{ type: 'object', properties, required }]);
  }

  /** Without the arms of a union that the tags in `value`, such as its `kind`, rule out. */
  narrowedTo(value: DataRecord): Shape {
    if (this.#arms.length < 2) return this;
    const arms = this.#arms.filter((arm) => new Shape(this.#root, [arm]).#agreesWith(value));
    return arms.length > 0 ? new Shape(this.#root, arms) : this;
  }

  /** Null aside, which `isNullable` tells. */
  get kind(): Kind {
    if (this.#arms.length === 0 || this.#arms.some(isAnything)) return 'any';
    const [first, ...others] = this.#arms.filter((arm) => !isNull(arm));
    if (!first || [first, ...others].every(optionsOf)) return 'choice';
    return others.length > 0 ? 'union' : kindOf(first);
  }

  /** The values of a `choice`, but for null. */
  get options(): Data[] {
    return [...new Set(this.#arms.flatMap((arm) => optionsOf(arm) ?? []))].filter((each) => each !== null);
  }

  /** The arms of a `union`, but for null. Its fixed values are one arm together. */
  get alternatives(): Shape[] {
    const arms = this.#arms.filter((arm) => !isNull(arm));
    const groups = [...arms.filter((arm) => !optionsOf(arm)).map((arm) => [arm]), arms.filter(optionsOf)];
    return groups.filter((group) => group.length > 0).map((group) => new Shape(this.#root, group));
  }

  /** The fields that it names. */
  get declared(): string[] {
    return [...new Set(this.#arms.flatMap(({ properties }) => Object.keys(properties ?? {})))];
  }

  /** The fields that it keeps, or undefined if it may keep any. */
  get fields(): string[] | undefined {
    const objects = this.#arms.filter(({ type }) => type === 'object');
    const isOpen =
      objects.some(({ additionalProperties }) => additionalProperties) || this.#arms.some(isAnything);
    return objects.length === 0 || isOpen ? undefined : this.declared;
  }

  /** The fields that must be given: of a union, those of its first arm. */
  get required(): string[] {
    const { required } = this.#arms.find(({ type }) => type === 'object') ?? {};
    return isList(required) ? required.filter((key) => typeof key === 'string') : [];
  }

  /** What stands for its value in a suggested command, such as `<number>` or `<card|cash>`. */
  get placeholder(): string {
    const words = this.#arms.flatMap((arm) => arm.enum ?? arm.const ?? arm.format ?? arm.type ?? 'value');
    const texts = words.map((word) => (typeof word === 'string' ? word : JSON.stringify(word)));
    return `<${[...new Set(texts)].join('|') || 'value'}>`;
  }

  get isNullable(): boolean {
    return this.#arms.some((arm) => isNull(arm) || optionsOf(arm)?.includes(null));
  }

  get isUnknown(): boolean {
    return this.#arms.every(isAnything);
  }

  /** Its schema turns what it takes into something else, so a logged value is not what was given. */
  get converts(): boolean {
    return this.keywords['x-converts'] === true;
  }

  /** Set if leaving it out gives a value that is not a `default` to fill in. It has no `value` if that varies. */
  get fallback(): { readonly value?: Data } | undefined {
    const fallback = this.keywords['x-fallback'];
    return isRecord(fallback) ? fallback : undefined;
  }

  get isBase64(): boolean {
    return this.#arms.some(({ contentEncoding }) => contentEncoding === 'base64');
  }

  allows(...types: string[]): boolean {
    return this.#arms.some(({ type }) => types.some((each) => each === type));
  }

  /** Whether this text, as a string, is of the wanted type and among the choices, if there are choices. */
  takesText(text: string): boolean {
    return this.#arms.some((arm) => optionsOf(arm)?.includes(text) ?? arm.type === 'string');
  }

  /** Whether each field with fixed values has one of them in `value`, or is absent. */
  #agreesWith(value: DataRecord): boolean {
    return this.declared.every((key) => {
      const [field, given] = [this.field(key), own(value, key)];
      if (field.kind !== 'choice' || given === undefined) return true;
      return given === null ? field.isNullable : field.options.includes(given);
    });
  }

  #nodesOf(key: string): JsonSchema[] {
    return this.#arms
      .map(
        ({ properties, additionalProperties }) =>
          (isRecord(properties) ? own(properties, key) : undefined) ?? additionalProperties,
      )
      .filter(isRecord);
  }
}

function kindOf({ type, properties, items, prefixItems, format, contentEncoding }: JsonSchema): Kind {
  if (type === 'number' || type === 'integer') return 'number';
  if (type === 'array' && isRecord(items) && !prefixItems) return 'list';
  if (type === 'object' && isRecord(properties)) return 'object';
  if (type !== 'string') return 'any';
  if (contentEncoding === 'base64') return 'file';
  return format === 'date' ? 'date' : format === 'date-time' ? 'time' : 'text';
}

function optionsOf(arm: JsonSchema): readonly Data[] | undefined {
  if (isList(arm.enum)) return arm.enum;
  if (arm.const !== undefined) return [arm.const];
  return arm.type === 'boolean' ? [true, false] : undefined;
}

function isNull({ type }: JsonSchema): boolean {
  return type === 'null';
}

function isAnything(arm: JsonSchema): boolean {
  return arm.type === undefined && arm.format === undefined && !optionsOf(arm);
}

/** Ends a union or a `$ref` that leads only to itself. */
const DEEPEST = 20;

function armsOf(node: Data, root: JsonSchema, depth: number): JsonSchema[] {
  if (!isRecord(node) || depth > DEEPEST) return [];
  const inner = (part: Data): JsonSchema[] => armsOf(part, root, depth + 1);
  const { $ref, ...beside } = node;
  if (typeof $ref === 'string') return inner({ ...pointedAt($ref, root), ...beside });
  const { type, anyOf, oneOf, allOf } = node;
  if (isList(type)) {
    const { title: _title, description: _description, default: _default, ...bounds } = node;
    return type.map((each) => ({ ...bounds, type: each }));
  }
  const options = anyOf ?? oneOf;
  if (type === undefined && isList(options)) return options.flatMap(inner);
  if (type !== undefined || !isList(allOf)) return [node];
  return allOf
    .map(inner)
    .reduce((left, right) => left.flatMap((one) => right.map((other) => both(one, other))), [{}]);
}

/** An intersection, as far as fields go. */
function both(one: JsonSchema, other: JsonSchema): JsonSchema {
  if (one.type !== 'object' || other.type !== 'object') return { ...one, ...other };
  return {
    type: 'object',
    properties: { ...Object(one.properties), ...Object(other.properties) },
    required: [one.required, other.required].filter(isList).flat(),
    additionalProperties: one.additionalProperties || other.additionalProperties,
  };
}

function keywordsOf(node: Data, root: JsonSchema, depth: number): JsonSchema {
  if (!isRecord(node) || depth > DEEPEST) return {};
  const { $ref, anyOf } = node;
  const options = isList(anyOf) ? anyOf.filter(isRecord).filter((option) => !isNull(option)) : [];
  const inner = typeof $ref === 'string' ? pointedAt($ref, root) : options.length === 1 && options[0];
  return inner ? { ...keywordsOf(inner, root, depth + 1), ...node } : node;
}

function pointedAt(ref: string, root: JsonSchema): JsonSchema {
  const keys = ref
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const found = keys.reduce<Data>((at, key) => (isRecord(at) ? own(at, key) : undefined), root);
  return isRecord(found) ? found : {};
}
