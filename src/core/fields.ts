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
