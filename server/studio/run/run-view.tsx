import './run.css';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Run } from '../../../src/core/run.ts';
import { takenFrom } from '../../../src/diagram/taken.ts';
import { Chart } from '../chart/chart.tsx';
import { invokeAt } from '../../../src/core/chart-states.ts';
import { Timeline } from '../chart/timeline.tsx';
import { useLayout } from '../chart/use-layout.ts';
import { amend, countIn, href, useRoute } from '../route.ts';
import { Badge } from '../ui/outcome.tsx';
import { useTitle } from '../ui/page.tsx';
import { Pending } from '../ui/states.tsx';
import { When } from '../ui/time.tsx';
import { Actions } from './actions.tsx';
import { describe } from './describe.ts';
import { ForkButton } from './fork-dialog.tsx';
import { History } from './history.tsx';
import { forkedIn, ForkNotice, inheritedAmong } from './inherited.tsx';
import { pinsOf } from './pins.ts';
import { UpgradeNotice } from './upgrade-notice.tsx';
import { useCharts } from './use-charts.ts';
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
  const charts = useCharts(id, entries);
  const hash = charts.hashAt(at);
  const shown = charts.all.get(hash ?? '');
  const layout = useLayout(hash ? ['runs', id] : undefined, hash);
  const { forked, inherited } = useMemo(() => {
    const entry = forkedIn(entries);
    const whole = entry ? invocationsIn(entries) : [];
    const ids = inheritedAmong(whole, entry);
    return { forked: entry && { entry, steps: whole.filter((each) => ids.has(each.id)) }, inherited: ids };
  }, [entries]);
  const past = useMemo(() => entries.slice(0, at), [entries, at]);
  const invocations = useMemo(() => invocationsIn(past), [past]);
  // A migration may have moved an invocation, and a state that kept its name may have another step now.
  const stateOf = (each: Invocation): string | undefined => {
    const latest = each.entries.at(-1) ?? each;
    return invokeAt(charts.statesAt(at), latest) && latest.state;
  };
  const { overlay, pins } = useMemo(
    () => ({
      overlay: shown && { taken: takenFrom(past, shown, charts.all) },
      pins: pinsOf(
        invocations.filter((each) => stateOf(each) === each.state),
        inherited,
      ),
    }),
    [past, charts, shown],
  );
  useTitle(run ? `Run of ${run.workflow}` : 'Run');
  const entry = entries[at - 1];
  if (!run || !entry) return <Pending error={error} what="this run" />;

  const picked = countIn(query, 'step');
  const invocation = invocations.find(({ id }) => id === picked);
  const pick = (state: string): void => {
    const latest = invocations.findLast(
      (each) => stateOf(each) === state && each.parent?.state !== each.state,
    );
    amend({ step: latest === invocation ? undefined : latest?.id });
  };
  const source = forked?.entry;
  return (
    <div class="bench">
      <Head run={run} />
      <div class="banners">
        {forked && <ForkNotice forked={forked.entry} inherited={forked.steps} />}
        <UpgradeNotice past={past} charts={charts.all} />
      </div>
      <div class="bench-body run">
        <History
          {...{ entries, at, invocations, charts, inherited }}
          picked={invocation}
          forked={source}
          waits={isPast ? [] : run.waitingFor}
        />
        <Chart
          layout={shown ? layout : { error: charts.error }}
          overlay={overlay}
          pins={pins}
          selected={invocation && stateOf(invocation)}
          onSelect={pick}
        >
          <Timeline
            first={1}
            last={entries.length}
            at={at}
            caption={describe(entry, source)}
            beatMs={300}
            onMove={(to) => amend({ at: to < entries.length ? to : undefined })}
          />
        </Chart>
        <aside class="panel" aria-label="Details">
          <div class={invocation || isPast ? 'standing behind' : 'standing'}>
            <Verdict run={run} />
            <Waits run={run} states={charts.statesAt(entries.length)} entries={entries} />
          </div>
          {invocation ? (
            <InvocationDetail
              key={invocation.id}
              invocation={invocation}
              step={charts.stepOf(invocation)}
              source={inherited.has(invocation.id) ? source : undefined}
              speech={isPast ? undefined : speech.get(invocation.id)}
              action={<ForkButton run={run} entries={entries} invocation={invocation} />}
            />
          ) : isPast ? (
            <Moment entry={entry} invocations={invocations} forked={source} />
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
          Run <code class="whole">{run.id}</code> · {run.forkedFrom ? 'forked' : 'started'}{' '}
          <When at={run.createdAt} />
          {run.scheduledAt && ' by its schedule'}
        </p>
      </div>
      <Actions run={run} />
    </header>
  );
}
