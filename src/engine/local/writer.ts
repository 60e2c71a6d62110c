import { isKeelsonError, type KeelsonError } from '../../core/errors.ts';
import { isLargerThan } from '../../core/size.ts';
import { engineClosed } from '../requests.ts';
import type { TraceParent } from '../telemetry.ts';
import { BatchSender, type CommitOutcome, type Outgoing } from './batch.ts';
import { CachedRun, type QueuedRequest, type WriteRequest } from './cached-run.ts';
import { sizeOf } from './document.ts';
import { backoff, type Host } from './host.ts';
import { LargeCommits } from './large-commits.ts';
import type { BuiltRevision, RevisionBuilder } from './revision-builder.ts';
import { WaitGroup } from './wait-group.ts';
import { internalError, storeError } from './write-errors.ts';
import type { WriterDelegate } from './writer-delegate.ts';

/** One run's share of a flush. */
type Update = {
  readonly builder: RevisionBuilder;
  readonly pending: readonly QueuedRequest[];
  readonly refusals: (KeelsonError | undefined)[];
};

const REPLAN: WriteRequest = { retryOnOutage: true, apply: () => undefined };

/** Applies requests to runs in order, with group commit: the runs that changed in one turn share their store commits. */
export class Writer {
  readonly cache = new Map<string, CachedRun>();
  /** Runs that are backing off after a store failure. */
  readonly retries = new WaitGroup();
  readonly #host: Host;
  readonly #worker: WriterDelegate;
  readonly #dirty = new Set<CachedRun>();
  readonly #large: LargeCommits<Update>;
  #serial = 0;
  #flushing = false;
  #flushWanted = false;

  constructor(host: Host, worker: WriterDelegate) {
    this.#host = host;
    this.#worker = worker;
    this.#large = new LargeCommits(host, (updates) => this.#encode(updates));
  }

