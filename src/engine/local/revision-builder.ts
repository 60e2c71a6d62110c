import type { ClaimChange } from '../../core/claims.ts';
import type { KeelsonError } from '../../core/errors.ts';
import type { Entry } from '../../core/log.ts';
import { type Approval, parseWaitId } from '../../core/run.ts';
import type { Commit } from '../../core/store.ts';
import { Tally } from '../../history/tally.ts';
import { advance } from '../../kernel/advance.ts';
import type { Change, Input } from '../../kernel/input.ts';
import type { RunState, Task } from '../../kernel/state.ts';
import { wakeAt } from '../../kernel/time.ts';
import { isWork, listed, view } from '../../kernel/view.ts';
import { needsUpgrade } from '../requests.ts';
import type { CachedRun } from './cached-run.ts';
import { type Document, encode, type Notice, type Stored } from './document.ts';
import type { Host } from './host.ts';

export type BuiltRevision = { readonly commit: Commit; readonly stored: Stored };

/** Whether to write notices for this hook. */
export type WantsHook = (hook: Notice['hook']) => boolean;

const NONE: readonly never[] = Object.freeze([]);

/** Builds a run's next revision by applying inputs through the kernel. Nothing takes effect until it is committed. */
export class RevisionBuilder {
  readonly cached: CachedRun;
  readonly base: Stored | undefined;
  run: RunState | undefined;
  owner: string | null;
  started: readonly number[];
  notices: readonly Notice[];
  readonly log: Entry[] = [];
  readonly actions: (() => unknown)[] = [];
  readonly claims: ClaimChange[] = [];
  /** Finished tasks that count against the concurrency limits again, until this revision is committed. */
  unsaved: readonly Task[] = NONE;
  /** Set once the requests are applied. */
  logsLargeValue = false;
  /** The lease's epoch when this revision was begun. */
  readonly epoch: number;
  /** The delivered events that this revision takes. */
  readonly delivered: { readonly id: string; readonly body: string }[] = [];
  /** The tasks to execute after the commit. Each already counts against the concurrency limits. */
  readonly toStart: Task[] = [];
  /** The notices whose hook is to be called after the commit. */
  toCall: readonly Notice[] = NONE;
  readonly #host: Host;
  readonly #wants: WantsHook;
  #opened: readonly Approval[] = NONE;
  #closed: readonly string[] = NONE;
  #signed: readonly Approval[] = NONE;
  #recovered = false;

  constructor(host: Host, cached: CachedRun, wants: WantsHook, epoch: number) {
    this.epoch = epoch;
    this.#host = host;
    this.#wants = wants;
    this.cached = cached;
    this.base = cached.stored;
    this.run = this.base?.doc.run;
    this.owner = this.base?.owner ?? null;
    this.started = this.base?.doc.started ?? NONE;
    this.notices = this.base?.doc.notices ?? NONE;
    if (this.ownedHere && cached.neverStarted.length > 0)
      this.#keepStarted((id) => !cached.neverStarted.includes(id));
  }

  get ownedHere(): boolean {
    return this.owner === this.#host.workerId;
  }

  /** Another worker owns the run, and its lease is live. */
  get ownedElsewhere(): boolean {
    return this.owner !== null && !this.ownedHere && this.base?.ownerAlive === true;
  }

  /** Tasks that are recorded as started, but that no process is running. */
  get lost(): readonly number[] {
    if (this.ownedElsewhere) return NONE;
    return this.ownedHere ? this.started.filter((id) => !this.cached.attempts.has(id)) : this.started;
  }

  /** The function and model tasks that have not started. */
  unstarted(): Task[] {
    if (!this.run || this.run.stranded !== undefined) return [];
    return Object.values(this.run.tasks).filter((task) => isWork(task) && !this.started.includes(task.id));
  }

  /** Reports lost tasks, and time spent without a worker, to the kernel, once. Returns whether the run changed. */
  recover(at: number): boolean {
    if (this.#recovered || this.ownedElsewhere) return false;
    this.#recovered = true;
    const { run, lost } = this;
    if (!this.ownedHere) this.owner = null;
    this.#launch(lost);
    if (lost.length > 0 || (this.started.length === 0 && this.unstarted().length > 0)) {
      const refused = this.#advance({ type: 'interrupted', tasks: lost, crashed: lost.length > 0 }, at);
      if (refused) throw refused;
    }
    return this.run !== run;
  }

  /** Applies an input, or returns the kernel's refusal. `workflow` is needed only for a start. */
  apply(input: Input, at: number, workflow?: string): KeelsonError | undefined {
    this.#launch(this.started);
    this.recover(at);
    const refusal = this.#advance(input, at, workflow);
    if (refusal && this.#needsUpgrade()) this.#advance({ type: 'tick' }, at);
    return refusal;
  }

  #needsUpgrade(): boolean {
    const { run } = this;
    const workflow = run && this.#host.catalog.find(run.workflow);
    return run !== undefined && workflow !== undefined && needsUpgrade(workflow, run);
  }

  markStarted(task: Task): void {
    this.toStart.push(task);
    this.started = [...this.started, task.id];
  }

  /** Without `at`, it catches up on tasks that a worker of an earlier Keelson started and left marked as queued. */
  #launch(started: readonly number[], at = this.run?.updatedAt ?? 0): void {
    const tasks = started.filter((id) => this.run?.tasks[id]?.queued);
    if (tasks.length > 0) this.#advance({ type: 'launched', tasks }, at);
  }

