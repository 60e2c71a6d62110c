import type { VNode } from 'preact';
import type { CaseResult, Comparison, EvaluationReport } from '../../../src/core/evaluation-report.ts';
import {
  baselineOf,
  conclusionOf,
  hasBar,
  passesOf,
  percent,
  points,
  sizeOf,
  subjectOf,
  whyOf,
} from '../../../src/core/evaluation-words.ts';
import { count, dollars, figure, moment } from '../ui/format.ts';
import { Meter } from '../ui/section.tsx';
import { Notice } from '../ui/states.tsx';
import { Text } from '../ui/value.tsx';
import { Some } from './some.tsx';

const CASES_SHOWN = 20;

export function EvaluationView({ report, workflow }: { report: EvaluationReport; workflow: string }): VNode {
  const { passRate, comparison, results, smallestDifference } = report;
  const least = report.require.passRate;
  const [regressed, improved] = [new Set(comparison?.regressed), new Set(comparison?.improved)];
  const others = results.filter(
    (each) => passesOf(each) < each.trials.length && !regressed.has(each.id) && !improved.has(each.id),
  );
  const tone = !report.passed
    ? 'bad'
    : hasBar(report) && comparison?.verdict !== 'unclear'
      ? 'good'
      : 'unverified';
  return (
    <>
      {report.workflow !== workflow && (
        <Notice tone="warn">
          This is an evaluation of {report.workflow}, not of {workflow}.
        </Notice>
      )}
      <header class={`card conclusion ${tone}`}>
        <h2>{conclusionOf(report)}</h2>
        <p>
          {subjectOf(report)}: {sizeOf(report)}. {moment(report.createdAt)}, at {dollars(report.perTrial.usd)}{' '}
          a trial.
        </p>
      </header>
      {report.warnings.map((warning) => (
        <Notice tone="warn">{warning}</Notice>
      ))}
      <div class="cards">
        <section class="card stack tight">
          <h2>Pass rate: {percent(passRate.value)}</h2>
          <p>
            95% interval {percent(passRate.low)} to {percent(passRate.high)}
          </p>
          <Interval {...passRate} from={0} to={1} ends={['0%', '100%']} mark={least} />
          {least !== undefined && <p class="muted">The upright line marks the required {percent(least)}.</p>}
          <p class="muted">
            {smallestDifference === null
              ? 'These cases are too few to show any change.'
              : `These cases cannot detect a change of less than ${points(smallestDifference).slice(1)} points.`}
          </p>
        </section>
        {comparison && <Change comparison={comparison} />}
        <section class="card stack tight">
          <h2>Right in each field</h2>
          {report.fields.map(({ name, passed, of }) => (
            <Meter
              key={name}
              label={name}
              used={passed}
              of={of}
              text={`${figure(passed)} of ${count(of, 'trial')}`}
            />
          ))}
        </section>
      </div>
      <Cases title="Worse than in the baseline" cases={results.filter(({ id }) => regressed.has(id))} />
      <Cases title="Better than in the baseline" cases={results.filter(({ id }) => improved.has(id))} />
      <Cases
        title={comparison ? 'Other cases that miss' : 'Cases that miss'}
        cases={others.sort((a, b) => passesOf(a) - passesOf(b))}
      />
    </>
  );
}

function Change({ comparison }: { comparison: Comparison }): VNode {
  const { difference, low, high, verdict, unpaired } = comparison;
  const reach = Math.min(1, Math.ceil(Math.max(-low, high, 0.01) * 10) / 10);
  const left = unpaired.added + unpaired.removed + unpaired.changed;
  return (
    <section class={`card stack tight ${{ better: 'good', worse: 'bad', unclear: 'unverified' }[verdict]}`}>
      <h2>
        Change: {points(difference)} points, {verdict}
      </h2>
      <p>
        95% interval {points(low)} to {points(high)}
      </p>
      <Interval
        value={difference}
        low={low}
        high={high}
        from={-reach}
        to={reach}
        ends={[points(-reach), points(reach)]}
        mark={0}
      />
      <p class="muted">The upright line marks no change. The baseline passed {baselineOf(comparison)}.</p>
      {left > 0 && <p class="muted">Left out, as only one side has them: {count(left, 'case')}.</p>}
    </section>
  );
}

type IntervalProps = EvaluationReport['passRate'] & {
  from: number;
  to: number;
  ends: readonly [string, string];
  mark?: number;
};

/** The text beside it has the same figures, so it is hidden from screen readers. */
function Interval({ value, low, high, from, to, ends, mark }: IntervalProps): VNode {
  const at = (point: number): string => `${(100 * (point - from)) / (to - from)}%`;
  return (
    <div aria-hidden="true">
      <div class="interval">
        <span class="range" style={{ left: at(low), width: at(from + high - low) }} />
        {mark !== undefined && <span class="mark" style={{ left: at(mark) }} />}
        <span class="estimate" style={{ left: at(value) }} />
      </div>
      <p class="row spread muted">
        <span>{ends[0]}</span>
        <span>{ends[1]}</span>
      </p>
    </div>
  );
}

function Cases({ title, cases }: { title: string; cases: readonly CaseResult[] }): VNode | null {
  if (cases.length === 0) return null;
  const row = (each: CaseResult): VNode => (
    <>
      <p class="row spread">
        <strong>{each.id}</strong>
        <span class="muted">
          passed {passesOf(each)} of {count(each.trials.length, 'trial')}
        </span>
      </p>
      {[...new Set(each.trials.filter(({ pass }) => !pass).map(whyOf))].map((why) => (
        <Text text={why} />
      ))}
    </>
  );
  return (
    <section class="card stack tight" aria-label={title}>
      <h2>
        {title}: {figure(cases.length)}
      </h2>
      <Some items={cases} first={CASES_SHOWN} row={row} />
    </section>
  );
}
