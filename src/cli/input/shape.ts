import { toJSONSchema } from 'zod';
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
    if (!schema) return new Shape({}, []);
    const root: unknown = toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
    return isRecord(root) ? new Shape(root, [root]) : new Shape({}, []);
  }

  field(key: string): Shape {
    const nodes = this.#arms.map(
      ({ properties, additionalProperties }) =>
        (isRecord(properties) ? own(properties, key) : undefined) ?? additionalProperties,
    );
    return new Shape(this.#root, nodes);
  }

  get item(): Shape {
    return new Shape(
      this.#root,
      this.#arms.map(({ items }) => items),
    );
  }

  /** The fields that it keeps, or undefined if it may keep any. */
  get fields(): string[] | undefined {
    const objects = this.#arms.filter(({ type }) => type === 'object');
    if (objects.length === 0 || objects.some(({ additionalProperties }) => additionalProperties)) {
      return undefined;
    }
    return [...new Set(objects.flatMap(({ properties }) => Object.keys(properties ?? {})))];
  }

  get isUnknown(): boolean {
    return this.#arms.every((arm) => arm.type === undefined && arm.enum === undefined);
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
