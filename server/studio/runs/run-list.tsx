import './runs.css';
import type { VNode } from 'preact';
import { formatDuration } from '../../../src/core/duration.ts';
import type { RunSummary, Wait } from '../../../src/core/run.ts';
import { usePages } from '../api/use-pages.ts';
import { href, useRoute } from '../route.ts';
import { dollars } from '../ui/format.ts';
import { Badge } from '../ui/outcome.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, Pending } from '../ui/states.tsx';
import { When } from '../ui/time.tsx';
import { Filters, filterOf } from './filters.tsx';

const WAITS: Readonly<Record<Wait['type'], string>> = {
  settlement: 'needs settling',
  migration: 'needs a migration',
  approval: 'waits for a person',
  turn: 'waits for its turn',
  timer: 'waits for a timer',
  event: 'waits for an event',
};

export function RunList(): VNode {
  const filter = filterOf(useRoute().query);
  const { data: runs, error, more } = usePages<RunSummary>('runs', filter);
  const filtered = Object.values(filter).some(Boolean);
  return (
    <Page title="Runs">
      <Filters />
      {!runs ? (
        <Pending error={error} what="the runs" />
      ) : runs.length === 0 ? (
        <Empty icon="runs" title={filtered ? 'No run matches these filters' : 'No runs yet'}>
          {filtered ? (
            <a href={href(['runs'])}>Clear the filters</a>
          ) : (
            <a href={href(['workflows'])}>Pick a workflow and start one</a>
          )}
        </Empty>
      ) : (
        <table class="card runs">
          <thead>
            <tr>
              {['Outcome', 'Workflow', 'State', 'Started', 'Took', 'Cost'].map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {runs.map((run) => (
              <Row key={run.id} run={run} />
            ))}
          </tbody>
        </table>
      )}
      {more && (
        <button type="button" class="button" onClick={more}>
          Show more
        </button>
      )}
    </Page>
  );
}

function Row({ run }: { run: RunSummary }): VNode {
  const { id, workflow, key, status, state, error, waitingFor, createdAt, updatedAt, offline, usage } = run;
  const wait = Object.entries(WAITS).find(([type]) => waitingFor.some((each) => each.type === type));
  const note = error?.code ?? (status === 'waiting' && wait?.[1]);
  return (
    <tr>
      <td>
        <Badge of={run} />
      </td>
      <td>
        <a class="cover" href={href(['runs', id])}>
          {workflow}
          {run.tenant && ` · ${run.tenant}`}
        </a>
        <code class="muted">{key === null || key.startsWith('studio-') ? id : key}</code>
      </td>
      <td>
        {state}
        {note && <span class="muted"> · {note}</span>}
      </td>
      <td class="muted">
        <When at={createdAt} />
      </td>
      <td class="figure">
        {status === 'done' && formatDuration(Date.parse(updatedAt) - Date.parse(createdAt))}
      </td>
      <td class="figure">{offline ? <span class="muted">offline</span> : dollars(usage.usd)}</td>
    </tr>
  );
}
