import './workflows.css';
import type { VNode } from 'preact';
import type { Page as Listed } from '../../../src/core/engine.ts';
import type { RunSummary } from '../../../src/core/run.ts';
import { stepCaption } from '../../../src/diagram/step-caption.ts';
import { LOOKS } from '../../../src/diagram/looks.ts';
import type { Definition } from '../../routes/workflows.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/use-resource.ts';
import { useWorkflow } from '../api/workflow.ts';
import { itemStep, statesOf } from '../../../src/core/chart-states.ts';
import { href } from '../route.ts';
import { Icon, LookIcon } from '../ui/icon.tsx';
import { Badge } from '../ui/outcome.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, Pending } from '../ui/states.tsx';
import { When } from '../ui/time.tsx';
import { useRefused } from './refused.tsx';

export function WorkflowList(): VNode {
  const { data, error } = useResource<Listed<Definition>>(api(['workflows']));
  const refused = useRefused().map(({ workflow }) => workflow);
  return (
    <Page title="Workflows">
      {!data && refused.length === 0 && <Pending error={error} what="the workflows" />}
      {data?.items.length === 0 && (
        <Empty icon="child" title="No workflows yet">
          <p>
            <code>keelson init</code> writes a first one, and its test.
          </p>
        </Empty>
      )}
      <ul class="cards">
        {refused.map((name) => (
          <li key={name} class="card workflow-card">
            <h2>
              <a class="cover" href={href(['workflows', name])}>
                {name}
              </a>
            </h2>
            <p>
              <span class="badge bad">Refused</span> Your latest save cannot run. See why on its chart.
            </p>
          </li>
        ))}
        {data?.items
          .filter(({ name }) => !refused.includes(name))
          .map((workflow) => (
            <WorkflowCard key={workflow.name} workflow={workflow} />
          ))}
      </ul>
    </Page>
  );
}

function WorkflowCard({ workflow: { name, description, schedule } }: { workflow: Definition }): VNode {
  const chart = useWorkflow(name).data?.chart;
  const runs = useResource<Listed<RunSummary>>(api(['runs'], { workflow: name, limit: 1 }), {
    everyMs: 10_000,
  });
  const last = runs.data?.items[0];
  const looks = [...(chart ? statesOf(chart).values() : [])]
    .flatMap(({ state }) => state.invokes)
    .filter(({ step }) => !itemStep(step).child)
    .map(({ step }) => stepCaption(step, undefined).look);
  const kinds = Object.keys(LOOKS).flatMap((look) => looks.find((each) => each === look) ?? []);
  return (
    <li class="card workflow-card">
      <h2>
        <a class="cover" href={href(['workflows', name])}>
          {name}
        </a>
      </h2>
      <p class="muted">{description}</p>
      <ul class="row kinds" aria-label="Its steps">
        {kinds.map((look) => (
          <li key={look} class="chip">
            <LookIcon look={look} />
            {LOOKS[look].label}
            <b>{looks.filter((each) => each === look).length}</b>
          </li>
        ))}
      </ul>
      <footer class="row muted">
        {last ? (
          <>
            <Badge of={last} /> <When at={last.createdAt} />
          </>
        ) : (
          runs.data && 'No runs yet'
        )}
        {schedule && (
          <span class="row last">
            <Icon name="calendar" /> Scheduled
          </span>
        )}
      </footer>
    </li>
  );
}
