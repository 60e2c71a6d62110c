import type { VNode } from 'preact';
import { formatDuration } from '../../../src/core/duration.ts';
import type { Entry } from '../../../src/core/log.ts';
import type { Wait } from '../../../src/core/run.ts';
import { stepCaption } from '../../../src/diagram/step-caption.ts';
import type { ChartStep } from '../../../src/core/chart.ts';
import { amend, hrefWith, useRoute } from '../route.ts';
import { dollars, placeName } from '../ui/format.ts';
import { Icon, LookIcon } from '../ui/icon.tsx';
import { LongList } from '../ui/long-list.tsx';
import { Tabs } from '../ui/page.tsx';
import { describe, happening } from './describe.ts';
import type { Invocation } from '../../../src/history/invocations.ts';
import type { RunCharts } from './use-charts.ts';

const FAILURES = new Set<Entry['type']>(['step.failed', 'step.retrying']);

type Props = {
  entries: readonly Entry[];
  at: number;
  invocations: readonly Invocation[];
  picked?: Invocation;
  charts: RunCharts;
  /** In a fork: the entry with which it began, and the invocations that are its source's. */
  forked?: Entry;
  inherited: ReadonlySet<number>;
  /** What the run waits for, if the list is of now. */
  waits: readonly Wait[];
};

/** What a run has done, as its steps or as its whole log. */
export function History({
  entries,
  at,
  invocations,
  picked,
  charts,
  forked,
  inherited,
  waits,
}: Props): VNode {
  const showsLog = useRoute().query.get('list') === 'log';
  // A decision may be repeated long after the run, and would shrink every bar to nothing.
  const latest = entries.findLast(({ seq, type }) => seq <= at && type !== 'approval.repeated');
  const [start = 0, now = 0] = [forked && forked.seq <= at ? forked : entries[0], latest].map((entry) =>
    Date.parse(entry?.at ?? ''),
  );
  const inLine = new Set(waits.flatMap((wait) => (wait.type === 'turn' && wait.for ? placeName(wait) : [])));
  const tabs = [
    { label: 'Steps', href: hrefWith({ list: undefined }), current: !showsLog },
    { label: 'Log', href: hrefWith({ list: 'log' }), current: showsLog },
  ];
  return (
    <section class="history" aria-label="History">
      <Tabs label="History" tabs={tabs} />
      {showsLog ? (
        <LongList
          key="log"
          label="Log"
          items={entries}
          rowHeight={28}
          current={at - 1}
          row={(entry) => (
            <EntryRow {...{ entry, at, forked }} start={Date.parse((forked ?? entries[0] ?? entry).at)} />
          )}
        />
      ) : invocations.length === 0 ? (
        <p class="empty">No step has started.</p>
      ) : (
        <LongList
          key="steps"
          label="Steps"
          items={invocations}
          rowHeight={44}
          current={picked && invocations.indexOf(picked)}
          row={(each) => (
            <InvocationRow
              invocation={each}
              {...{ start, now }}
              step={charts.stepOf(each)}
              isInherited={inherited.has(each.id)}
              isInLine={inLine.has(placeName(each))}
              picked={each === picked}
            />
          )}
        />
      )}
    </section>
  );
}

type EntryProps = { entry: Entry; at: number; start: number; forked?: Entry };

function EntryRow({ entry, at, start, forked }: EntryProps): VNode {
  const isInherited = entry.seq < (forked?.seq ?? 0);
  return (
    <button
      type="button"
      class={`entry ${entry.seq > at ? 'muted' : ''}`}
      title={describe(entry, forked)}
      aria-current={entry.seq === at}
      onClick={() => amend({ at: entry.seq, step: undefined })}
    >
      <span class="muted figure">{entry.seq}</span>
      <span class="name">
        {'invocation' in entry ? (
          <>
            <span class="muted">{placeName({ state: entry.step, item: entry.item })}</span> {happening(entry)}
          </>
        ) : (
          happening(entry)
        )}
      </span>
      {isInherited ? (
        <InSource />
      ) : (
        <span class="muted figure">+{formatDuration(Date.parse(entry.at) - start)}</span>
      )}
    </button>
  );
}

function InSource(): VNode {
  return <span class="chip source">in source</span>;
}

export function InvocationIcon({ invocation, step }: { invocation: Invocation; step?: ChartStep }): VNode {
  if (invocation.traits.fanOut) return <Icon name="many" />;
  return <LookIcon look={step ? stepCaption(step, undefined).look : 'code'} />;
}

type RowProps = {
  invocation: Invocation;
  step?: ChartStep;
  isInherited: boolean;
  isInLine: boolean;
  picked: boolean;
  start: number;
  now: number;
};

function InvocationRow({ invocation, step, isInherited, isInLine, picked, start, now }: RowProps): VNode {
  const { state, item, parent, depth, status, startedAt, ms, usd } = invocation;
  const share = (time: number): string => `${(100 * time) / Math.max(1, now - start)}%`;
  const hasRecovered = status === 'finished' && invocation.entries.some(({ type }) => FAILURES.has(type));
  const isItem = parent?.state === state;
  const name = isItem
    ? `item ${item?.at(-1)}`
    : parent
      ? state.slice(parent.state.length).replace(/^(\[\d+\])?\//, '')
      : state;
  return (
    <button
      type="button"
      class={`invocation is-${status}`}
      aria-current={picked}
      onClick={() => amend({ step: picked ? undefined : invocation.id })}
    >
      <span class="title" style={{ paddingLeft: `${Math.min(depth, 5) * 12}px` }}>
        <InvocationIcon invocation={invocation} step={step} />
        <span class="name">{name || invocation.step}</span>
        {status !== 'finished' && (
          <span class="state">{isInLine && status === 'running' ? 'in line' : status}</span>
        )}
        {hasRecovered && <span class="state recovered">retried</span>}
        {isInherited ? (
          <InSource />
        ) : (
          <span class="muted figure">
            {[usd > 0 && dollars(usd), ms !== undefined && formatDuration(ms)].filter(Boolean).join(' · ')}
          </span>
        )}
      </span>
      <span class="track">
        <span
          hidden={isInherited}
          style={{
            left: `min(${share(startedAt - start)}, 100% - 4px)`,
            width: share(ms ?? now - startedAt),
          }}
        />
      </span>
    </button>
  );
}
