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
import { Bulk } from './bulk.tsx';
import { Filters, filterOf, toQuery } from './filters.tsx';
import { runName } from './run-name.ts';

const WAITS: Readonly<Record<Wait['type'], string>> = {
  settlement: 'needs settling',
  migration: 'needs a migration',
  approval: 'waits for a person',
  turn: 'waits for its turn',
  timer: 'waits for a timer',
  event: 'waits for an event',
};

const TURNS = { once: 'waits for another run’s once key', spend: 'waits for room under a limit of spend' };
const LABELS_SHOWN = 3;

export function RunList(): VNode {
  const filter = filterOf(useRoute().query);
  const { data: runs, error, more, isCurrent } = usePages<RunSummary>('runs', toQuery(filter));
  const filtered = Object.values(filter).some(Boolean);
  return (
    <Page title="Runs">
      <Filters />
      <Bulk key={JSON.stringify(filter)} filter={filter} />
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
        <table class="card runs" aria-busy={!isCurrent}>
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
  const { id, workflow, labels, status, state, error, waitingFor, createdAt, updatedAt, offline, usage } =
    run;
  const wait = Object.entries(WAITS).find(([type]) => waitingFor.some((each) => each.type === type));
  const turn = waitingFor.find((each) => each.type === 'turn')?.for;
  const note =
    error?.code ?? (status === 'waiting' && (wait?.[0] === 'turn' && turn ? TURNS[turn] : wait?.[1]));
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
        <code class="muted">{runName(run)}</code>
        {labels.length > 0 && (
          <p class="muted labels">
            {labels.slice(0, LABELS_SHOWN).join(', ')}
            {labels.length > LABELS_SHOWN && ` and ${labels.length - LABELS_SHOWN} more`}
          </p>
        )}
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
