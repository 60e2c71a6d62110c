import { field } from './data.ts';

/** The fields that a schema lets through, if it names them all. It reads Zod's definitions so as not to load Zod. */
export function fieldsOf(schema: unknown, ofElements: boolean): string[] | undefined {
  const definition = field(field(schema, '_zod'), 'def');
  const part = (name: string): unknown => field(definition, name);
  const ofAll = (schemas: unknown): string[] | undefined => {
    const lists = [schemas].flat().map((each) => fieldsOf(each, ofElements));
    return lists.includes(undefined) ? undefined : [...new Set(lists.flatMap((each) => each ?? []))];
  };
  switch (part('type')) {
    case 'object': {
      const rest = field(field(field(part('catchall'), '_zod'), 'def'), 'type');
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
  const definition = field(field(schema, '_zod'), 'def');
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
