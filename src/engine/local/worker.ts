import type { KeelsonError } from '../../core/errors.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Reported } from '../../kernel/input.ts';
import { awaitsOutdatedSpend } from '../../kernel/spend.ts';
import type { RunState, Task } from '../../kernel/state.ts';
import { wakeAt } from '../../kernel/time.ts';
import { needsGrace } from '../../kernel/view.ts';
import { detached } from '../detached.ts';
import { executeTask } from '../execute.ts';
import { toConcurrency } from '../options.ts';
import { Queue } from '../queue.ts';
import { Attempt, ResultBatch } from './attempt.ts';
import type { CachedRun } from './cached-run.ts';
import { awaitsEvents, Deliveries } from './deliveries.ts';
import type { Stored } from './document.ts';
import type { Feed } from './feed.ts';
import { Hooks } from './hooks.ts';
import type { Host } from './host.ts';
import { Lease } from './lease.ts';
import { Poller } from './poller.ts';
import { type BuiltRevision, RevisionBuilder } from './revision-builder.ts';
import { WaitGroup } from './wait-group.ts';
import type { WriterDelegate } from './writer-delegate.ts';
import { Writer } from './writer.ts';

/** Decides which runs this process owns, and executes their tasks after the writer has committed them. */
export class Worker implements WriterDelegate {
  readonly writer: Writer;
  readonly lease: Lease;
  readonly poller: Poller;
  readonly hooks: Hooks;
  readonly deliveries: Deliveries;
  /** Effects and submissions of batches that have not returned, even if aborted. Shutdown waits for them. */
  readonly effects = new WaitGroup();
  readonly #host: Host;
  readonly #feed: Feed;
  readonly #queue: Queue<CachedRun>;

  constructor(host: Host, feed: Feed) {
    this.#host = host;
    this.#feed = feed;
    this.#queue = new Queue(toConcurrency(host.options));
    this.writer = new Writer(host, this);
    this.hooks = new Hooks(host, this.writer);
    this.lease = new Lease(host, () => this.refreshOwned());
    this.poller = new Poller(host, this.lease, (id) => this.refresh(id));
    this.deliveries = new Deliveries(host, this.writer, (id) => this.poller.follow(id));
  }

