import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { statesOf } from '../../../src/core/chart-states.ts';
import type { ApprovalStats, Stats } from '../../../src/core/stats.ts';
import { api, get } from '../api/client.ts';
import { useLoaded } from '../api/use-resource.ts';
import { Chart, type Heat } from '../chart/chart.tsx';
import type { Pin } from '../chart/picture.tsx';
import { amend, hrefWith, useRoute } from '../route.ts';
import { count, dollars, figure } from '../ui/format.ts';
import { STANDINGS } from '../ui/outcome.tsx';
import { Tabs } from '../ui/page.tsx';
import { Facts, Section } from '../ui/section.tsx';
import { Notice, Pending } from '../ui/states.tsx';
import { type Measure, MEASURES, onChart, outOf, type Reading, readingsOf, TRAFFIC } from './measures.ts';
import { StateLink } from './state-link.tsx';
import { type TabProps, useSelection } from './state-panel.tsx';

const DAY_MS = 86_400_000;
const REFRESH_MS = 30_000;
const PERIODS = new Map([
  ['1', 'In the last 24 hours'],
  ['7', 'In the last 7 days'],
  ['30', 'In the last 30 days'],
  ['all', 'At any time'],
]);

/** What a workflow's runs have done, as a heat map. */
export function StatsTab({ workflow, layout }: TabProps): VNode {
  const { query } = useRoute();
  const selection = useSelection();
  const measure = MEASURES.find(({ label }) => label.toLowerCase() === query.get('by')) ?? TRAFFIC;
  const days = [...PERIODS.keys()].find((each) => each === query.get('days')) ?? '30';
  const { data: stats, error } = useLoaded(
    `${workflow.name} ${workflow.chart.hash} ${days}`,
    (_, signal) => {
      const since = days === 'all' ? undefined : new Date(Date.now() - Number(days) * DAY_MS).toISOString();
      return get<Stats>(api(['workflows', workflow.name, 'stats'], { since }), signal);
    },
    { everyMs: REFRESH_MS },
  );
  const { readings, pins, heat } = useMemo(() => {
    const all = stats ? readingsOf(stats, measure) : [];
    const shown = onChart(all, measure, new Set(layout.data?.boxes.map(({ state }) => state)));
    // The ids of transitions are those of one chart.
    const taken = measure === TRAFFIC && stats?.chart === workflow.chart.hash ? stats.transitions : [];
    return { readings: all, pins: pinsOf(shown, measure), heat: heatOf(shown, taken, measure) };
  }, [stats, measure, layout.data]);
  const today = statesOf(workflow.chart);
  const tabs = MEASURES.map((each) => ({
    label: each.label,
    href: hrefWith({ by: each.label.toLowerCase() }),
    current: each === measure,
  }));
  return (
    <>
      <Chart layout={layout} pins={pins} heat={heat} {...selection} />
      <aside class="panel stats" aria-label="Details">
        <div class="section stats-choice">
          <Tabs label="Measure" tabs={tabs} />
          <label class="row">
            Runs that started
            <select value={days} onChange={({ currentTarget }) => amend({ days: currentTarget.value })}>
              {[...PERIODS].map(([value, label]) => (
                <option value={value}>{label}</option>
              ))}
            </select>
          </label>
          <p class="muted">{measure.meaning}</p>
          {stats?.otherCharts && (
            <Notice tone="warn">
              These figures include runs under {count(stats.otherCharts, 'other chart')}. They go by the names
              of states, so a step or guard drawn here may not be the one that those runs met.
            </Notice>
          )}
        </div>
        {!stats ? (
          <Pending error={error} what="the statistics" />
        ) : stats.runs === 0 ? (
          <p class="empty">No run started in this time.</p>
        ) : (
          <>
            {selection.selected !== undefined && <Ways state={selection.selected} stats={stats} />}
            <Section title={`${measure.label} in ${count(stats.runs, 'run')}`}>
              {readings.length === 0 && <p class="muted">None.</p>}
              <ul class="picks">
                {readings.map(({ state, text, detail }) => (
                  <li key={state}>
                    <StateLink state={state} look="pick reading">
                      <span>
                        {state} {!today.has(state) && <span class="muted">(of an earlier chart)</span>}
                      </span>
                      <strong class="figure">{text}</strong>
                      {detail && <span class="muted">{detail}</span>}
                    </StateLink>
                  </li>
                ))}
              </ul>
            </Section>
            {stats.approvals.map((approval) => (
              <Decisions key={approval.state} approval={approval} />
            ))}
            <Totals stats={stats} />
          </>
        )}
      </aside>
    </>
  );
}

function pinsOf(readings: readonly Reading[], { tone, label }: Measure): Map<string, Pin> {
  return new Map(
    readings.map(({ state, text, detail }) => [
      state,
      { text, tone, label: `${label}: ${text}${detail ? `, ${detail}` : ''}` },
    ]),
  );
}

function heatOf(readings: readonly Reading[], taken: Stats['transitions'], { tone }: Measure): Heat {
  const shares = (amounts: readonly (readonly [string, number])[]): Map<string, number> => {
    const most = Math.max(0, ...amounts.map(([, amount]) => amount));
    return new Map(amounts.map(([name, amount]) => [name, amount / most || 0]));
  };
  return {
    tone,
    states: shares(readings.map(({ state, amount }) => [state, amount])),
    transitions: shares(taken.flatMap(({ id, count: times }) => (id === null ? [] : [[id, times] as const]))),
  };
}

function Ways({ state, stats }: { state: string; stats: Stats }): VNode {
  const ways = stats.transitions.filter(({ source }) => source === state);
  return (
    <Section title={`Ways out of ${state}`}>
      {ways.length === 0 && <p class="muted">None of its own.</p>}
      {ways.map(({ id, trigger, targets, count: times }) => (
        <p class="row spread">
          <span>
            <code>{trigger}</code> → {targets.join(', ') || '(stays)'}
            {id === null && <span class="muted"> (of an earlier chart)</span>}
          </span>
          <strong class="figure">{figure(times)}</strong>
        </p>
      ))}
    </Section>
  );
}

function Decisions({ approval }: { approval: ApprovalStats }): VNode {
  const { state, automatic, approved, rejected, expired, fields } = approval;
  const edits = Object.entries(fields).map(([field, times]) => [
    `Edited ${field || 'the value'}`,
    outOf(times, approved, 'approval'),
  ]);
  return (
    <Section title={`Decisions in ${state}`}>
      <Facts
        rows={{
          'Approved by people': figure(approved),
          Rejected: outOf(rejected, approved + rejected, 'decision'),
          Automatic: automatic > 0 && figure(automatic),
          Expired: expired > 0 && figure(expired),
          ...Object.fromEntries(edits),
        }}
      />
    </Section>
  );
}

function Totals({ stats: { outcomes, runs, usd } }: { stats: Stats }): VNode {
  const counts = new Map(Object.entries(outcomes));
  const rows = Object.entries(STANDINGS).map(([name, { word }]) => {
    const times = counts.get(name) ?? 0;
    return [word, times > 0 && outOf(times, runs, 'run')];
  });
  return (
    <Section title="The runs">
      <Facts
        rows={{ ...Object.fromEntries(rows), Cost: `${dollars(usd)}, or ${dollars(usd / runs)} a run` }}
      />
    </Section>
  );
}
