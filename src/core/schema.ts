import type { core, ZodType } from 'zod';
import { type Data, formatPath, toData } from './data.ts';
import { messageOf } from './errors.ts';

export type Schema = ZodType;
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

const ISSUES_SHOWN = 5;
const ISSUES_KEPT = 100;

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
    const result = schema.safeParse(value, WORDING);
    if (result.success) return { ok: true, value: keep(result.data) };
    return invalid(result.error.issues.map(({ path, message }) => ({ path: formatPath(path), message })));
  } catch (error) {
    return invalid([{ path: '', message: messageOf(error) }]);
  }
}

export function invalid(issues: readonly Issue[]): Invalid {
  const lines = issues
    .slice(0, ISSUES_SHOWN)
    .map(({ path, message }) => (path ? `${path}: ${message}` : message));
  if (issues.length > ISSUES_SHOWN) lines.push(`and ${issues.length - ISSUES_SHOWN} more`);
  return { ok: false, message: lines.join('; '), issues: issues.slice(0, ISSUES_KEPT) };
}
