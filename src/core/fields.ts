import { field } from './data.ts';

/** Zod's definition of a schema, read so as not to load Zod. */
export function defOf(schema: unknown): unknown {
  return field(field(schema, '_zod'), 'def');
}

/** The fields that a schema lets through, if it names them all. */
export function fieldsOf(schema: unknown, ofElements: boolean): string[] | undefined {
  const definition = defOf(schema);
  const part = (name: string): unknown => field(definition, name);
  const ofAll = (schemas: unknown): string[] | undefined => {
    const lists = [schemas].flat().map((each) => fieldsOf(each, ofElements));
    return lists.includes(undefined) ? undefined : [...new Set(lists.flatMap((each) => each ?? []))];
  };
  switch (part('type')) {
    case 'object': {
      const rest = kindOf(part('catchall'));
      return rest === undefined || rest === 'never' ? Object.keys(part('shape') ?? {}) : undefined;
    }
    case 'array':
      return ofElements ? ofAll(part('element')) : undefined;
    case 'union':
      return ofAll(part('options'));
    case 'intersection':
      return ofAll([part('left'), part('right')]);
    case 'pipe':
      return ofAll(part('out'));
    default:
      return part('innerType') ? ofAll(part('innerType')) : undefined;
  }
}

/** Whether a schema has a place for this field. A record or a loose object has one for every field. */
export function hasField(schema: unknown, name: string): boolean {
  const definition = defOf(schema);
  const part = (key: string): unknown => field(definition, key);
  const inAny = (...schemas: unknown[]): boolean => schemas.flat().some((each) => hasField(each, name));
  switch (part('type')) {
    case undefined:
      return false;
    case 'object':
      return fieldsOf(schema, false)?.includes(name) ?? true;
    case 'record':
      return true;
    case 'lazy':
      return inAny(field(field(schema, '_zod'), 'innerType'));
    default:
      // A transform's result has no schema, and most keep the names that they were given.
      return inAny(part('options'), part('left'), part('right'), part('in'), part('out'), part('innerType'));
  }
}

/** What a schema takes, or what it gives. They differ across a transform. */
export type Side = 'in' | 'out';

/** Zod's word for a schema, such as `object` or `void`. */
export function kindOf(schema: unknown): unknown {
  return field(defOf(schema), 'type');
}

/** The schemas that a value may have to pass, without the unions, pipes and wrappers around them. */
export function armsOf(schema: unknown, side: Side): unknown[] {
  const part = (name: string): unknown => field(defOf(schema), name);
  const inside = (...schemas: unknown[]): unknown[] => schemas.flat().flatMap((each) => armsOf(each, side));
  switch (part('type')) {
    case 'union':
      return inside(part('options'));
    case 'intersection':
      return inside(part('left'), part('right'));
    case 'lazy':
      return inside(field(field(schema, '_zod'), 'innerType'));
    case 'pipe':
      // `z.preprocess` takes anything, and means to take what follows it.
      return inside(part(kindOf(part('in')) === 'transform' ? 'out' : side));
    default:
      return part('innerType') ? inside(part('innerType')) : [schema];
  }
}

const MAY_BE_RECORD: readonly unknown[] = ['object', 'record', 'any', 'unknown', 'custom', 'transform'];

/** The fields of the records that a schema takes or gives: none if it has no record, and undefined if it does not list them. */
export function listedFields(schema: unknown, side: Side): string[] | undefined {
  const records = armsOf(schema, side).filter((arm) => MAY_BE_RECORD.includes(kindOf(arm)));
  const lists = records.map((arm) => fieldsOf(arm, false));
  return lists.includes(undefined) ? undefined : [...new Set(lists.flatMap((each) => each ?? []))];
}

/** The kinds of value that a schema takes or gives. */
export function kindsOf(schema: unknown, side: Side): unknown[] {
  return armsOf(schema, side).map(kindOf);
}
