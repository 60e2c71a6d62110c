import { setTimeout } from 'node:timers/promises';
import { milliseconds } from '../../core/duration.ts';
import type { WaitOptions } from '../../core/engine.ts';
import { runNotFound } from '../../core/errors.ts';
import type { Entry, LiveText } from '../../core/log.ts';
import type { RunState } from '../../kernel/state.ts';
import { isWork } from '../../kernel/view.ts';
import type { LogPage } from '../log-page.ts';
import { engineClosed } from '../requests.ts';
import { isAtRest, isOutage, Subscription, Watcher } from '../subscription.ts';
import type { Cursor, Live } from './history.ts';
import type { Host } from './host.ts';
import type { Target } from './ids.ts';
import { STATUS, statusOf } from './server.ts';

const RETRY_MS = 500;
// A wait's reads are not paced this long before its timeout, so that it returns the current state.
const CATCH_UP_MS = 2000;

/** Implements `wait`. `alone` says whether this process is the run's only worker. */
export async function waitFor(
  host: Host,
  target: Target,
  options: WaitOptions,
  alone: () => boolean,
): Promise<RunState> {
  const { until = 'rest', timeout, signal } = options;
  const ms = timeout === undefined ? undefined : milliseconds(timeout, 'timeout', 'invalid_request');
  signal?.throwIfAborted();
  const reached = ({ doc: { run } }: Cursor): boolean => {
    if (run.ended || (until === 'rest' && isAtRest(run, host.now()))) return true;
    // With no other worker, waiting for a model call that cannot be made here would hang.
    const work = alone() ? Object.values(run.tasks).filter(isWork) : [];
    const blockers = work.map((task) => host.blocker(task));
    if (blockers.length > 0 && blockers.every(Boolean)) throw blockers[0];
    return false;
  };
  const end = linkedAbort(host, signal);
  const pacing = new AbortController();
  const { clock } = host.options;
  const alarms =
    ms === undefined
      ? []
      : [
          clock.after(Math.max(0, ms - CATCH_UP_MS), () => pacing.abort()),
          clock.after(ms, () => end.abort()),
        ];
  try {
    let cursor = await host.history.latest(target);
    if (reached(cursor)) return cursor.doc.run;
    const revisions = follow(host, target, cursor, { signal: end.signal, pacedUntil: pacing.signal });
    for await (cursor of revisions) if (reached(cursor)) return cursor.doc.run;
    signal?.throwIfAborted();
    return cursor.doc.run;
  } finally {
    for (const cancel of alarms) cancel();
    end.abort();
  }
}

export async function readLog(host: Host, target: Target, page: LogPage): Promise<Entry[]> {
  const { history } = host;
  const latest = await history.latest(target);
  const from = await history.seek(target.workflowId, latest, page.after);
  page.add(from.doc.log);
  if (from.revision < latest.revision) {
    for await (const { doc } of history.after(target.workflowId, from)) {
      page.add(doc.log);
      if (page.isFull) break;
    }
  }
  return page.entries;
}

export async function* watchLog(
  host: Host,
  target: Target,
  after: number,
  signal: AbortSignal | undefined,
): AsyncGenerator<Entry | LiveText> {
  const latest = await host.history.latest(target);
  const { id } = latest.doc.run;
  const subscription = new Subscription(true, host.models.written.of(id));
  const watcher = new Watcher(subscription, after, signal);
  const subscriptions = host.subscriptions.get(id) ?? new Set();
  host.subscriptions.set(id, subscriptions.add(subscription));
  const end = linkedAbort(host, signal);
  try {
    let cursor = await host.history.seek(target.workflowId, latest, after);
    const revisions = follow(host, target, cursor, { signal: end.signal });
    for (;;) {
      yield* watcher.unseen(cursor.doc.log);
      if (signal?.aborted) return;
      // An end that a retry has since undone is not the end.
      if (cursor.doc.run.ended && cursor.revision >= latest.revision) return;
      let arrived = false;
      const next = revisions.next();
      const arrive = (): void => {
        arrived = true;
        subscription.notify();
      };
      next.then(arrive, arrive);
      // oxlint-disable-next-line no-unmodified-loop-condition
      while (!arrived) {
        yield* watcher.text();
        await subscription.notified();
      }
      const { done, value } = await next;
      if (done) return;
      cursor = value;
    }
  } finally {
    end.abort();
    if (subscriptions.delete(subscription) && subscriptions.size === 0) host.subscriptions.delete(id);
  }
}

/** Aborts with `signal`, or when the engine stops. Its owner aborts it too, which removes its listeners. */
function linkedAbort(host: Host, signal: AbortSignal | undefined): AbortController {
  const end = new AbortController();
  for (const source of [signal, host.stopped.signal]) {
    if (source?.aborted) end.abort();
    source?.addEventListener('abort', () => end.abort(), { signal: end.signal });
  }
  return end;
}

/** Yields each revision after `from` as it is committed, retrying through outages, until the signal aborts. */
async function* follow(host: Host, target: Target, from: Cursor, live: Live): AsyncGenerator<Cursor, void> {
  for (let cursor = from; ;) {
    try {
      for await (cursor of host.history.after(target.workflowId, cursor, live)) yield cursor;
      return;
    } catch (error) {
      if (host.stopped.signal.aborted) throw engineClosed();
      if (live.signal.aborted) return;
      if (statusOf(error) === STATUS.notFound) throw runNotFound(target.given);
      if (!isOutage(error) && statusOf(error) !== STATUS.exhausted) throw error;
      await setTimeout(RETRY_MS);
    }
  }
}
