import { InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../../core/duration.ts';
import { DEFAULT_DB, DEFAULT_MACHINES } from '../options.ts';

/* The flags that several commands share, and the parsers of their values. */

export const option = (flags: string, description: string): Option => new Option(flags, description);

export const db = (): Option =>
  option('--db <file|url>', 'a SQLite file or a postgres:// URL').env('KEELSON_DB').default(DEFAULT_DB);

export const machines = (): Option =>
  option('--machines <path>', 'a workflow file, or a folder of them').default(DEFAULT_MACHINES);

export const by = (): Option => option('--by <name>', 'who acted, for the log (default: your user name)');

export const offline = (): Option => option('--offline', 'model steps answer with their offline functions');

export const field = (what: string): Option =>
  option('-F, --field <key=value>', `${what}; key=@file reads a file`).argParser(repeated);

export const visit = (): Option =>
  option('--visit <n>', 'which one, from 1 (default: the last that failed, or the last)').argParser(whole);

export const limit = (): Option => option('--limit <n>', 'the most to list').argParser(whole).default(50);

export const cursor = (): Option => option('--cursor <cursor>', 'go on from the page before');

export const grace = (): Option =>
  option('--grace <duration>', 'how long effects in flight get to finish before it exits').argParser(
    duration,
  );

export const acting = (): Option[] => [by(), grace(), machines(), db()];

export const comment = (): Option => option('--comment <text>', 'a note for the log');

export const role = (whose: string): Option =>
  option('--role <role>', `one of ${whose} roles, for eligible`).argParser(repeated);

export const tenant = (what: string): Option => option('--tenant <name>', what).argParser(once);

export const label = (what: string): Option =>
  option('--label <label>', `${what}; repeat it for each`).argParser(repeated);

export const ofRuns = (): Option[] => [
  option('--workflow <name>', 'only of this workflow'),
  tenant('only of this tenant'),
  label('only with this label'),
];

export const runFilters = (): Option[] => [
  ...ofRuns(),
  option('--status <status>', 'only with this status').choices(['running', 'waiting', 'done']),
  option('--outcome <outcome>', 'only with this outcome').choices([
    'verified',
    'unverified',
    'partial',
    'failed',
    'incomplete',
  ]),
  option('--state <path>', 'only in this state'),
  option('--needs <what>', 'only those that wait for an operator').choices(['settlement', 'migration']),
  option('--since <time>', 'only those started at or after this').argParser(moment),
  option('--until <time>', 'only those started before this').argParser(moment),
];

/** For a command that acts on all that match. A filter given twice would keep only its last value, so that is refused. */
export const bulk = (): Option[] => [
  option('--all', 'every run that the filters match'),
  ...runFilters().map((filter) => {
    const { parseArg = (value: string) => value } = filter;
    if (filter.name() === 'label') return filter;
    return filter.argParser((value, before: unknown) =>
      parseArg.call(filter, once(value, before), undefined),
    );
  }),
  option('--yes', 'do not ask first'),
  option('--rate <n>', 'the most runs in a second (default: 10)').argParser(whole),
];

export const serving = (): Option[] => [
  option('--port <n>', 'with 0 the system picks one (default: 4100)').env('PORT').argParser(whole),
  option('--host <address>', 'any but loopback needs KEELSON_TOKENS (default: 127.0.0.1)'),
  option('--allow-host <name>', 'a further host name to answer to').argParser(repeated),
  option('--allow-origin <url>', 'a site whose pages may call the API').argParser(repeated),
  offline(),
  grace(),
  db(),
];

export function repeated(value: string, before: readonly string[] = []): string[] {
  return [...before, value];
}

function once(value: string, before: unknown): string {
  if (before === undefined) return value;
  throw new InvalidArgumentError('It can be given only once.');
}

export function whole(value: string): number {
  if (/^\d{1,15}$/.test(value)) return Number(value);
  throw new InvalidArgumentError('It must be a whole number.');
}

export function dollars(value: string): number {
  if (/^\d{1,6}(\.\d+)?$/.test(value)) return Number(value);
  throw new InvalidArgumentError('Write dollars as a plain number, such as 0.25.');
}

/** A bare number is refused: `--older-than 30` must not mean 30 milliseconds. */
export function duration(value: string): number {
  const ms = parseDuration(value);
  if (ms !== undefined) return ms;
  throw new InvalidArgumentError('Write a duration with its unit, such as 30s, 5m, 2h or 30d.');
}

/** A duration ago, or an ISO 8601 time. A date alone is midnight here, as the times that are printed are local. */
export function moment(value: string): Date {
  const ago = parseDuration(value);
  const day = /^\d{4}-\d\d-\d\d/.exec(value)?.[0];
  const time = new Date(ago === undefined ? value.replace(/^.{10}$/, '$&T00:00') : Date.now() - ago);
  const isReal = ago !== undefined || (day !== undefined && new Date(day).toJSON()?.startsWith(day));
  if (isReal && !Number.isNaN(time.getTime())) return time;
  throw new InvalidArgumentError(
    'Write a time as 2027-01-31 or 2027-01-31T09:00Z, or how long ago, as 2h or 7d.',
  );
}
