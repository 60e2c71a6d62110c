import { roundUsd } from '../core/cost.ts';
import {
  type CaseResult,
  type EvaluationReport,
  REPORT_FORMAT,
  type TrialResult,
} from '../core/evaluation-report.ts';
import { OUTAGES } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import { compare, rateOf } from './baseline.ts';
import { rateInterval, smallestDifference, sum } from './statistics.ts';

type Measured = Pick<
  EvaluationReport,
  | 'workflow'
  | 'step'
  | 'models'
  | 'offline'
  | 'require'
  | 'trials'
  | 'usd'
  | 'ms'
  | 'calls'
  | 'scores'
  | 'results'
>;

export function toReport(
  { results, scores, ...measured }: Measured,
  baseline: EvaluationReport | undefined,
): EvaluationReport {
  const trials = trialsOf({ results });
  const value = trials.filter(({ pass }) => pass).length / trials.length;
  const comparison = baseline && compare(results, baseline);
  const ids = (has: (rate: number) => boolean): string[] =>
    results.filter((each) => has(rateOf(each))).map(({ id }) => id);
  const report: EvaluationReport = {
    format: REPORT_FORMAT,
    passed: value >= (measured.require.passRate ?? 0) && comparison?.verdict !== 'worse',
    cases: results.length,
    passRate: { value, ...rateInterval(value, results.length) },
    ...(comparison && { comparison }),
    ...measured,
    createdAt: new Date().toISOString(),
    smallestDifference: smallestDifference(comparison?.paired ?? results.length, measured.trials),
    perTrial: {
      usd: roundUsd(sum(trials.map(({ usd }) => usd)) / trials.length),
      ms: Math.round(sum(trials.map(({ ms }) => ms)) / trials.length),
    },
    fields: accuracyOf(results),
    failed: ids((rate) => rate === 0),
    flaky: ids((rate) => rate > 0 && rate < 1),
    warnings: [],
    scores,
    results,
  };
  return {
    ...report,
    warnings: [...ownWarnings(report), ...(baseline ? baselineWarnings(report, baseline) : [])],
  };
}

function trialsOf({ results }: Pick<EvaluationReport, 'results'>): TrialResult[] {
  return results.flatMap(({ trials }) => trials);
}

function accuracyOf(results: readonly CaseResult[]): EvaluationReport['fields'] {
  const fields = new Map<string, EvaluationReport['fields'][number]>();
  for (const { checks, trials } of results) {
    for (const name of checks) {
      const tally = memoize(fields, name, () => ({ name, passed: 0, of: 0 }));
      tally.of += trials.length;
      tally.passed += trials.filter(
        ({ error, misses }) => !error && misses.every((miss) => miss.name !== name),
      ).length;
    }
  }
  return [...fields.values()];
}

function unanswered(report: EvaluationReport): number {
  return trialsOf(report).filter(({ error }) => OUTAGES.some((code) => code === error?.code)).length;
}

function ownWarnings(report: EvaluationReport): string[] {
  const trials = trialsOf(report);
  const fallbacks = trials.filter(({ fallback, error }) => fallback && !error).length;
  const byModel = report.results.filter(({ labelledBy }) => labelledBy?.toLowerCase() === 'model').length;
  const lost = unanswered(report);
  return [
    report.offline && 'It ran offline, so it measures the offline functions and no model.',
    lost > 0 && `No model answered in ${lost} of ${trials.length} trials. They count as failed.`,
    fallbacks > 0 && `A fallback answered in the model's place in ${fallbacks} of ${trials.length} trials.`,
    report.calls.cached > 0 &&
      report.models.some((name) => name.includes('/')) &&
      'The cache knows a provider only by its name. If that now stands for another server or client, use --no-cache.',
    byModel > 0 &&
      `A model labelled ${byModel} of ${report.cases} cases, so the labels may share a model's mistakes.`,
  ].filter((warning) => warning !== false);
}

function baselineWarnings(report: EvaluationReport, baseline: EvaluationReport): string[] {
  const subjectOf = ({ workflow, step }: EvaluationReport): string =>
    step ? `${workflow}'s ${step}` : workflow;
  const unpaired = Object.entries(report.comparison?.unpaired ?? {}).filter(([, cases]) => cases > 0);
  const rewritten = Object.keys(report.scores).filter(
    (name) => report.scores[name] !== baseline.scores[name],
  );
  const lost = unanswered(baseline);
  return [
    unpaired.length > 0 &&
      `The comparison leaves out the cases that differ from the baseline's: ${unpaired.map(([how, cases]) => `${cases} ${how}`).join(', ')}.`,
    subjectOf(baseline) !== subjectOf(report) && `The baseline is of ${subjectOf(baseline)}.`,
    baseline.offline && !report.offline && 'The baseline ran offline.',
    !baseline.offline && report.offline && 'The baseline did not run offline.',
    lost > 0 && `No model answered in ${lost} of the baseline's trials, which lowers its pass rate.`,
    rewritten.length > 0 &&
      `The difference may come from the grading, which has changed: ${rewritten.join(', ')}.`,
  ].filter((warning) => warning !== false);
}
