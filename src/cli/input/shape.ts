import { type core, toJSONSchema } from 'zod';
import { type Data, type DataRecord, isList, isRecord, own } from '../../core/data.ts';
import type { Schema } from '../../core/schema.ts';

/** What a schema wants at one place in a value: a JSON Schema for each arm of a union. None means anything. */
export class Shape {
  readonly #root: DataRecord;
  readonly #arms: readonly DataRecord[];

  private constructor(root: DataRecord, nodes: readonly Data[]) {
    this.#root = root;
    this.#arms = nodes.flatMap((node) => armsOf(node, root, 0));
  }

  static of(schema: Schema | undefined): Shape {
    const root = schema && describe(schema);
    return isRecord(root) ? new Shape(root, [root]) : new Shape({}, []);
  }

  field(key: string): Shape {
    const nodes = this.#arms.map(
      ({ properties, additionalProperties }) =>
        (isRecord(properties) ? own(properties, key) : undefined) ?? additionalProperties,
    );
    return new Shape(this.#root, nodes);
  }

  /** Only in a tuple does `index` matter. */
  item(index = Infinity): Shape {
    const nodes = this.#arms.map(
      ({ prefixItems, items }) => (isList(prefixItems) && prefixItems[index]) || items,
    );
    return new Shape(this.#root, nodes);
  }

  /** Without the arms of a union that the tags in `value`, such as its `kind`, rule out. */
  narrowedTo(value: DataRecord): Shape {
    const arms = this.#arms.filter(({ properties }) =>
      Object.entries(isRecord(properties) ? properties : {}).every(([key, node]) => {
        const [tag, given] = [isRecord(node) ? node.const : undefined, own(value, key)];
        return tag === undefined || given === undefined || tag === given;
      }),
    );
    return arms.length > 0 ? new Shape(this.#root, arms) : this;
  }

  /** The fields that it keeps, or undefined if it may keep any. */
  get fields(): string[] | undefined {
    const objects = this.#arms.filter(({ type }) => type === 'object');
    const isOpen =
      objects.some(({ additionalProperties }) => additionalProperties) || this.#arms.some(isAnything);
    if (objects.length === 0 || isOpen) return undefined;
    return [...new Set(objects.flatMap(({ properties }) => Object.keys(properties ?? {})))];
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

  get isUnknown(): boolean {
    return this.#arms.every(isAnything);
  }

  get isBase64(): boolean {
    return this.#arms.some(({ contentEncoding }) => contentEncoding === 'base64');
  }

  allows(...types: string[]): boolean {
    return this.#arms.some(({ type }) => types.some((each) => (isList(type) ? type : [type]).includes(each)));
  }

  /** Whether this text, as a string, is of the wanted type and among the choices, if there are choices. */
  takesText(text: string): boolean {
    return this.#arms.some((arm) => {
      if (isList(arm.enum)) return arm.enum.includes(text);
      if (arm.const !== undefined) return arm.const === text;
      return isList(arm.type) ? arm.type.includes('string') : arm.type === 'string';
    });
  }
}

function describe(schema: Schema): unknown {
  const override = ({
    zodSchema,
    jsonSchema,
  }: {
    zodSchema: core.$ZodTypes;
    jsonSchema: core.JSONSchema.BaseSchema;
  }): void => {
    const { def } = zodSchema._zod;
    if (def.type === 'date') jsonSchema.format = 'date';
    // z.preprocess may read fields that the schema behind it lacks.
    if (def.type === 'pipe' && def.in._zod.def.type === 'transform') jsonSchema.additionalProperties = {};
  };
  try {
    return toJSONSchema(schema, { io: 'input', unrepresentable: 'any', override });
  } catch {
    // It cannot be written, as when two parts have the same id. The engine still checks the value.
    return undefined;
  }
}

function isAnything(arm: DataRecord): boolean {
  return arm.type === undefined && arm.enum === undefined && arm.format === undefined;
}

const DEEPEST = 20;

function armsOf(node: Data, root: DataRecord, depth: number): DataRecord[] {
  if (!isRecord(node) || depth > DEEPEST) return [];
  const { $ref, anyOf, oneOf, allOf } = node;
  if (typeof $ref === 'string') {
    const defined = isRecord(root.$defs) ? own(root.$defs, $ref.replace('#/$defs/', '')) : undefined;
    return armsOf($ref === '#' ? root : defined, root, depth + 1);
  }
  const inner = [anyOf, oneOf, allOf].filter(isList).flat();
  return inner.length > 0 && !node.type ? inner.flatMap((arm) => armsOf(arm, root, depth + 1)) : [node];
}
