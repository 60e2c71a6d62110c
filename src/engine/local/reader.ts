import { milliseconds } from '../../core/duration.ts';
import type { WaitOptions } from '../../core/engine.ts';
import { runNotFound } from '../../core/errors.ts';
import type { Entry, LiveText } from '../../core/log.ts';
import { parseKeyedId } from '../../core/run.ts';
import type { RunState } from '../../kernel/state.ts';
import { isWork } from '../../kernel/view.ts';
import type { LogPage } from '../log-page.ts';
import { engineClosed } from '../requests.ts';
import { isAtRest, isOutage, Subscription, Watcher } from '../subscription.ts';
import { awaitsEvents } from './deliveries.ts';
import type { Cursor, Stored } from './document.ts';
import type { Feed, Position } from './feed.ts';
import type { Host } from './host.ts';
import type { Worker } from './worker.ts';

// How long `wait` gives another worker to pick up a run that this one cannot execute.
const PICK_UP_MS = 1000;

/** Reads runs and their logs. It shows only what is committed, and needs no workflow. */
export class Reader {
  readonly #host: Host;
  readonly #feed: Feed;
  readonly #worker: Worker;
  /** Where the last page of a log ended, so that the next need not replay from the start. */
  #bookmark: Cursor | undefined;

  constructor(host: Host, feed: Feed, worker: Worker) {
    this.#host = host;
    this.#feed = feed;
    this.#worker = worker;
  }