  /** Reloads a run and applies whatever is due. Never rejects: it resolves with the run or the error. */
  refresh(id: string, retryOnOutage = false): Promise<Stored | KeelsonError> {
    return new Promise((done) => {
      this.writer.submit(id, { retryOnOutage, done, apply: (builder, at) => this.#tick(builder, at) }, true);
    });
  }

  refreshOwned(): void {
    for (const { id, stored } of this.writer.cache.values()) {
      if (stored?.owner === this.#host.workerId) void this.refresh(id, true);
    }
  }

  #tick(builder: RevisionBuilder, at: number): KeelsonError | undefined {
    const { run } = builder;
    if (!run || this.#belongsElsewhere(builder)) return undefined;
    const { answers } = builder.cached;
    builder.cached.answers = [];
    // They were read after `at`, and a turn must not be logged before the end of the run that had it.
    if (answers.length > 0) return builder.apply({ type: 'answers', answers }, this.#host.now());
    const due = (wakeAt(run) ?? Infinity) <= at && !this.#stalled(builder);
    const outdated = !run.ended && !this.#currentWorkflow(run);
    const needsTick = due || outdated || awaitsOutdatedSpend({ run, shared: this.#host.sharing, now: at });
    return needsTick ? builder.apply({ type: 'tick' }, at) : undefined;
  }

  /** Whether another worker owns the run, or may still renew its lease on it. */
  #belongsElsewhere({ owner, ownedHere, ownedElsewhere }: RevisionBuilder): boolean {
    return ownedElsewhere || (owner !== null && !ownedHere && this.lease.inGracePeriod);
  }

  /** No task is running and none can start here, so a deadline alone is not worth a commit. A due timer is. */
  #stalled(builder: RevisionBuilder): boolean {
    const { run, started } = builder;
    if (!run || started.length > 0 || builder.ownedHere) return false;
    const unstarted = builder.unstarted();
    if (unstarted.length === 0 || unstarted.some((task) => !this.#host.blocker(task))) return false;
    const timers = wakeAt({ ...run, invocations: {}, limits: { ...run.limits, time: null } });
    return (timers ?? Infinity) > this.#host.now();
  }

  #currentWorkflow(run: RunState): Workflow | undefined {
    const workflow = this.#host.catalog.find(run.workflow);
    return workflow?.chart.hash === run.chart && run.stranded === undefined ? workflow : undefined;
  }

  ensureLease(): Promise<void> | undefined {
    if (this.#host.mode === 'none' || this.#host.phase === 'stopped' || this.lease.isHeld()) return undefined;
    return this.lease.renew();
  }

  newRevision(cached: CachedRun): RevisionBuilder {
    return new RevisionBuilder(this.#host, cached, this.hooks.wants, this.lease.epoch);
  }

  plan(builder: RevisionBuilder): void {
    const { run, cached } = builder;
    const host = this.#host;
    if (!run || this.#belongsElsewhere(builder) || !host.catalog.find(run.workflow))
      return this.dequeue(cached);
    if (builder.ownedHere ? builder.lost.length > 0 : builder.owner !== null) builder.recover(host.now());
    const accepting = host.phase === 'open' && this.poller.handles(builder);
    let tasks = accepting ? this.#startable(builder) : [];
    if (tasks.length > 0 && !builder.ownedHere && builder.recover(host.now()))
      tasks = this.#startable(builder);
    this.#queue.set(cached, tasks);
    // While closing, hooks are still called for the runs that this worker owns.
    const calling = this.hooks.plan(builder, host.phase === 'open' ? accepting : builder.ownedHere);
    builder.owner = builder.started.length > 0 || tasks.length > 0 || calling ? host.workerId : null;
  }

  #startable(builder: RevisionBuilder): Task[] {
    if (!builder.run || !this.#currentWorkflow(builder.run)) return [];
    return builder.unstarted().filter((task) => {
      const error = this.#host.blocker(task);
      if (error) this.#host.report('Runs are waiting for a worker that can call their model', error);
      return !error;
    });
  }

  keepSlots(builder: RevisionBuilder): void {
    const finished = [...builder.cached.attempts.values()].filter((attempt) => attempt.finished);
    builder.unsaved = finished.map(({ task }) => task);
    for (const task of builder.unsaved) this.#queue.occupy(task);
  }

  nextRun(): CachedRun | undefined {
    return this.#host.phase === 'open' ? this.#queue.peek() : undefined;
  }

  dispatch(builder: RevisionBuilder): void {
    if (builder.recover(this.#host.now())) return this.plan(builder);
    const task = this.#queue.take(builder.cached);
    if (task) builder.markStarted(task);
  }

  onCommitted(builder: RevisionBuilder, { commit, stored }: BuiltRevision): void {
    const { cached, toStart } = builder;
    cached.neverStarted = [];
    for (const task of builder.unsaved) this.#release(task);
    builder.count(commit);
    cached.trace?.record(builder.log);
    this.#reconcile(cached, stored, false);
    if (this.#host.runsActions) this.#host.runActions(cached.id, builder.actions);
    this.#feed.committed(stored);
    this.poller.pollAt(commit.wakeAt);
    this.hooks.call(cached, builder.toCall);
    this.#tellOthers(builder, stored.doc.run);
    for (const [index, task] of toStart.entries()) {
      // Fencing: if the lease has lapsed, another worker may already have declared the task lost.
      if (this.#host.phase !== 'open' || !this.lease.isHeld() || this.lease.epoch !== builder.epoch) {
        this.#releaseUnstarted(cached, toStart.slice(index), true);
        return void this.refresh(cached.id, true);
      }
      this.#startTask(cached, stored.doc.run, task);
    }
  }

  /** What a commit sets off outside its run: answers to claims, and held events. Polls and sweeps back this up. */
  #tellOthers({ claims, log }: RevisionBuilder, run: RunState): void {
    if (claims.some(({ type }) => type === 'ask')) void this.refresh(run.id);
    if (claims.some(({ type }) => type === 'release')) this.poller.poll();
    if (awaitsEvents(run) && log.some(({ type }) => type === 'transition' || type.startsWith('run.')))
      this.#host.background('Delivering held events failed', () => this.deliveries.offerTo(run));
  }

  onAborted(builder: RevisionBuilder, maybeCommitted: boolean): void {
    const { cached } = builder;
    this.dequeue(cached);
    for (const task of builder.unsaved) this.#release(task);
    this.#releaseUnstarted(cached, builder.toStart, maybeCommitted);
    // They may have been stored. With some missing, `stats` reads the log, but it could not tell that some count twice.
    if (maybeCommitted) cached.uncounted = undefined;
    if (!maybeCommitted || !builder.ownedHere) return;
    // If the commit applied, we own the run and no poll returns it. It may also apply late, so refresh twice.
    const refresh = (): void => void this.refresh(cached.id, true);
    if (cached.failures === 0) refresh();
    cached.cancelRefresh?.();
    cached.cancelRefresh = this.#host.after(this.#host.leaseMs, refresh);
  }

  #releaseUnstarted(cached: CachedRun, toStart: readonly Task[], maybeCommitted: boolean): void {
    for (const task of toStart) this.#release(task);
    if (maybeCommitted)
      cached.neverStarted = [...new Set([...cached.neverStarted, ...toStart.map(({ id }) => id)])];
  }

  dequeue(cached: CachedRun): void {
    this.#queue.set(cached, []);
    // A last attempt may have been waiting for this run's tasks.
    if (this.#queue.peek()) this.writer.requestFlush();
  }

  onLoaded(cached: CachedRun, stored: Stored): void {
    this.#reconcile(cached, stored, stored.owner !== this.#host.workerId);
  }

  onBroken(cached: CachedRun, error: KeelsonError): void {
    this.dequeue(cached);
    for (const attempt of cached.attempts.values()) this.#dropAttempt(cached, attempt);
    if (error.code !== 'run_not_found') this.poller.quarantine(cached.id, error);
  }

  keepsCached({ id, stored }: CachedRun): boolean {
    return stored !== undefined && (stored.owner === this.#host.workerId || this.poller.follows(id));
  }

  onRoom(): void {
    this.poller.takeDeferred();
  }

  /** Aborts the attempts that the stored run no longer lists, or drops them all if another worker took the run over. */
  #reconcile(cached: CachedRun, { doc }: Stored, takenOver: boolean): void {
    for (const [id, attempt] of cached.attempts) {
      if (takenOver) this.#dropAttempt(cached, attempt);
      else if (!doc.started.includes(id)) {
        cached.attempts.delete(id);
        attempt.abort();
      }
    }
  }

  /** A once-only effect is left to finish, because its late result may save a person from settling it. */
  #dropAttempt(cached: CachedRun, attempt: Attempt): void {
    cached.attempts.delete(attempt.task.id);
    attempt.discarded = attempt.task.effect !== 'once';
    if (attempt.discarded) attempt.abort();
    else attempt.release();
  }

  #startTask(cached: CachedRun, run: RunState, task: Task): void {
    const host = this.#host;
    const invocation = run.invocations[task.owner];
    if (!invocation) return this.#release(task);
    const release = (): void => {
      host.userCode.done();
      this.#release(task);
    };
    const attempt = new Attempt(task, release, (text) => this.#feed.text(cached.id, text, run.seq));
    cached.attempts.set(task.id, attempt);
    host.userCode.add();
    if (needsGrace(task)) this.effects.add();
    // The queue's copy is from before the launch, which has set the time from which the task counts.
    const launched = run.tasks[task.id] ?? task;
    const resolved = {
      workflow: host.catalog.get(run.workflow),
      runId: run.id,
      run,
      invocation,
      task: launched,
    };
    const work = (): Promise<Reported> => executeTask(resolved, host, attempt);
    void detached(() => (cached.trace ? cached.trace.around(resolved, work) : work())).then((result) => {
      attempt.finished = true;
      if (!attempt.discarded) this.#submitResult(cached, attempt, result);
      attempt.release();
      if (needsGrace(task)) this.effects.done();
    });
  }

  #submitResult(cached: CachedRun, attempt: Attempt, result: Reported): void {
    const last = cached.pending.at(-1);
    if (last?.request instanceof ResultBatch && last.at === this.#host.now() && last.serial > cached.readAt) {
      return void last.request.add(attempt, result);
    }
    const batch = new ResultBatch((refused) => this.#markLost(cached, refused));
    this.writer.submit(cached.id, batch.add(attempt, result));
  }

  /** The kernel refused its result, so the task counts as lost. */
  #markLost(cached: CachedRun, attempt: Attempt): void {
    if (cached.attempts.get(attempt.task.id) !== attempt) return;
    cached.attempts.delete(attempt.task.id);
    void this.refresh(cached.id, true);
  }

  #release(task: Task): void {
    this.#queue.release(task);
    if (this.#queue.peek()) this.writer.requestFlush();
  }
}
