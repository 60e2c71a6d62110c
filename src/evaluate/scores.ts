import { type Data, equal, isList, isRecord, own } from '../core/data.ts';
import { parseIsoTime } from '../core/dates.ts';
import { digest } from '../core/digest.ts';
import type { Miss } from '../core/evaluation-report.ts';
import { attachedStep, type Step } from '../core/step.ts';
import type { Expectation } from './cases/case.ts';
import { badEvaluation } from './subject.ts';
import type { EvaluationOptions, Trial } from './types.ts';

/** A user's function, or a judge or a check. `digest` follows a function's source, or a judge's model and criteria. */
export type Scorer = { readonly name: string; readonly digest: string } & (
  | { readonly run: (trial: Trial) => unknown }
  | { readonly gate: Step }
);

/** With `all`, the one score takes the place of equality. */
export type Scores = { readonly scorers: readonly Scorer[]; readonly all: boolean };

const LONGEST_VALUE = 300;

export function readScores(given: EvaluationOptions['score']): Scores {
  if (given === undefined) return { scorers: [], all: false };
  if (!isRecord(given) || attachedStep(given)) return { scorers: [toScorer('score', given)], all: true };
  return { scorers: Object.entries(given).map(([name, each]) => toScorer(name, each)), all: false };
}

function toScorer(name: string, given: unknown): Scorer {
  if (typeof given === 'function') {
    // Loaders lay the same code out differently.
    return { name, digest: digest(String(given).replace(/[\s;,'"()]/g, '')), run: (trial) => given(trial) };
  }
  const gate = isRecord(given) ? attachedStep(given) : undefined;
  if (!gate || (gate.traits.gate !== 'judge' && gate.traits.gate !== 'check'))
    throw badEvaluation(`the score "${name}" must be a function, a judge() or a check().`);
  const { model } = gate.traits;
  return { name, digest: digest([model?.name, model?.system]), gate };
}

export function missOf({ name, path, value }: Expectation, output: Data): Miss | undefined {
  const actual = path.reduce((part, key) => (isRecord(part) ? own(part, key) : undefined), output);
  return matches(value, actual) ? undefined : { name, expected: shown(value), actual: shown(actual) };
}

/** Equality, but that a file gives a Date as text where no schema says that it is one. */
function matches(expected: Data, actual: Data): boolean {
  if (actual instanceof Date && typeof expected === 'string') return equal(parseIsoTime(expected), actual);
  if (isList(expected) && isList(actual))
    return expected.length === actual.length && expected.every((item, index) => matches(item, actual[index]));
  if (!isRecord(expected) || !isRecord(actual)) return equal(expected, actual);
  return Object.keys({ ...expected, ...actual }).every((key) =>
    matches(own(expected, key), own(actual, key)),
  );
}

export function shown(value: Data): string {
  return cut(JSON.stringify(value) ?? 'nothing');
}

export function cut(text: string): string {
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
}
