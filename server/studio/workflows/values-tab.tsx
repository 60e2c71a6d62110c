import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { ValueSummary } from '../../../src/check/summary/values.ts';
import { itemStep, statesOf } from '../../../src/core/chart-states.ts';
import type { ChartStep } from '../../../src/core/chart.ts';
import { isRecord, own } from '../../../src/core/data.ts';
import type { JsonSchema } from '../../../src/core/schema.ts';
import { useReview, type WorkflowDetail } from '../api/workflow.ts';
import { Chart } from '../chart/chart.tsx';
import type { Pin } from '../chart/picture.tsx';
import { hrefWith, useRoute } from '../route.ts';
import { Section } from '../ui/section.tsx';
import { Pending } from '../ui/states.tsx';
import { StateLink } from './state-link.tsx';
import { StatePanel, type TabProps, useSelection } from './state-panel.tsx';

const WRITERS = {
  input: 'the input',
  event: 'an event',
  code: 'code',
  model: 'a model',
  person: 'a person',
} as const;

/** A step, with the fields that its schemas list. */
type Site = { state: string; step: ChartStep; takes: string[]; gives: string[] };

/** Who can write each field of each effect and of the output, and who is shown it. */
export function ValuesTab({ workflow, layout }: TabProps): VNode {
  const { data, error } = useReview(layout.data ? workflow.name : undefined);
  const field = useRoute().query.get('field') ?? undefined;
  const values = data?.summary.values;
  const sites = useMemo(() => sitesOf(workflow), [workflow]);
  const pins = useMemo(
    () => (field === undefined ? exitPins(values ?? []) : fieldPins(sites, field)),
    [values, sites, field],
  );
  return (
    <>
      <Chart layout={layout} pins={pins} {...useSelection()} />
      <StatePanel workflow={workflow} layout={layout}>
        {values ? (
          <Section title="Who can write what leaves">
            <p class="muted">
              {values.length === 0
                ? 'This workflow has no effect and no output.'
                : field === undefined
                  ? 'Pick a field to see on the chart which steps write it and are shown it.'
                  : `The chart marks each step whose schema has a field named ${field}, on any route. It does not follow a value that is renamed.`}
            </p>
          </Section>
        ) : (
          <Pending error={error} what="the values" />
        )}
        {[...new Set(values?.map(({ state }) => state))].map((state) => (
          <Exit
            key={state}
            state={state}
            rows={values?.filter((row) => row.state === state) ?? []}
            sites={sites}
            picked={field}
          />
        ))}
      </StatePanel>
    </>
  );
}

function sitesOf({ chart, steps }: WorkflowDetail): Site[] {
  const fieldsOf = (schema?: JsonSchema | null): string[] =>
    isRecord(schema?.properties) ? Object.keys(schema.properties) : [];
  return [...statesOf(chart)].flatMap(([path, { state, scope }]) =>
    state.invokes.map(({ key, step }) => {
      const schemas = own(steps, scope + key);
      const { input, output } = schemas?.each ?? schemas ?? {};
      return {
        state: path,
        step: { ...itemStep(step), name: step.name },
        takes: fieldsOf(input),
        gives: fieldsOf(output),
      };
    }),
  );
}

function exitPins(values: readonly ValueSummary[]): Map<string, Pin> {
  const pins = new Map<string, Pin>();
  for (const state of new Set(values.flatMap((row) => row.state ?? []))) {
    const written = values.filter((row) => row.state === state && row.sources.includes('model'));
    const unseen = written.filter(({ seen }) => seen === 'not always');
    const [rows, what, tone] =
      unseen.length > 0
        ? ([unseen, 'may be unseen', 'warn'] as const)
        : ([written, 'from a model', 'info'] as const);
    const label = `${rows.map((row) => row.field).join(', ')} ${what}`;
    if (rows.length > 0) pins.set(state, { text: `${rows.length} ${what}`, tone, label });
  }
  return pins;
}

function fieldPins(sites: readonly Site[], field: string): Map<string, Pin> {
  const roleOf = ({ step: { approval, gate, effect, model, child }, takes, gives }: Site): string | false => {
    if (approval?.editable.includes(field)) return 'may edit it';
    if (gate) return takes.includes(field) && 'is shown it';
    if (effect && takes.includes(field)) return 'takes it';
    return gives.includes(field) && (model ? 'writes it' : child ? 'gives it' : 'computes it');
  };
  return new Map(
    sites.flatMap((site) => {
      const text = roleOf(site);
      const tone = site.step.model && !site.step.gate ? 'warn' : 'info';
      return text ? [[site.state, { text, tone, label: `${site.step.name} ${text}` }] as const] : [];
    }),
  );
}

type ExitProps = {
  state: string | null;
  rows: readonly ValueSummary[];
  sites: readonly Site[];
  picked?: string;
};

function Exit({ state, rows, sites, picked }: ExitProps): VNode {
  const effects = sites
    .filter((site) => site.state === state && site.step.effect)
    .map(({ step }) => step.name);
  const approvals = sites.filter(({ step }) => step.approval?.covers.some((name) => effects.includes(name)));
  return (
    <Section
      title={state === null ? 'The output' : `The effect in ${state}`}
      aside={state !== null && <StateLink state={state}>Details</StateLink>}
    >
      <ul class="stack tight values">
        {rows.map(({ field, sources, seen, basis }) => (
          <li key={field}>
            <p class="row spread">
              {field ? (
                <a
                  href={hrefWith(field === picked ? { field: undefined } : { field, open: '*' })}
                  aria-current={field === picked}
                >
                  {field}
                </a>
              ) : (
                '(all of it)'
              )}
              {seen === 'not always' && <span class="chip warn">Not always shown to a gate</span>}
            </p>
            <p>
              From {sources.map((source) => WRITERS[source]).join(', ') || 'nobody'}
              {seen === 'always' && '; always shown to a gate'}
              <span class="muted">{basis === 'graph' ? ' (proved)' : ' (on samples, not proved)'}</span>
            </p>
            {field && approvals.map((site) => <p class="muted">{whatItSees(site, field)}</p>)}
          </li>
        ))}
      </ul>
    </Section>
  );
}

function whatItSees({ state, step: { approval }, takes }: Site, field: string): string | undefined {
  // A schema that lists no fields may hold any.
  if (takes.length === 0) return undefined;
  if (!takes.includes(field)) return `The approval in ${state} has no field of this name.`;
  const edits = approval?.editable.includes(field) ? ' and may edit it' : '';
  return `The person in ${state} sees it${edits}${approval?.auto ? ', unless the approval is automatic' : ''}.`;
}
