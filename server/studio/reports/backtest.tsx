import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { type Backtest, type BacktestGroup, groupsOf } from '../../../src/core/backtest.ts';
import { nearestDrawn } from '../../../src/core/chart-states.ts';
import { memoize } from '../../../src/core/memoize.ts';
import { Chart } from '../chart/chart.tsx';
import type { Pin } from '../chart/picture.tsx';
import { amend, href } from '../route.ts';
import { count, dollars, figure } from '../ui/format.ts';
import { Facts, Section } from '../ui/section.tsx';
import { Notice } from '../ui/states.tsx';
import { Text, Value } from '../ui/value.tsx';
import { type TabProps, useSelection } from '../workflows/state-panel.tsx';
import { Some } from './some.tsx';

const GROUPS_SHOWN = 20;
const RUNS_SHOWN = 3;

/** Where stored runs would part from their past, pinned to the chart. */
export function BacktestView({
  workflow,
  layout,
  backtest,
  chooser,
}: TabProps & { backtest: Backtest; chooser: VNode }): VNode {
  const { runs, same, changed, undecided, notRun, usd } = backtest;
  const selection = useSelection();
  const { selected } = selection;
  const groups = useMemo(() => groupsOf(backtest), [backtest]);
  const drawn = new Set(layout.data?.boxes.map(({ state }) => state));
  /** The state that a group is pinned to. One in a closed child goes on the child. */
  const placeOf = (group: BacktestGroup): string | undefined =>
    group.workflow === workflow.name ? nearestDrawn(group.state, drawn) : undefined;
  const unpinned = groups.filter((group) => placeOf(group) === undefined).flatMap((group) => group.runs);
  const listed = groups.filter((group) => selected === undefined || placeOf(group) === selected);
  const tone = changed.length > 0 ? 'bad' : undecided.length > 0 || runs === 0 ? 'warn' : 'good';
  return (
    <>
      <Chart layout={layout} pins={pinsOf(groups, placeOf)} {...selection} />
      <aside class="panel" aria-label="Details">
        <div class={`section conclusion ${tone}`}>
          {chooser}
          <h2>
            {runs === 0
              ? 'No runs were found, so nothing was tested'
              : `${count(runs, 'run')}: ${figure(same)} same, ${figure(changed.length)} changed, ${figure(undecided.length)} undecided`}
          </h2>
          <p>
            It covers whichever workflows and code the command was given. The chart is that of {workflow.name}{' '}
            as it is deployed.
            {usd > 0 && ` Live steps cost ${dollars(usd)}.`}
          </p>
          {layout.data && unpinned.length > 0 && (
            <Notice tone="warn">
              Listed below, and at no state of this chart: {count(unpinned.length, 'run')}.
            </Notice>
          )}
        </div>
        <Section
          title={selected === undefined ? 'Where they differ' : `Where they differ in ${selected}`}
          aside={
            selected !== undefined && (
              <button type="button" class="link" onClick={() => amend({ state: undefined })}>
                Show all
              </button>
            )
          }
        >
          {listed.length === 0 && <p class="muted">Nowhere.</p>}
          <Some
            items={listed}
            first={GROUPS_SHOWN}
            row={(group) => <Group group={group} shown={workflow.name} />}
          />
        </Section>
        {notRun.length > 0 && (
          <Section title="Not run">
            <p class="muted">Their recorded results were used, so a change in their code is not seen.</p>
            <p>
              {notRun
                .map(
                  (each) =>
                    `${each.workflow === workflow.name ? '' : `${each.workflow} `}${each.step} (${each.kind})`,
                )
                .join(', ')}
            </p>
          </Section>
        )}
      </aside>
    </>
  );
}

function pinsOf(
  groups: readonly BacktestGroup[],
  placeOf: (group: BacktestGroup) => string | undefined,
): Map<string, Pin> {
  const counts = new Map<string, Record<BacktestGroup['verdict'], number>>();
  for (const group of groups) {
    const state = placeOf(group);
    if (state !== undefined)
      memoize(counts, state, () => ({ changed: 0, undecided: 0 }))[group.verdict] += group.runs.length;
  }
  return new Map(
    [...counts].map(([state, here]) => {
      const text = Object.entries(here)
        .flatMap(([verdict, times]) => (times > 0 ? `${figure(times)} ${verdict}` : []))
        .join(', ');
      return [state, { text, tone: here.changed > 0 ? 'bad' : 'warn', label: text }];
    }),
  );
}

function Group({
  group: { verdict, workflow, state, text, runs },
  shown,
}: {
  group: BacktestGroup;
  shown: string;
}): VNode {
  const row = (run: BacktestGroup['runs'][number]): VNode => (
    <>
      <a href={href(['runs', run.id])}>{run.id}</a>
      {'kind' in run && (run.kind === 'input' || run.kind === 'output') && (
        <Facts rows={{ Then: <Value value={run.before} />, Now: <Value value={run.after} /> }} />
      )}
    </>
  );
  return (
    <div class="stack tight">
      <p>
        <strong class={`toned ${verdict === 'changed' ? 'bad' : 'warn'}`}>
          {figure(runs.length)} {verdict}
        </strong>{' '}
        in <strong>{state || 'the chart as a whole'}</strong>
        {workflow !== shown && ` of ${workflow}`}
      </p>
      <Text text={text} />
      <div class="well">
        <Some items={runs} first={RUNS_SHOWN} row={row} />
      </div>
    </div>
  );
}
