import { field } from '../core/data.ts';
import { KeelsonError, messageOf } from '../core/errors.ts';
import {
  type CaseResult,
  type Comparison,
  EvaluationReport,
  REPORT_FORMAT,
} from '../core/evaluation-report.ts';
import { passesOf } from '../core/evaluation-words.ts';
import { memoize } from '../core/memoize.ts';
import { invalid, toIssue } from '../core/schema.ts';
import { readText } from './cases/read.ts';
import type { Scorer } from './scores.ts';
import { pairedDifference, sum } from './statistics.ts';

const MAX_REPORT_BYTES = 500e6;

type Known = Pick<CaseResult, 'id' | 'digest'>;

/** Reads a baseline, and refuses one that could not be compared before anything is spent. */
export async function readBaseline(
  given: EvaluationReport | string,
  cases: readonly Known[],
  scorers: readonly Scorer[],
): Promise<EvaluationReport> {
  const name = typeof given === 'string' ? given : 'The baseline';
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_input', `${name} ${problem}`);
  };
  let value: unknown = given;
  if (typeof given === 'string') {
    const text = await readText(given, MAX_REPORT_BYTES);
    try {
      value = JSON.parse(text);
    } catch (error) {
      refuse(`is not JSON, as --save writes it: ${messageOf(error)}`);
    }
  }
  if (Number(field(value, 'format')) > REPORT_FORMAT)
    refuse('was saved by a newer Keelson. Upgrade this one.');
  const parsed = EvaluationReport.safeParse(value);
  if (!parsed.success)
    return refuse(`is not a saved evaluation: ${invalid(parsed.error.issues.map(toIssue)).message}`);
  const baseline = parsed.data;

  const listed = (names: readonly string[]): string => names.toSorted().join(', ') || 'none';
  const [before, now] = [listed(Object.keys(baseline.scores)), listed(scorers.map((each) => each.name))];
  if (before !== now)
    refuse(
      `was graded with other scores (${before}) than this evaluation has (${now}). Save a new baseline.`,
    );
  if (pair(cases, baseline.results).length === 0)
    refuse('has none of these cases with the same input and expected values. Save a new baseline.');
  return baseline;
}

/** By what a case is, not by its id or its place: a case whose input or label changed is another case. */
function pair<Now extends Known>(now: readonly Now[], before: readonly CaseResult[]): [Now, CaseResult][] {
  const left = new Map<string, CaseResult[]>();
  for (const each of before.toReversed()) memoize(left, each.digest, () => []).push(each);
  return now.flatMap((each): [Now, CaseResult][] => {
    const earlier = left.get(each.digest)?.pop();
    return earlier ? [[each, earlier]] : [];
  });
}

export function rateOf(result: CaseResult): number {
  return passesOf(result) / result.trials.length;
}

export function compare(results: readonly CaseResult[], baseline: EvaluationReport): Comparison {
  const pairs = pair(results, baseline.results);
  const changes = pairs.map(([now, before]) => ({ id: now.id, change: rateOf(now) - rateOf(before) }));
  const paired = new Set(pairs.flat());
  const added = results.filter((each) => !paired.has(each));
  const removed = new Set(baseline.results.filter((each) => !paired.has(each)).map(({ id }) => id));
  const changed = added.filter(({ id }) => removed.has(id)).length;
  return {
    ...pairedDifference(changes.map(({ change }) => change)),
    paired: pairs.length,
    baseline: {
      passRate: sum(pairs.map(([, before]) => rateOf(before))) / pairs.length,
      usdPerTrial: baseline.perTrial.usd,
      models: baseline.models,
    },
    improved: changes.filter(({ change }) => change > 0).map(({ id }) => id),
    regressed: changes.filter(({ change }) => change < 0).map(({ id }) => id),
    unpaired: { added: added.length - changed, removed: removed.size - changed, changed },
  };
}
