import { array, type core, safeParse } from 'zod';
import { isList, isRecord, own } from './data.ts';

/*
 * Zod collects every issue before it returns, and a few megabytes of wrong elements make gigabytes of issues.
 * So a value with many members is first checked part by part, until there are enough issues to refuse it.
 */

export type RawIssue = { readonly path: readonly PropertyKey[]; readonly message: string };

/** Up to this many members, all of a value's issues are cheap enough. */
const MANY_MEMBERS = 10_000;
export const ISSUES_KEPT = 100;

type Context = core.ParseContext<core.$ZodIssue>;

export function hasManyMembers(value: unknown): boolean {
  return countDown(value, MANY_MEMBERS, 0) < 0;
}

/** Deeper than data may be, which also ends a cycle. */
const MAX_DEPTH = 200;

function countDown(value: unknown, left: number, depth: number): number {
  const members = isList(value) ? value : isRecord(value) ? Object.values(value) : undefined;
  if (!members || depth > MAX_DEPTH) return left;
  let rest = left - members.length;
  for (let at = 0; at < members.length && rest >= 0; at++) rest = countDown(members[at], rest, depth + 1);
  return rest;
}

/** The first issues of a value that has at least `ISSUES_KEPT`. Undefined says nothing: the whole must be parsed. */
export function firstIssues(
  schema: core.$ZodType,
  value: unknown,
  context?: Context,
): RawIssue[] | undefined {
  const found: RawIssue[] = [];
  collect(schema, value, [], found, context);
  return found.length >= ISSUES_KEPT ? found.slice(0, ISSUES_KEPT) : undefined;
}

/** Adds only issues that make the whole value invalid. A schema that may forgive one, as `catch` does, adds none. */
function collect(
  schema: core.$ZodType,
  value: unknown,
  path: readonly PropertyKey[],
  found: RawIssue[],
  context?: Context,
): void {
  const inner = (part: core.$ZodType): void => collect(part, value, path, found, context);
  const members = (
    entries: Iterable<readonly [string | number, unknown]>,
    schemaOf: (key: string) => core.$ZodType | null | undefined,
  ): void => {
    for (const [key, member] of entries) {
      if (found.length >= ISSUES_KEPT) return;
      const part = member === undefined ? undefined : schemaOf(String(key));
      if (!part) continue;
      if (hasManyMembers(member)) collect(part, member, [...path, key], found, context);
      else
        for (const issue of safeParse(part, member, context).error?.issues ?? [])
          found.push({ path: [...path, key, ...issue.path], message: issue.message });
    }
  };
  if (path.length > MAX_DEPTH) return;
  // Zod's own way to tell its kinds of schema apart.
  const { def } = (schema as core.$ZodTypes)._zod;
  switch (def.type) {
    case 'array':
      return isList(value) ? members(suspectElements(def.element, value), () => def.element) : undefined;
    case 'tuple':
      return isList(value)
        ? members(value.entries(), (index) => def.items[Number(index)] ?? def.rest)
        : undefined;
    case 'object': {
      // The other side of an intersection may take a key that a strict object refuses.
      const rest = def.catchall?._zod.def.type === 'never' ? undefined : def.catchall;
      return members(fieldsOf(value), (key) => own(def.shape, key) ?? rest);
    }
    case 'intersection':
      inner(def.left);
      return inner(def.right);
    case 'record':
      // What a key that it refuses holds is not its concern, if it is loose or one side of an intersection.
      return members(fieldsOf(value), (key) =>
        [key, Number(key)].some((each) => safeParse(def.keyType, each).success) ? def.valueType : undefined,
      );
    case 'union':
      return void found.push(
        ...unionIssues(def.options, value, context).map((issue) => ({
          ...issue,
          path: [...path, ...issue.path],
        })),
      );
    case 'pipe': {
      inner(def.in);
      // A codec converts between its two sides, and a transform has no issues to give.
      if (found.length >= ISSUES_KEPT || def.transform || def.out._zod.def.type === 'transform') return;
      const { success, data } = safeParse(def.in, value, context);
      return success ? collect(def.out, data, path, found, context) : undefined;
    }
    case 'lazy':
      return inner(def.getter());
    case 'optional':
    case 'nullable':
    case 'nonoptional':
    case 'default':
    case 'prefault':
    case 'readonly':
      return inner(def.innerType);
    default:
  }
}

const STRETCH = 500;

/** Leaves out the stretches of a list that are valid, which one parse shows several times faster than many. */
function* suspectElements(
  element: core.$ZodType,
  list: readonly unknown[],
): Generator<readonly [number, unknown]> {
  const stretches = list.length > STRETCH && array(element);
  for (let from = 0; from < list.length; from += STRETCH) {
    const stretch = list.slice(from, from + STRETCH);
    if (stretches && !hasManyMembers(stretch) && safeParse(stretches, stretch).success) continue;
    for (const [index, member] of stretch.entries()) yield [from + index, member];
  }
}

function* fieldsOf(value: unknown): Generator<readonly [string, unknown]> {
  // Zod drops this key.
  if (isRecord(value)) for (const key of Object.keys(value)) if (key !== '__proto__') yield [key, value[key]];
}

/** Those of the first option that has many, if no other option takes the value. */
function unionIssues(options: readonly core.$ZodType[], value: unknown, context?: Context): RawIssue[] {
  const issues = options.map((option) => firstIssues(option, value, context));
  const first = issues.find(Boolean);
  if (!first) return [];
  return options.some((option, at) => !issues[at] && safeParse(option, value, context).success) ? [] : first;
}