  /** The id of the run that `<workflow>:<key>` stands for. */
  async resolve(id: string): Promise<string> {
    if (this.#host.phase === 'stopped') throw engineClosed();
    if (typeof id !== 'string') throw runNotFound(id);
    const keyed = parseKeyedId(id);
    // A store without tenants would ignore that argument, and find another's run.
    if (keyed?.tenant !== undefined && !this.#host.store.shared) throw runNotFound(id);
    const found = keyed ? await this.#host.store.find(keyed.workflow, keyed.key, keyed.tenant) : id;
    if (found === undefined) throw runNotFound(id);
    return found;
  }

  read(id: string, known = this.#worker.writer.cache.get(id)?.stored): Promise<Stored> {
    return this.#host.loader.load(id, known);
  }

  async wait(id: string, { until = 'rest', timeout, signal }: WaitOptions): Promise<RunState> {
    const host = this.#host;
    const subscription = new Subscription<Stored>(false);
    let late = false;
    const giveUp = (): void => {
      late = true;
      subscription.invalidate();
    };
    const cancel =
      timeout === undefined
        ? undefined
        : host.after(milliseconds(timeout, 'timeout', 'invalid_request'), giveUp);
    let known: Stored | undefined;
    const unsubscribe = this.#subscribe(id, subscription, () => known, signal);
    try {
      for (; ; await subscription.notified()) {
        signal?.throwIfAborted();
        known = await this.#current(id, subscription, known);
        const { run } = known.doc;
        if (late || run.ended) return run;
        if (until === 'rest' && isAtRest(run, host.now()) && (await this.#staysAtRest(known))) return run;
        this.#checkProgress(known);
      }
    } finally {
      cancel?.();
      unsubscribe();
    }
  }

  /** A run that looks at rest is about to move if a claim of its own has been answered, or an event is held for it. */
  async #staysAtRest({ revision, doc: { run } }: Stored): Promise<boolean> {
    const { loader, mode } = this.#host;
    try {
      const answers = await this.#host.answersTo(run);
      if (answers.some((each) => each?.answer !== 'waiting')) return false;
      if (mode === 'none' || !awaitsEvents(run)) return true;
      await this.#worker.deliveries.offerTo(run);
      return (await loader.head(run.id)) === revision;
    } catch (error) {
      if (isOutage(error)) return true;
      throw error;
    }
  }

  /** Throws if the run's tasks cannot run here and no other worker took them, because `wait` would hang. */
  #checkProgress({ owner, doc }: Stored): void {
    if (this.#host.mode !== 'own' || owner !== null) return;
    if (this.#host.now() - doc.run.updatedAt < PICK_UP_MS) return;
    const blockers = Object.values(doc.run.tasks)
      .filter(isWork)
      .map((task) => this.#host.blocker(task));
    if (blockers.length > 0 && blockers.every(Boolean)) throw blockers[0];
  }

  async #current(id: string, subscription: Subscription<Stored>, known: Stored | undefined): Promise<Stored> {
    if (this.#host.phase === 'stopped') throw engineClosed();
    const cached = this.#worker.writer.cache.get(id)?.stored;
    // The cache is current for runs that this worker owns, so no read is needed.
    if (cached?.owner === this.#host.workerId && !isAtRest(cached.doc.run, 0)) return cached;
    const { latest, stale } = subscription;
    const newest = latest && latest.revision > (known?.revision ?? 0) ? latest : known;
    subscription.stale = false;
    if (newest && (!stale || newest !== known)) {
      if (stale) subscription.invalidate();
      return newest;
    }
    try {
      return await this.read(id, newest);
    } catch (error) {
      if (newest && isOutage(error)) return newest;
      throw error;
    }
  }

  async log(id: string, page: LogPage): Promise<Entry[]> {
    let last: Cursor | undefined;
    for await (last of this.#replay(id, await this.#seek(id, page.after), true)) {
      page.add(last.doc.log);
      if (page.isFull) break;
    }
    if (page.entries.length > 0) this.#bookmark = last;
    return page.entries;
  }

  async *watch(id: string, after: number, signal?: AbortSignal): AsyncGenerator<Entry | LiveText> {
    const subscription = new Subscription<Stored>(true, this.#host.models.written.of(id));
    const watcher = new Watcher(subscription, after, signal);
    let cursor: Cursor | undefined;
    const unsubscribe = this.#subscribe(id, subscription, () => cursor, signal);
    try {
      cursor = await this.#seek(id, after);
      for (let first = true; !signal?.aborted; first = false) {
        if (this.#host.phase === 'stopped') throw engineClosed();
        if (subscription.stale || (subscription.latest?.revision ?? 0) > (cursor?.revision ?? 0)) {
          subscription.stale = false;
          try {
            for await (cursor of this.#replay(id, cursor, first)) {
              yield* watcher.unseen(cursor.doc.log);
              if (signal?.aborted) return;
            }
          } catch (error) {
            if (first || !isOutage(error)) throw error;
          }
        }
        if (cursor?.doc.run.ended && !subscription.stale) return;
        yield* watcher.text();
        await subscription.notified();
      }
    } finally {
      unsubscribe();
    }
  }

  #subscribe(
    id: string,
    subscription: Subscription<Stored>,
    position: Position,
    signal: AbortSignal | undefined,
  ): () => void {
    const unsubscribe = this.#feed.subscribe(id, subscription, position);
    signal?.addEventListener('abort', subscription.notify);
    return () => {
      unsubscribe();
      signal?.removeEventListener('abort', subscription.notify);
    };
  }

  /** The latest known revision from which a replay yields every entry above `after`. Undefined is the first. */
  async #seek(id: string, after: number): Promise<Cursor | undefined> {
    const { loader } = this.#host;
    const doc = this.#bookmark?.doc;
    const bookmark = doc?.run.id === id && doc.run.seq - doc.log.length <= after ? this.#bookmark : undefined;
    const isNearest = after === 0 || (bookmark !== undefined && after <= bookmark.doc.run.seq);
    if (!isNearest) return (await loader.checkpoint(id, after)) ?? bookmark;
    const head = await loader.head(id);
    if (head === 0) throw runNotFound(id);
    return bookmark && bookmark.revision <= head ? bookmark : undefined;
  }

  async *#replay(id: string, from: Cursor | undefined, inclusive: boolean): AsyncGenerator<Cursor> {
    if (from && inclusive) yield from;
    yield* this.#host.loader.replay(id, from);
  }
}