  #advance(input: Input, now: number, name = this.run?.workflow ?? ''): KeelsonError | undefined {
    const { catalog, options, models, sharing } = this.#host;
    const change = advance(catalog.get(name), this.run, input, {
      now,
      appliedAt: this.#host.now(),
      prices: options.prices,
      models,
      started: this.started,
      queues: true,
      shared: sharing,
    });
    if ('refused' in change) return change.refused;
    if (change.run === this.run) return undefined;
    this.#addNotices(change, now);
    const { run, log, actions, opened, closed, signed, claims } = change;
    this.run = run;
    for (const entry of log) this.log.push(entry);
    for (const action of actions) this.actions.push(action);
    for (const claim of claims) this.claims.push(claim);
    if (signed.length > 0) this.#signed = [...this.#signed, ...signed];
    if (opened.length > 0 || closed.length > 0) {
      const stored = closed.filter((id) => !this.#opened.some((approval) => approval.id === id));
      this.#opened = [...this.#opened.filter(({ id }) => !closed.includes(id)), ...opened];
      this.#closed = [...this.#closed, ...stored];
    }
    this.#keepStarted((id) => run.tasks[id] !== undefined && isWork(run.tasks[id]));
    return undefined;
  }

  #keepStarted(keep: (task: number) => boolean): void {
    if (!this.started.every(keep)) this.started = this.started.filter(keep);
  }

  #addNotices({ run, opened }: Change, at: number): void {
    const before = this.run;
    if (before?.ended && !run.ended) {
      this.notices = this.notices.map((notice) =>
        notice.hook === 'onEnd' && !notice.run ? { ...notice, run: view(before) } : notice,
      );
    }
    if (opened.length > 0 && this.#wants('onApproval')) {
      const added = opened.map((approval): Notice => ({
        id: approval.id,
        hook: 'onApproval',
        approval,
        failures: 0,
        at,
      }));
      this.notices = [...this.notices, ...added];
    }
    if (run.ended && run.ended !== before?.ended && this.#wants('onEnd')) {
      this.notices = [...this.notices, { id: String(run.seq), hook: 'onEnd', failures: 0, at }];
    }
  }

  /** The commit, or undefined if nothing has changed. */
  build(): BuiltRevision | undefined {
    this.#launch(
      this.toStart.map(({ id }) => id),
      this.#host.now(),
    );
    const { base, run, started, notices, owner, ownedElsewhere, log } = this;
    if (!run || !this.hasChanged) return undefined;
    const cached = this.cached;
    const parent = base?.doc.trace;
    cached.trace ??= this.#host.telemetry.open(run, parent ?? cached.caller);
    const trace = parent ?? cached.trace?.parent;
    const doc: Document = {
      run,
      started,
      notices,
      log,
      ...(ownedElsewhere && { nudged: true }),
      ...(trace && { trace }),
    };
    const { stored, patch, checkpoint } = encode(base, doc, this);
    const before = base?.doc.run;
    const isRelabelled = run.labels !== before?.labels || run.computedLabels !== before?.computedLabels;
    const commit = {
      revision: stored.revision,
      patch,
      checkpoint,
      seq: run.seq,
      summary: listed(run),
      version: run.version,
      chart: run.chart,
      owner,
      wakeAt: this.#wakeAt(run),
      opened: this.#signed.length > 0 ? this.#openedAndSigned(run) : this.#opened,
      closed: this.#closed,
      computedLabels: isRelabelled ? (run.computedLabels ?? NONE) : undefined,
      claims: this.claims.length > 0 ? this.claims : undefined,
      delivered: this.delivered.length > 0 ? this.delivered : undefined,
      tally: this.ownedHere ? undefined : this.#tally(run),
    };
    return { commit, stored };
  }

  /** A worker counts in memory while it owns a run, and stores the counts with the commit that lets go of it. */
  #tally({ chart }: RunState): Commit['tally'] {
    const { tally, revisions = 0 } = this.cached.uncounted ?? {};
    return { revisions: revisions + 1, text: new Tally(tally).count(this.log, chart).toString() };
  }

  /** Call it once this revision is committed. */
  count({ tally, chart }: Commit): void {
    const { cached } = this;
    if (tally) return void (cached.uncounted = undefined);
    cached.uncounted ??= { tally: new Tally(), revisions: 0 };
    cached.uncounted.tally.count(this.log, chart);
    cached.uncounted.revisions++;
  }

  /** The latest form of each approval that was opened or signed here, and is still open. */
  #openedAndSigned({ tasks }: RunState): Approval[] {
    const latest = new Map([...this.#opened, ...this.#signed].map((approval) => [approval.id, approval]));
    return [...latest.values()].filter(({ id }) => tasks[parseWaitId(id)?.task ?? 0]);
  }

  get hasChanged(): boolean {
    const { base } = this;
    if (!base) return true;
    const { run, started, notices, nudged } = base.doc;
    if (this.run !== run || this.started !== started || this.notices !== notices) return true;
    return this.owner !== base.owner || this.toCall.length > 0 || (this.ownedHere && nudged === true);
  }

  #wakeAt(run: RunState): number | null {
    if (this.ownedElsewhere || (this.owner === null && this.unstarted().length > 0)) return this.#host.now();
    let earliest = wakeAt(run);
    for (const notice of this.notices) {
      const isCalled = this.cached.calling.has(notice.id) || this.toCall.includes(notice);
      if (!this.ownedHere || !isCalled) earliest = Math.min(earliest ?? Infinity, notice.at);
    }
    return earliest;
  }
}
