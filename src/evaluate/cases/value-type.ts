import { field, isRecord, own } from '../../core/data.ts';
import { withDates } from '../../core/dates.ts';
import { armsOf, defOf, fieldsOf, kindOf, type Side } from '../../core/fields.ts';
import { memoize } from '../../core/memoize.ts';
import { isSchema, type Issue, parse, type Parsed, type Schema } from '../../core/schema.ts';
import { shapeFor } from '../../core/shape-for.ts';
import type { Shape } from '../../core/shape.ts';
import { straysIn } from '../../core/strays.ts';
import { outputSide, transforms } from '../../core/transforms.ts';

const UNTYPED: readonly unknown[] = ['any', 'unknown', 'custom', 'transform'];

const shapes = new WeakMap<Schema, Shape>();

/**
 * The schemas that apply at one place in a case's value: what they take for an input, and give for an output.
 * It works on Zod's schemas, because a `Shape` cannot validate, and knows only what a schema takes.
 */
export class ValueType {
  readonly #schemas: readonly Schema[];
  readonly #side: Side;
  readonly #arms: readonly unknown[];

  constructor(schemas: readonly unknown[], side: Side) {
    this.#schemas = schemas.filter(isSchema);
    this.#side = side;
    this.#arms = this.#schemas.flatMap((schema) => armsOf(schema, side));
  }

  get isUntyped(): boolean {
    return this.#arms.length === 0 || this.#arms.some((arm) => UNTYPED.includes(kindOf(arm)));
  }

  /** The fields that it has: none if it is no object, and undefined if it may have any. */
  get fields(): string[] | undefined {
    const isPreprocessed = (schema: Schema): boolean => kindOf(field(defOf(schema), 'in')) === 'transform';
    // z.preprocess may read fields that the schema behind it lacks.
    return this.#side === 'in' && this.#schemas.some(isPreprocessed) ? undefined : this.#listedFields;
  }

  get #listedFields(): string[] | undefined {
    if (this.isUntyped || this.is('record')) return undefined;
    const lists = this.#arms.filter((arm) => kindOf(arm) === 'object').map((arm) => fieldsOf(arm, false));
    return lists.includes(undefined) ? undefined : [...new Set(lists.flatMap((list) => list ?? []))];
  }

  /** The fields that can each have a column, if it is always an object that lists them. */
  get columns(): string[] | undefined {
    const fields = this.#listedFields;
    return fields?.length && this.#arms.every((arm) => kindOf(arm) === 'object') ? fields : undefined;
  }

  /** The values of its enums and literals. */
  get choices(): unknown[] {
    return this.#arms.flatMap((arm) => {
      const values = field(field(arm, '_zod'), 'values');
      return values instanceof Set ? [...values] : [];
    });
  }

  /** Whether it is text that must be a day, as `z.iso.date()` is. */
  get isDayText(): boolean {
    return this.#arms.length > 0 && this.#arms.every((arm) => field(defOf(arm), 'format') === 'date');
  }

  /** Whether it may be of one of these of Zod's kinds. */
  is(...kinds: readonly unknown[]): boolean {
    return this.#arms.some((arm) => kinds.includes(kindOf(arm)));
  }

  field(name: string): ValueType {
    const schemas = this.#arms.map(defOf).map((def) => {
      const shape = field(def, 'shape');
      return (isRecord(shape) && own(shape, name)) || field(def, 'catchall') || field(def, 'valueType');
    });
    return new ValueType(schemas, this.#side);
  }

  /** The fields of `value`, at any depth, that it lacks. Of several schemas, the one that fits best decides. */
  straysIn(value: unknown, path: readonly string[]): Issue[] {
    const lists = this.#schemas.map((schema) => {
      const by = this.#validatorOf(schema);
      return by
        ? straysIn(
            value,
            memoize(shapes, by, () => shapeFor(by)),
            path,
          )
        : [];
    });
    return lists.toSorted((a, b) => a.length - b.length)[0] ?? [];
  }

  /** Validates a value. An output has been through its schema already, so it comes back as it is. */
  check(value: unknown): Parsed {
    const results = this.#schemas.map((schema) => {
      if (this.#side === 'in') return parse(schema, withDates(schema, value));
      const by = this.#validatorOf(schema);
      const dated = withDates(by, value);
      const parsed = parse(by, dated);
      return parsed.ok ? parse(undefined, dated) : parsed;
    });
    return results.find(({ ok }) => ok) ?? results[0] ?? parse(undefined, value);
  }

  /** Undefined for the result of a transform that no `pipe` describes. */
  #validatorOf(schema: Schema): Schema | undefined {
    return this.#side === 'out' && transforms(schema) ? outputSide(schema) : schema;
  }
}
