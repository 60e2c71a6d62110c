import { formatPath, isList, isRecord } from './data.ts';
import { KeelsonError } from './errors.ts';
import { invalid, type Issue } from './schema.ts';
import { suggest } from './suggest.ts';
import type { Shape } from './shape.ts';

/* A schema drops the fields that it does not know, so a mistyped optional one would vanish. */

/** The fields of `value`, at any depth, that its schema lacks. */
export function straysIn(value: unknown, shape: Shape, path: readonly (string | number)[] = []): Issue[] {
  if (typeof value !== 'object' || shape.isUnknown) return [];
  if (isList(value))
    return value.flatMap((item, index) => straysIn(item, shape.item(index), [...path, index]));
  if (!isRecord(value)) return [];
  const narrowed = shape.narrowedTo(value);
  const known = narrowed.fields;
  return Object.entries(value).flatMap(([key, part]) =>
    known && !known.includes(key)
      ? { path: formatPath([...path, key]), message: noSuchField(key, known) }
      : straysIn(part, narrowed.field(key), [...path, key]),
  );
}

export function refuseStrays(strays: readonly Issue[], source: string): void {
  if (strays.length === 0) return;
  const { message, issues } = invalid(strays);
  throw new KeelsonError('invalid_input', `${source} ${message}`, { details: { issues } });
}

export function noSuchField(name: string, known: readonly string[]): string {
  return `there is no such field. ${suggest(name, known)}`;
}
