import type { core, ZodType } from 'zod';
import { type Data, formatPath, toData } from './data.ts';
import { messageOf } from './errors.ts';
import { firstIssues, hasManyMembers, ISSUES_KEPT, type RawIssue } from './issues.ts';
import { shortened } from './text.ts';

export type Schema = ZodType;
/** A JSON Schema, as a `Model` gets it for an answer or for a tool's arguments. */
export type JsonSchema = { readonly [keyword: string]: Data };

/** One thing wrong with a value. `path` is empty for the value as a whole. */
export type Issue = { readonly path: string; readonly message: string };

export type Invalid = { readonly ok: false; readonly message: string; readonly issues: readonly Issue[] };
export type Parsed = { readonly ok: true; readonly value: Data } | Invalid;

export function isSchema(value: unknown): value is Schema {
  return typeof value === 'object' && value !== null && '_zod' in value && 'safeParse' in value;
}

/** Zod's "expected date, received string" leaves someone who can send only text with nothing to try. */
const WORDING: core.ParseContext<core.$ZodIssue> = {
  error: (issue) =>
    issue.code === 'invalid_type' && issue.expected === 'date' && typeof issue.input === 'string'
      ? 'Expected a date. In JSON and on the command line, write a day as 2030-05-31, or a time with its zone as 2030-05-31T12:00:00+02:00'
      : undefined,
};

/** For the parts of a large value that `firstIssues` cannot look into. A Zod that lacks the option ignores it. */
const HASTY = { ...WORDING, abortEarly: true };

const ISSUES_SHOWN = 5;
/** An issue may quote the value, such as all of its unknown keys. */
const LONGEST_ISSUE = 10_000;

/**
 * Passes `value` through `schema`, if there is one, and then through `keep`, which makes it storable.
 * Never throws: a transform that throws, or a result that is not data, is an issue like any other.
 */
export function parse(
  schema: Schema | undefined,
  value: unknown,
  keep: (parsed: unknown) => Data = (parsed) => toData(parsed, 'the value'),
): Parsed {
  try {
    if (!schema) return { ok: true, value: keep(value) };
    const large = hasManyMembers(value);
    const first = large ? firstIssues(schema, value, WORDING) : undefined;
    if (first) return invalid(first.map(toIssue), true);
    const result = schema.safeParse(value, large ? HASTY : WORDING);
    if (result.success) return { ok: true, value: keep(result.data) };
    return invalid(result.error.issues.map(toIssue));
  } catch (error) {
    return invalid([{ path: '', message: messageOf(error) }]);
  }
}

export function toIssue({ path, message }: RawIssue): Issue {
  return { path: shortened(formatPath(path), LONGEST_ISSUE), message: shortened(message, LONGEST_ISSUE) };
}

/** With `partial`, the value may have more issues than these. */
export function invalid(issues: readonly Issue[], partial = false): Invalid {
  const lines = issues
    .slice(0, ISSUES_SHOWN)
    .map(({ path, message }) => (path ? `${path}: ${message}` : message));
  if (issues.length > ISSUES_SHOWN)
    lines.push(`and ${partial ? 'at least ' : ''}${issues.length - ISSUES_SHOWN} more`);
  return { ok: false, message: lines.join('; '), issues: issues.slice(0, ISSUES_KEPT) };
}
