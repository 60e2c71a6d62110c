import { type Data, formatPath, isRecord } from '../../core/data.ts';
import { withDates } from '../../core/dates.ts';
import { digest } from '../../core/digest.ts';
import { KeelsonError } from '../../core/errors.ts';
import { parse, type Schema } from '../../core/schema.ts';
import { noSuchField } from '../../core/strays.ts';
import { suggest } from '../../core/suggest.ts';
import { ValueType } from './value-type.ts';

/** One input, and what should come of it. */
export type EvaluationCase = {
  readonly id?: string | number;
  readonly input?: unknown;
  /** In place of `input`: a step's input as its schema has parsed it. `keelson cases` writes it after a transform. */
  readonly parsedInput?: unknown;
  /** The output, or those of its fields that matter. */
  readonly expected?: unknown;
  /** For a whole workflow, the state in which the run should end or wait. */
  readonly state?: string;
  /** Who said what is expected, such as `person` or `model`. */
  readonly labelledBy?: string;
  readonly note?: string;
};

export const CASE_KEYS = ['id', 'input', 'parsedInput', 'expected', 'state', 'labelledBy', 'note'] as const;

const MAX_CASES = 100_000;

/** A case as it was written. `where` names its place, or that of one of its parts. */
export type Written = { readonly value: unknown; readonly where: (part?: string) => string };

/** What cases are held to. */
export type CaseTypes = {
  readonly input?: Schema;
  readonly output?: Schema;
  /** The states that a case can expect. Absent for a step. */
  readonly states?: readonly string[];
  /** The names of the scores. Each takes the place of equality for the field of its name, if there is one. */
  readonly scores: readonly string[];
  /** One score takes the place of equality for all fields. */
  readonly scoresAll: boolean;
};

/** A value that the output must have at a path. */
export type Expectation = { readonly name: string; readonly path: readonly string[]; readonly value: Data };

/** A case that has been checked. */
export type Case = {
  readonly id: string;
  /** What the run is started with. */
  readonly input: Data;
  readonly isParsed: boolean;
  readonly parsedInput: Data;
  readonly expected: Data;
  readonly expectations: readonly Expectation[];
  readonly state?: string;
  readonly labelledBy?: string;
  readonly digest: string;
  /** Tells its answers in the cache from those of another case with the same input. */
  readonly cacheKey: string;
};

type Refuse = (part: string, problem: string) => never;

export function badCase(where: string, problem: string): KeelsonError {
  return new KeelsonError('invalid_input', `${where}: ${problem}`);
}

/** Checks every case before any runs, so that no money is spent on a file that must be mended. */
export function toCases(written: readonly Written[], types: CaseTypes, source: string): Case[] {
  if (written.length === 0) throw badCase(source, 'there are no cases.');
  if (written.length > MAX_CASES)
    throw new KeelsonError('limit_exceeded', `${source} has more than ${MAX_CASES} cases. Split it.`);
  const places = new Map<string, Written>();
  const twins = new Map<string, number>();
  return written.map((each, index) => {
    const refuse: Refuse = (part, problem) => {
      throw badCase(each.where(part || undefined), problem);
    };
    const read = toCase(each.value, types, refuse);
    const id = read.id ?? `#${index + 1}`;
    const earlier = places.get(id);
    if (earlier) refuse('id', `"${id}" is also the id of ${earlier.where()}. Give each case its own.`);
    places.set(id, each);
    const input = digest(read.input);
    twins.set(input, (twins.get(input) ?? 0) + 1);
    return { ...read, id, cacheKey: `${input}.${twins.get(input)}` };
  });
}

function toCase(
  value: unknown,
  types: CaseTypes,
  refuse: Refuse,
): Omit<Case, 'id' | 'cacheKey'> & { readonly id?: string } {
  if (!isRecord(value)) return refuse('', 'a case is an object, such as { input, expected }.');
  const stray = Object.keys(value).find((key) => !CASE_KEYS.some((known) => known === key));
  if (stray !== undefined) refuse(stray, noSuchField(stray, CASE_KEYS));
  const text = (key: 'id' | 'state' | 'labelledBy'): string | undefined => {
    const given = value[key] ?? '';
    if (typeof given !== 'string' && typeof given !== 'number') return refuse(key, 'it must be text.');
    return String(given).trim() || undefined;
  };

  const state = text('state');
  if (state !== undefined && !types.states?.includes(state)) {
    const problem = types.states && `the workflow has no such state. ${suggest(state, types.states)}`;
    refuse('state', problem ?? 'only an evaluation of a whole workflow ends in a state.');
  }
  const kept = parse(undefined, value.expected);
  const expected = kept.ok ? kept.value : refuse('expected', kept.message);
  const expectations =
    types.scoresAll || expected === undefined
      ? []
      : expectationsOf(expected, new ValueType([types.output], 'out'), [], types, refuse);
  if (expectations.length === 0 && state === undefined && types.scores.length === 0)
    refuse('', 'it expects nothing, so it could not fail. Fill in what is expected, or remove the case.');

  const inputs = inputOf(value.input, value.parsedInput, types, refuse);
  const fingerprint = digest([inputs.input, expected, state]);
  const labelledBy = text('labelledBy');
  return { id: text('id'), ...inputs, expected, expectations, state, labelledBy, digest: fingerprint };
}

function inputOf(
  given: Data,
  parsedInput: Data,
  types: CaseTypes,
  refuse: Refuse,
): Pick<Case, 'input' | 'isParsed' | 'parsedInput'> {
  const isParsed = parsedInput !== undefined;
  if (isParsed && given !== undefined) refuse('parsedInput', 'give this or input, not both.');
  if (isParsed && types.states) refuse('parsedInput', 'a whole workflow takes input.');
  const schema = isParsed ? undefined : types.input;
  const kept = parse(undefined, isParsed ? parsedInput : withDates(schema, given));
  const input = kept.ok ? kept.value : refuse('input', kept.message);
  refuseStrays(input, new ValueType([schema], 'in'), ['input'], refuse);
  const parsed = parse(schema, input);
  if (parsed.ok) return { input, isParsed, parsedInput: parsed.value };
  const [{ path, message } = { path: '', message: parsed.message }] = parsed.issues;
  return refuse(joined('input', path), message);
}

function joined(outer: string, path: string): string {
  return outer + (/^\[|^$/.test(path) ? '' : '.') + path;
}

function refuseStrays(value: Data, type: ValueType, path: readonly string[], refuse: Refuse): void {
  const [stray] = type.straysIn(value, path);
  if (stray) refuse(stray.path, stray.message);
}

/** An object whose schema lists its fields is held only to those that are given. Any other value must be equal. */
function expectationsOf(
  value: Data,
  type: ValueType,
  path: readonly string[],
  types: CaseTypes,
  refuse: Refuse,
): Expectation[] {
  const part = formatPath(['expected', ...path]);
  const { fields } = type;
  if (isRecord(value) && (path.length === 0 || (fields?.length && Object.keys(value).length > 0))) {
    return Object.entries(value).flatMap(([key, inner]) => {
      if (inner === undefined || types.scores.includes(formatPath([...path, key]))) return [];
      if (fields && !fields.includes(key)) refuse(`${part}.${key}`, noSuchField(key, fields));
      return expectationsOf(inner, type.field(key), [...path, key], types, refuse);
    });
  }
  refuseStrays(value, type, ['expected', ...path], refuse);
  const checked = type.check(value);
  if (!checked.ok) return refuse(part, `no output could be that. ${checked.message}`);
  return [{ name: formatPath(path) || 'output', path, value: checked.value }];
}
