import type { ComponentChildren, VNode } from 'preact';
import { own } from '../../../src/core/data.ts';
import type { Finding } from '../../../src/core/finding.ts';
import type { Layout } from '../../../src/diagram/geometry.ts';
import { actionsLabel, captionOf, captionText, stepCaption } from '../../../src/diagram/labels.ts';
import type { Resource } from '../api/use-resource.ts';
import type { WorkflowDetail } from '../api/workflow.ts';
import { type ScopedState, statesOf } from '../chart/states.ts';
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

type Props = { workflow: WorkflowDetail; findings?: readonly Finding[]; children: ComponentChildren };

/** The panel beside a workflow's chart: the picked state, or else `children`, which keep what was typed in them. */
export function StatePanel({ workflow, findings = [], children }: Props): VNode {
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
          <StateDetail {...found} />
        </Detail>
      )}
      <div hidden={found !== undefined}>{children}</div>
    </aside>
  );
}

function StateDetail({ state, chart, scope }: ScopedState): VNode {
  const ways = chart.transitions.filter(({ source }) => source === state.path);
  const silenced = Object.entries(state.allow).map(([rule, reason]) => [`Allows ${rule}`, reason]);
  return (
    <Section title="State">
      {state.description && <p>{state.description}</p>}
      <Facts
        rows={{
          Type: state.type,
          Tags: state.tags.join(', '),
          'On entry': actionsLabel(state.entry),
          'On exit': actionsLabel(state.exit),
          ...Object.fromEntries(silenced),
        }}
      />
      <ul class="stack tight">
        {ways.map((way, index) => (
          <li key={way.id}>
            <code>{captionText(captionOf(way, state, ways[index - 1])) || 'done'}</code>
            {way.targets.map((target) => (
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
