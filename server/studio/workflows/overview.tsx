import type { VNode } from 'preact';
import type { Summary } from '../../../src/check/summary.ts';
import type { EndingSummary } from '../../../src/check/summary/endings.ts';
import type { Ceiling } from '../../../src/check/summary/most.ts';
import { formatDuration } from '../../../src/core/duration.ts';
import { stepCaption } from '../../../src/diagram/step-caption.ts';
import { LOOKS } from '../../../src/diagram/looks.ts';
import { connection } from '../api/connection.ts';
import type { Resource } from '../api/use-resource.ts';
import type { Review, WorkflowDetail } from '../api/workflow.ts';
import { itemStep, statesOf } from '../../../src/core/chart-states.ts';
import { useStore } from '../store.ts';
import { dollars, figure } from '../ui/format.ts';
import { Icon, LookIcon } from '../ui/icon.tsx';
import { Badge } from '../ui/outcome.tsx';
import { Facts, Section } from '../ui/section.tsx';
import { Notice, Refusal } from '../ui/states.tsx';
import { Findings } from './findings.tsx';
import { SchemaSection } from './schema.tsx';
import { StateLink } from './state-link.tsx';

export function Overview({
  workflow,
  review,
}: {
  workflow: WorkflowDetail;
  review: Resource<Review>;
}): VNode {
  const { findings, summary } = review.data ?? {};
  const isOutdated = Boolean(useStore(connection).status?.loadError);
  return (
    <>
      <Section title="Findings">
        <Refusal error={review.error} />
        {!findings && !review.error && <p class="muted">Checking the chart…</p>}
        {isOutdated && (
          <Notice tone="warn">
            Your latest save did not load, so it has not been checked. This page is of the version before,
            which still runs.
          </Notice>
        )}
        {findings?.length === 0 && !isOutdated && (
          <p class="row good">
            <Icon name="tick" /> No errors and no warnings
          </p>
        )}
        <Findings findings={findings ?? []} />
      </Section>
      <Steps workflow={workflow} />
      {summary && summary.endings.length > 0 && (
        <Section title="What checks the result">
          <ul class="stack tight">
            {summary.endings.map((ending) => (
              <Ending key={ending.state} ending={ending} />
            ))}
          </ul>
        </Section>
      )}
      <Limits workflow={workflow} summary={summary} />
      <SchemaSection title="Input" schema={workflow.input} />
      <SchemaSection title="Output" schema={workflow.output} />
      {Object.entries(workflow.events ?? {}).map(([type, schema]) => (
        <SchemaSection key={type} title={`Event ${type}`} schema={schema} />
      ))}
    </>
  );
}

function Steps({ workflow }: { workflow: WorkflowDetail }): VNode | null {
  const steps = [...statesOf(workflow.chart)].flatMap(([path, { state }]) =>
    state.invokes.map(({ step }) => ({ path, step })),
  );
  if (steps.length === 0) return null;
  return (
    <Section title="Who decides at each step">
      <ul class="picks">
        {steps.map(({ path, step }) => {
          const { look } = stepCaption(step, undefined);
          const why = step.why ?? itemStep(step).why;
          return (
            <li>
              <StateLink state={path} look="pick">
                <LookIcon look={look} />
                <span class="name">{path || workflow.name}</span>
                <span class="muted">{LOOKS[look].label}</span>
                {why && <span class="under muted">{why}</span>}
              </StateLink>
            </li>
          );
        })}
      </ul>
    </Section>
  );
}

function Ending({ ending: { state, outcome, checkedBy, unchecked } }: { ending: EndingSummary }): VNode {
  const gates = checkedBy.map((gate) => `${gate.state}${gate.auto ? ' (which may be automatic)' : ''}`);
  return (
    <li>
      <p class="row spread">
        <StateLink state={state} />
        {outcome && <Badge of={{ status: 'done', outcome }} />}
      </p>
      {!outcome && (
        <p class="muted">
          {gates.length > 0
            ? `Always passes ${gates.join(', ')}.`
            : 'Can be reached without passing a check.'}
          {unchecked.length > 0 && ` The work of ${unchecked.join(', ')} can get here unchecked.`}
        </p>
      )}
    </li>
  );
}

function Limits({ workflow, summary }: { workflow: WorkflowDetail; summary?: Summary }): VNode {
  const { limits, schedule, version } = workflow;

  const most = (limit: number | null, show: typeof figure, ceiling?: Ceiling): string => {
    const budget = limit === null ? 'no limit' : show(limit);
    const proved = ceiling?.limitedBy === 'chart' ? ceiling.most : null;
    return proved === null ? budget : `${show(proved)}, by the chart (budget: ${budget})`;
  };
  return (
    <Section title="The most that a run can use">
      <Facts
        rows={{
          Cost: most(limits.usd, dollars, summary?.usd),
          'Model calls': most(limits.modelCalls, figure, summary?.modelCalls),
          Tokens: limits.tokens !== null && figure(limits.tokens),
          Steps: most(limits.steps, figure),
          'Working time': most(limits.time, formatDuration),
          Schedule: schedule && `${schedule.cron} (${schedule.timezone})`,
          Version: version > 1 && version,
        }}
      />
    </Section>
  );
}
