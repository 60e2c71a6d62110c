import type { VNode } from 'preact';
import { formatDuration } from '../../../src/core/duration.ts';
import type { Entry } from '../../../src/core/log.ts';
import { stepCaption } from '../../../src/diagram/step-caption.ts';
import { invokeAt, type States } from '../../../src/core/chart-states.ts';
import { amend, hrefWith, useRoute } from '../route.ts';
import { dollars, placeName } from '../ui/format.ts';
import { Icon, LookIcon } from '../ui/icon.tsx';
import { LongList } from '../ui/long-list.tsx';
import { Tabs } from '../ui/page.tsx';
import { describe, happening } from './describe.ts';
import type { Invocation } from '../../../src/history/invocations.ts';

type Props = {
  entries: readonly Entry[];
  at: number;
  invocations: readonly Invocation[];
  picked?: Invocation;
  states: States;
};

/** What a run has done, as its steps or as its whole log. */
export function History({ entries, at, invocations, picked, states }: Props): VNode {
  const showsLog = useRoute().query.get('list') === 'log';
  // A decision may be repeated long after the run, and would shrink every bar to nothing.
  const latest = entries.findLast(({ seq, type }) => seq <= at && type !== 'approval.repeated');
  const [start = 0, now = 0] = [entries[0], latest].map((entry) => Date.parse(entry?.at ?? ''));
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
          row={(entry) => <EntryRow entry={entry} at={at} start={start} />}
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
            <InvocationRow invocation={each} {...{ states, start, now }} picked={each === picked} />
          )}
        />
      )}
    </section>
  );
}

function EntryRow({ entry, at, start }: { entry: Entry; at: number; start: number }): VNode {
  const text = describe(entry);
  return (
    <button
      type="button"
      class={`entry ${entry.seq > at ? 'muted' : ''}`}
      title={text}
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
          text
        )}
      </span>
      <span class="muted figure">+{formatDuration(Date.parse(entry.at) - start)}</span>
    </button>
  );
}

export function InvocationIcon({ invocation, states }: { invocation: Invocation; states: States }): VNode {
  const step = invokeAt(states, invocation)?.step;
  if (invocation.traits.fanOut) return <Icon name="many" />;
  return <LookIcon look={step ? stepCaption(step, undefined).look : 'code'} />;
}

type RowProps = { invocation: Invocation; states: States; picked: boolean; start: number; now: number };

function InvocationRow({ invocation, states, picked, start, now }: RowProps): VNode {
  const { state, item, parent, depth, status, startedAt, ms, usd } = invocation;
  const share = (time: number): string => `${(100 * time) / Math.max(1, now - start)}%`;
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
        <InvocationIcon invocation={invocation} states={states} />
        <span class="name">{name || invocation.step}</span>
        {status !== 'finished' && <span class="state">{status}</span>}
        <span class="muted figure">
          {[usd > 0 && dollars(usd), ms !== undefined && formatDuration(ms)].filter(Boolean).join(' · ')}
        </span>
      </span>
      <span class="track">
        <span
          style={{
            left: `min(${share(startedAt - start)}, 100% - 4px)`,
            width: share(ms ?? now - startedAt),
          }}
        />
      </span>
    </button>
  );
}