  /** With `fresh`, the run is read first even if this worker owns it. */
  submit(id: string, request: WriteRequest, fresh = false): void {
    const cached = this.#cached(id);
    // A run is not in the store before its first commit, and reading it then would fail its start.
    const readable = cached.stored !== undefined || cached.busy;
    if ((fresh && readable) || (cached.stored && !this.#owns(cached))) cached.stale = true;
    this.#add(cached, request);
  }

  /** For a run that is not stored yet. If its key is taken, the request ends with `run_not_found`. */
  create(id: string, request: WriteRequest, caller: TraceParent | undefined): void {
    const cached = this.#cached(id);
    cached.stale = false;
    cached.readAt = this.#serial + 1;
    cached.caller = caller;
    this.#add(cached, request);
  }

  /** One flush runs at a time, so requests that arrive during a commit share the next. */
  requestFlush(): void {
    this.#flushWanted = true;
    if (this.#flushing) return;
    this.#flushing = true;
    this.#host.background('A commit failed', async () => {
      try {
        await new Promise((resolve) => setImmediate(resolve));
        this.#flushWanted = false;
        await this.#flush();
      } finally {
        this.#flushing = false;
        if (this.#flushWanted || !this.#large.isEmpty) this.requestFlush();
      }
    });
  }

  /** Rejects all queued requests. Call it after the host has stopped. */
  stop(): void {
    for (const cached of this.cache.values()) this.#drop(cached, engineClosed());
  }

  #cached(id: string): CachedRun {
    const cached = this.cache.get(id) ?? new CachedRun(id);
    this.cache.set(id, cached);
    return cached;
  }

  #add(cached: CachedRun, request: WriteRequest): void {
    cached.pending.push({ request, at: this.#host.now(), serial: ++this.#serial });
    this.#schedule(cached);
  }

  /** Schedules what the run needs next: a read, a flush or eviction. */
  #schedule(cached: CachedRun): void {
    if (this.#host.phase === 'stopped') return this.#drop(cached, engineClosed());
    if (cached.busy) return;
    if (cached.pending.length === 0) {
      // Its tasks were dequeued, and only `plan` queues them again: an empty request triggers that.
      if (cached.stale && this.#owns(cached)) this.#add(cached, REPLAN);
      else if (!this.#worker.keepsCached(cached)) this.#evict(cached);
    } else if (cached.stale) void this.#host.io.track(this.#load(cached));
    else {
      this.#dirty.add(cached);
      this.requestFlush();
    }
  }

  async #load(cached: CachedRun): Promise<void> {
    this.#dirty.delete(cached);
    this.#worker.dequeue(cached);
    cached.busy = true;
    cached.stale = false;
    cached.readAt = this.#serial;
    try {
      cached.stored = await this.#host.loader.load(cached.id, cached.stored);
      this.#host.memory.resize(cached.id, sizeOf(cached.stored));
      this.#worker.onLoaded(cached, cached.stored);
      const answers = await this.#host.answersTo(cached.stored.doc.run);
      cached.answers = answers.flatMap((each) => (each && each.answer !== 'waiting' ? each : []));
    } catch (thrown) {
      const error = storeError(thrown);
      if (error.code === 'run_not_found' && cached.pending.some(({ serial }) => serial > cached.readAt))
        return this.#readAgain(cached, error);
      if (!['run_not_found', 'run_corrupt', 'wrong_key'].includes(error.code))
        return this.#retry(cached, error);
      return this.#fail(cached, error);
    }
    cached.busy = false;
    this.#schedule(cached);
  }

  /** The run may have been stored since the read began, so only the requests from before it are refused. */
  #readAgain(cached: CachedRun, error: KeelsonError): void {
    const early = cached.pending.filter(({ serial }) => serial <= cached.readAt);
    cached.pending = cached.pending.slice(early.length);
    for (const { request } of early) request.done?.(error);
    cached.busy = false;
    cached.stale = true;
    this.#schedule(cached);
  }

  async #flush(): Promise<void> {
    let smallRunsAtWork = false;
    try {
      const renewal = this.#worker.ensureLease();
      if (renewal) await renewal.catch((thrown: unknown) => this.#retryDirty(thrown));
      if (this.#host.phase === 'stopped') return;
      const began = this.#host.elapsed();
      const small = this.#deferLarge(this.#buildUpdates(), began);
      smallRunsAtWork = small.length > 0;
      await new BatchSender(this.#host).sendAll(this.#encode(small));
    } finally {
      if (!this.#large.isEmpty) await this.#large.proceed(smallRunsAtWork);
    }
  }

  #retryDirty(thrown: unknown): never {
    for (const cached of this.#takeDirty()) this.#retry(cached, storeError(thrown));
    throw thrown;
  }

  /** Gives the small updates. A large one goes to `#large`, and its run's tasks leave the queue until it is committed. */
  #deferLarge(updates: readonly Update[], began: number): Update[] {
    const [small, large]: [Update[], Update[]] = [[], []];
    for (const update of updates)
      (update.builder.hasChanged && this.#large.takes(update.builder) ? large : small).push(update);
    for (const { builder } of large) {
      this.#worker.dequeue(builder.cached);
      if (builder.ownedHere && builder.unstarted().length > 0) this.#add(builder.cached, REPLAN);
    }
    this.#large.add(large, began);
    return small;
  }

  /** Empties the list, so that each update is let go once it is committed. */
  *#encode(updates: Update[]): Generator<Outgoing> {
    updates.reverse();
    for (let next = updates.pop(); next; next = updates.pop()) {
      const update = next;
      let built: BuiltRevision | undefined;
      try {
        built = update.builder.build();
        if (!built) this.#skipCommit(update);
      } catch (thrown) {
        this.#failUpdate(update, thrown);
      }
      if (!built) continue;
      const launches = update.builder.toStart.some(({ queued }) => queued);
      yield { commit: built.commit, launches, done: (outcome) => this.#finish(update, built, outcome) };
    }
  }

  #takeDirty(): CachedRun[] {
    const dirty = [...this.#dirty];
    this.#dirty.clear();
    return dirty;
  }

  /** Applies the queued requests, then starts as many queued tasks as the concurrency limits allow. */
  #buildUpdates(): Update[] {
    const updates = new Map<CachedRun, Update>();
    const work = (cached: CachedRun): void => {
      const existing = updates.get(cached);
      const update: Update = existing ?? {
        builder: this.#worker.newRevision(cached),
        pending: cached.pending.splice(0),
        refusals: [],
      };
      updates.set(cached, update);
      cached.busy = true;
      try {
        if (!existing) {
          for (const pending of update.pending) update.refusals.push(this.#apply(update.builder, pending));
          this.#worker.plan(update.builder);
          update.builder.logsLargeValue = isLargerThan(update.builder.log, this.#host.largeBytes);
          if (update.builder.logsLargeValue) this.#worker.keepSlots(update.builder);
        } else this.#worker.dispatch(update.builder);
      } catch (thrown) {
        updates.delete(cached);
        this.#failUpdate(update, thrown);
      }
    };
    for (const cached of this.#takeDirty()) work(cached);
    for (let cached = this.#worker.nextRun(); cached; cached = this.#worker.nextRun()) work(cached);
    return [...updates.values()];
  }

  #apply(builder: RevisionBuilder, { request, at }: QueuedRequest): KeelsonError | undefined {
    try {
      return request.apply(builder, at);
    } catch (thrown) {
      if (isKeelsonError(thrown)) return thrown;
      const error = internalError(builder.cached, thrown);
      this.#host.report('An input could not be applied', error, { runId: builder.cached.id });
      return error;
    }
  }

  /** Only a commit proves that the cache was current, so requests newer than the last read wait for a reload. */
  #skipCommit({ builder: { cached }, pending, refusals }: Update): void {
    const early = pending.filter(({ serial }) => serial <= cached.readAt);
    if (early.length < pending.length) {
      cached.pending.unshift(...pending.slice(early.length));
      cached.stale = true;
    }
    this.#respond(cached, early, refusals);
  }

  #finish(update: Update, built: BuiltRevision, outcome: CommitOutcome): void {
    const { builder, pending, refusals } = update;
    const { cached } = builder;
    if (typeof outcome === 'object') {
      this.#requeue(update, true);
      return this.#retry(cached, storeError(outcome.error));
    }
    if (!outcome || this.#host.phase === 'stopped') {
      this.#requeue(update, false);
      cached.busy = false;
      return this.#schedule(cached);
    }
    cached.stored = built.stored;
    this.#host.memory.resize(cached.id, sizeOf(built.stored));
    this.#worker.onCommitted(builder, built);
    // Only now is its size known. If it is just waiting in line, the next `plan` lets go of it.
    if (this.#owns(cached) && builder.started.length === 0 && this.#host.memory.isCrowded(cached.id))
      this.#add(cached, REPLAN);
    this.#respond(cached, pending, refusals);
  }

  #respond(cached: CachedRun, pending: readonly QueuedRequest[], refusals: Update['refusals']): void {
    cached.failures = 0;
    for (const [index, { request }] of pending.entries()) {
      request.done?.(refusals[index] ?? cached.stored ?? engineClosed());
    }
    cached.busy = false;
    this.#schedule(cached);
  }

  #requeue({ builder, pending }: Update, maybeCommitted: boolean): void {
    builder.cached.pending = [...pending, ...builder.cached.pending];
    builder.cached.stale = true;
    this.#worker.onAborted(builder, maybeCommitted);
  }

  /** After a store failure: rejects callers' requests, and retries those marked `retryOnOutage` with backoff. */
  #retry(cached: CachedRun, error: KeelsonError): void {
    const rejected = cached.pending.filter(({ request }) => !request.retryOnOutage);
    cached.pending = cached.pending.filter(({ request }) => request.retryOnOutage);
    this.#worker.dequeue(cached);
    cached.busy = cached.stale = true;
    for (const { request } of rejected) request.done?.(error);
    const resume = (): void => {
      cached.busy = false;
      this.#schedule(cached);
    };
    if (cached.pending.length === 0 && !this.#owns(cached)) return resume();
    this.retries.add();
    this.#host.after(backoff(++cached.failures, 50, 1000), () => {
      resume();
      this.retries.done();
    });
  }

  #owns({ stored }: CachedRun): boolean {
    return stored?.owner === this.#host.workerId;
  }

  #failUpdate(update: Update, thrown: unknown): void {
    this.#requeue(update, false);
    const { cached } = update.builder;
    this.#fail(cached, isKeelsonError(thrown) ? thrown : internalError(cached, thrown));
  }

  #fail(cached: CachedRun, error: KeelsonError): void {
    this.#worker.onBroken(cached, error);
    this.#drop(cached, error);
  }

  #drop(cached: CachedRun, error: KeelsonError): void {
    this.#evict(cached);
    for (const { request } of cached.pending.splice(0)) request.done?.(error);
  }

  #evict(cached: CachedRun): void {
    if (this.cache.get(cached.id) === cached) {
      this.cache.delete(cached.id);
      if (cached.stored) this.#host.loader.keep(cached.stored);
      if (this.#host.memory.release(cached.id)) this.#worker.onRoom();
    }
    cached.trace?.close();
    cached.trace = undefined;
  }
}
