import { type Data, isList, isRecord } from './data.ts';
import type { Failure } from './failure.ts';
import { LARGE_BYTES } from './omitted.ts';
import type { Approval, RunSummary } from './run.ts';
import { jsonBytes } from './size.ts';

/* What lists show in place of large values. */

const LONGEST_MESSAGE = 2000;

/** A run as lists give it. `get` has its whole error. */
export function listedRun<Listed extends Pick<RunSummary, 'error'>>(run: Listed): Listed {
  const error = run.error && shortFailure(run.error);
  return error === run.error ? run : { ...run, error };
}

/** An approval as a list with `omit` gives it. */
export function omittedApproval(approval: Approval): Approval {
  return { ...approval, input: omitLarge(approval.input), failures: approval.failures.map(shortFailure) };
}

function shortFailure<Whole extends Failure>(failure: Whole): Whole {
  const details = omitLarge(failure.details);
  const short = details === failure.details ? failure : { ...failure, details };
  if (failure.message.length <= LONGEST_MESSAGE) return short;
  // A copy, because a slice would keep the whole message in memory.
  const start = Buffer.from(failure.message.slice(0, LONGEST_MESSAGE - 1)).toString();
  return { ...short, message: `${start}…` };
}

function isLarge(value: Data): boolean {
  return jsonBytes(value, LARGE_BYTES) > LARGE_BYTES;
}

/** Omits the innermost large values, so that the small fields beside a document stay. */
export function omitLarge(value: Data): Data {
  if (!isLarge(value)) return value;
  if (isList(value) || isRecord(value)) {
    const rest = isList(value)
      ? value.map(omitLarge)
      : Object.fromEntries(Object.entries(value).map(([key, field]) => [key, omitLarge(field)]));
    if (!isLarge(rest)) return rest;
  }
  return { omitted: jsonBytes(value) };
}
