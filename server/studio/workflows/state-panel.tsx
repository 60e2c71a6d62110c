import type { ComponentChildren, VNode } from 'preact';
import { own } from '../../../src/core/data.ts';
import type { Finding } from '../../../src/core/finding.ts';
import type { Layout } from '../../../src/diagram/geometry.ts';
import { stepCaption } from '../../../src/diagram/step-caption.ts';
import type { Resource } from '../api/use-resource.ts';
import type { WorkflowDetail } from '../api/workflow.ts';
import { type ScopedState, statesOf } from '../../../src/core/chart-states.ts';
import { amend, useRoute } from '../route.ts';
import { LookIcon } from '../ui/icon.tsx';
import { Detail, Facts, Section } from '../ui/section.tsx';
import { Findings } from './findings.tsx';
import { StateLink } from './state-link.tsx';
import { StepDetail } from './step-detail.tsx';

export type TabProps = { workflow: WorkflowDetail; layout: Resource<Layout> };

/** The picked state is in the address. Picking it again lets go of it. */
export function useSelection(): { selected?: string; onSelect: (state: string) => void } {
  const selected = useRoute().query.get('state') ?? undefined;
  return { selected, onSelect: (state) => amend({ state: state === selected ? undefined : state }) };
}

type Props = TabProps & { findings?: readonly Finding[]; children: ComponentChildren };

/** The panel beside a workflow's chart: the picked state, or else `children`, which keep what was typed in them. */
export function StatePanel({ workflow, layout, findings = [], children }: Props): VNode {
  const { selected } = useSelection();
  const found = selected === undefined ? undefined : statesOf(workflow.chart).get(selected);
  const first = found?.state.invokes[0];
  const pinned = findings.filter(({ state }) => state === selected);
  return (
    <aside class="panel" aria-label="Details">
      {found && (
        <Detail
          key={selected}
          title={selected ?? ''}
          icon={first && <LookIcon look={stepCaption(first.step, undefined).look} />}
          onClose={() => amend({ state: undefined })}
        >
          {pinned.length > 0 && (
            <Section title="Findings">
              <Findings findings={pinned} />
            </Section>
          )}
          {found.state.invokes.map(({ key, step }) => (
            <StepDetail key={key} step={step} schemas={own(workflow.steps, found.scope + key)} />
          ))}
          <StateDetail {...found} layout={layout.data} />
        </Detail>
      )}
      <div hidden={found !== undefined}>{children}</div>
    </aside>
  );
}

function StateDetail({ state, chart, scope, layout }: ScopedState & { layout?: Layout }): VNode {
  const ways = chart.transitions.filter(({ source, targets }) => source === state.path && targets.length > 0);
  const silenced = Object.entries(state.allow).map(([rule, reason]) => [`Allows ${rule}`, reason]);
  // The layout has the labels already, and making them here would need a JavaScript parser.
  const labelOf = (id: string): string | undefined =>
    layout?.arrows.find(({ transition }) => transition === scope + id)?.tooltip;
  return (
    <Section title="State">
      {state.description && <p>{state.description}</p>}
      <Facts rows={{ Type: state.type, Tags: state.tags.join(', '), ...Object.fromEntries(silenced) }} />
      <ul class="stack tight">
        {ways.map(({ id, trigger, targets }) => (
          <li key={id}>
            <code>{labelOf(id) || trigger.type}</code>
            {targets.map((target) => (
              <>
                {' → '}
                <StateLink state={scope + target}>{target || chart.name}</StateLink>
              </>
            ))}
          </li>
        ))}
      </ul>
    </Section>
  );
}
