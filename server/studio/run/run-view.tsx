import './run.css';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Chart as ChartData } from '../../../src/core/chart.ts';
import type { Entry } from '../../../src/core/log.ts';
import type { Run } from '../../../src/core/run.ts';
import { takenFrom } from '../../../src/diagram/taken.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/use-resource.ts';
import { Chart } from '../chart/chart.tsx';
import type { Pin } from '../chart/picture.tsx';
import { statesOf } from '../../../src/core/chart-states.ts';
import { Timeline } from '../chart/timeline.tsx';
import { useLayout } from '../chart/use-layout.ts';
import { amend, countIn, href, useRoute } from '../route.ts';
import { count } from '../ui/format.ts';
import { Badge } from '../ui/outcome.tsx';
import { useTitle } from '../ui/page.tsx';
import { Pending } from '../ui/states.tsx';
import { When } from '../ui/time.tsx';
import { Actions } from './actions.tsx';
import { describe } from './describe.ts';
import { History } from './history.tsx';
import { Moment } from './moment.tsx';
import { Summary } from './summary.tsx';
import { useRun } from './use-run.ts';
import { Verdict } from './verdict.tsx';
import { InvocationDetail } from './invocation-detail.tsx';
import { type Invocation, invocationsIn } from '../../../src/history/invocations.ts';
import { Waits } from './waits.tsx';

export function RunView({ id }: { id: string }): VNode {
  const { query } = useRoute();
  const { run, entries, speech, error } = useRun(id);
  const at = Math.max(1, Math.min(countIn(query, 'at') ?? Infinity, entries.length));
  const isPast = at < entries.length;
  const hash = useMemo(() => chartHashAt(entries, at), [entries, at]);
  const layout = useLayout(['runs', id], hash);
  const chart = useResource<ChartData>(api(['runs', id, 'chart'], { hash }), { keep: true }).data;
  const states = useMemo(() => (chart ? statesOf(chart) : new Map()), [chart]);
  const { overlay, invocations, pins } = useMemo(() => {
    const past = entries.slice(0, at);
    const found = invocationsIn(past);
    return { overlay: { taken: takenFrom(past) }, invocations: found, pins: repeatsIn(found) };
  }, [entries, at]);
  useTitle(run ? `Run of ${run.workflow}` : 'Run');
  const entry = entries[at - 1];
  if (!run || !entry) return <Pending error={error} what="this run" />;

  const picked = countIn(query, 'step');
  const invocation = invocations.find(({ id }) => id === picked);
  const pick = (state: string): void => {
    const latest = invocations.findLast((each) => each.state === state && each.parent?.state !== state);
    amend({ step: latest === invocation ? undefined : latest?.id });
  };
  return (
    <div class="bench">
      <Head run={run} />
      <div class="bench-body run">
        <History entries={entries} at={at} invocations={invocations} picked={invocation} states={states} />
        <Chart layout={layout} overlay={overlay} pins={pins} selected={invocation?.state} onSelect={pick}>
          <Timeline
            first={1}
            last={entries.length}
            at={at}
            caption={describe(entry)}
            beatMs={300}
            onMove={(to) => amend({ at: to < entries.length ? to : undefined })}
          />
        </Chart>
        <aside class="panel" aria-label="Details">
          <div class={invocation || isPast ? 'standing behind' : 'standing'}>
            <Verdict run={run} />
            <Waits run={run} states={states} entries={entries} />
          </div>
          {invocation ? (
            <InvocationDetail
              key={invocation.id}
              invocation={invocation}
              states={states}
              speech={isPast ? undefined : speech.get(invocation.id)}
            />
          ) : isPast ? (
            <Moment entry={entry} invocations={invocations} />
          ) : (
            <Summary run={run} entries={entries} invocations={invocations} speech={speech} />
          )}
        </aside>
      </div>
    </div>
  );
}

function Head({ run }: { run: Run }): VNode {
  return (
    <header class="bench-head">
      <div class="heading">
        <div class="row">
          <h1>
            <a href={href(['workflows', run.workflow])}>{run.workflow}</a>
          </h1>
          <span role="status">
            <Badge of={run} />
          </span>
          {run.offline && <span class="chip warn">Offline run</span>}
        </div>
        <p class="muted">
          Run <code class="whole">{run.id}</code> · started <When at={run.createdAt} />
          {run.scheduledAt && ' by its schedule'}
        </p>
      </div>
      <Actions run={run} />
    </header>
  );
}

/** The chart that a run was under at this entry, if it was ever upgraded. */
function chartHashAt(entries: readonly Entry[], at: number): string | undefined {
  const upgrades = entries.filter((entry) => entry.type === 'run.upgraded');
  return upgrades.find(({ seq }) => seq > at)?.from ?? upgrades.at(-1)?.to;
}

function repeatsIn(invocations: readonly Invocation[]): Map<string, Pin> {
  const counts = new Map<string, number>();
  // A fan-out is counted by its items.
  for (const { state, traits } of invocations)
    if (!traits.fanOut) counts.set(state, (counts.get(state) ?? 0) + 1);
  const repeated = [...counts].filter(([, times]) => times > 1);
  return new Map(
    repeated.map(([state, times]) => [
      state,
      { text: `${times}×`, tone: 'info', label: `Ran ${count(times, 'time')}` },
    ]),
  );
}
