import type { CaseResult, Comparison, EvaluationReport, TrialResult } from './evaluation-report.ts';
import { count } from './text.ts';

/* An evaluation in words, which are the same on the command line and in the studio. */

export function passesOf({ trials }: CaseResult): number {
  return trials.filter(({ pass }) => pass).length;
}

export function subjectOf({ workflow, step }: EvaluationReport): string {
  return step === null ? workflow : `${workflow}, step ${step}`;
}

export function sizeOf({ cases, trials, offline, models }: EvaluationReport): string {
  const each = trials > 1 ? [`${trials} trials each`] : [];
  return [count(cases, 'case'), ...each, ...(offline ? ['offline'] : models)].join(', ');
}

export function baselineOf({ baseline, paired, improved, regressed }: Comparison): string {
  const models = baseline.models.length > 0 ? ` with ${baseline.models.join(', ')}` : '';
  return `${percent(baseline.passRate)}${models} on ${count(paired, 'paired case')}; now ${improved.length} better and ${regressed.length} worse`;
}

export function hasBar({ require, comparison }: EvaluationReport): boolean {
  return require.passRate !== undefined || comparison !== undefined;
}

export function conclusionOf(report: EvaluationReport): string {
  if (!hasBar(report)) return 'Measured only: there is no require or baseline to hold it to.';
  const { passed, passRate, comparison } = report;
  const least = report.require.passRate;
  const verdicts = {
    better: 'it is better than the baseline',
    worse: 'it is worse than the baseline',
    unclear: 'these cases do not show whether it is better or worse',
  };
  const reasons = [
    least !== undefined &&
      `the pass rate ${passRate.value >= least ? 'meets' : 'is below'} the required ${percent(least)}`,
    comparison && verdicts[comparison.verdict],
  ];
  return `${passed ? 'Passed' : 'Failed'}: ${reasons.filter(Boolean).join('; ')}.`;
}

export function whyOf(trial: TrialResult | undefined): string {
  if (trial?.error) return `${trial.error.code}: ${trial.error.message}`;
  const misses = (trial?.misses ?? []).map(({ name, expected, actual, reason = 'did not pass' }) =>
    expected === undefined ? `${name}: ${reason}` : `${name}: ${actual}, expected ${expected}`,
  );
  return misses.join('; ');
}

/** Never rounded to 0% or 100%, which would say that none or all passed. */
export function percent(share: number): string {
  const tenths = share > 0 && share < 1 ? Math.min(999, Math.max(1, Math.round(share * 1000))) : share * 1000;
  return `${tenths / 10}%`;
}

/** A small one keeps a digit, so that an interval which leaves out 0 does not seem to end there. */
export function points(share: number): string {
  const size = Math.abs(share * 100);
  return (
    (share > 0 ? '+' : share < 0 ? '-' : '') + Number(size < 0.1 ? size.toPrecision(1) : size.toFixed(1))
  );
}
