import { field, own } from '../../core/data.ts';
import { armsOf, defOf, kindOf, listedFields, type Side } from '../../core/fields.ts';
import { isSchema, type Schema } from '../../core/schema.ts';
import { alters, independentFields, shapeOf } from '../../core/transforms.ts';

/* What schemas say of the parts of a value. A gate that takes `invoice` may still drop `invoice.iban`. */

/** Keys, from the outside in. A list's elements have no key, and `null` stands for anything further in. */
export type Path = readonly (string | null)[];

const MAX_DEPTH = 6;
const MAX_PATHS = 64;
const OPEN: readonly unknown[] = ['object', 'record', 'tuple', 'any', 'unknown', 'custom', 'transform'];

/** A field's schema in each object that a schema may be. Undefined stands for an object without it. */
export function fieldSchemas(schema: unknown, side: Side, name: string): (Schema | undefined)[] {
  return armsOf(schema, side).flatMap((arm) => {
    const shape = isSchema(arm) ? shapeOf(arm) : undefined;
    return shape ? [own(shape, name)] : [];
  });
}

/** Whether a value with this field absent can pass the schema, as any may a `catch` or a `preprocess`, or come out of it. */
export function mayLack(schema: unknown, side: Side, name: string): boolean {
  const isNothing = (kind: unknown): boolean =>
    ['any', 'unknown', 'undefined', 'void'].includes(String(kind));
  if (side === 'in' && ['catch', 'transform'].includes(String(kindOf(field(defOf(schema), 'in') ?? schema))))
    return true;
  return fieldSchemas(schema, side, name).some(
    (each) =>
      !each ||
      each._zod[side === 'in' ? 'optin' : 'optout'] !== undefined ||
      armsOf(each, side).map(kindOf).some(isNothing),
  );
}

/** Whether the schema gives this field a value when it is absent. */
export function fillsIn(schema: unknown, name: string): boolean {
  return fieldSchemas(schema, 'in', name).some((each) => each?._zod.optin && !each._zod.optout);
}

/** The paths, inside one of its fields, at which a schema's result may have something. */
export function pathsIn(schema: unknown, name: string): Path[] {
  const paths = new Map<string, Path>();
  const visit = (inner: unknown, path: Path, depth: number): void => {
    const add = (found: Path): unknown => paths.set(JSON.stringify(found), found);
    if (depth > MAX_DEPTH || paths.size > MAX_PATHS) return void add([...path, null]);
    add(path);
    for (const arm of armsOf(inner, 'out')) {
      const kind = kindOf(arm);
      const keys = kind === 'object' ? listedFields(arm, 'out') : undefined;
      if (kind === 'array') visit(field(defOf(arm), 'element'), path, depth + 1);
      else if (!keys && OPEN.includes(kind)) add([...path, null]);
      for (const key of keys ?? []) visit(fieldSchemas(arm, 'out', key)[0], [...path, key], depth + 1);
    }
  };
  for (const each of fieldSchemas(schema, 'out', name)) if (each) visit(each, [], 0);
  return paths.size > MAX_PATHS ? [[null]] : [...paths.values()];
}

/** How much of what is at a path gets through a schema unchanged. With `part`, some may be dropped or changed. */
export type Kept = 'whole' | 'part' | 'nothing';

export function keptBy(schema: Schema | undefined, path: Path, depth = 0): Kept {
  if (!schema) return 'whole';
  const shape = independentFields(schema);
  if ((!shape && alters(schema)) || depth > 2 * MAX_DEPTH) return 'part';
  const [key, ...rest] = path;
  if (key === undefined) return 'whole';
  const inside = (inner: unknown, further: Path): Kept =>
    isSchema(inner) ? keptBy(inner, further, depth + 1) : 'nothing';
  const arms = armsOf(schema, 'in').flatMap((arm): Kept | [] => {
    const def = defOf(arm);
    switch (kindOf(arm)) {
      case 'object':
        if (key === null) return 'part';
        return inside(fieldSchemas(arm, 'in', key)[0] ?? field(def, 'catchall'), rest);
      case 'array':
        return inside(field(def, 'element'), path);
      case 'record':
        return inside(field(def, 'valueType'), key === null ? path : rest);
      case 'tuple':
        return 'part';
      default:
        // A scalar has nothing further in, so it says nothing of this path.
        return OPEN.includes(kindOf(arm)) ? 'whole' : [];
    }
  });
  const [first = 'whole'] = arms;
  return arms.every((each) => each === first) ? first : 'part';
}
