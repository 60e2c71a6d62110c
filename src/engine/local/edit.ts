import type { KeelsonError } from '../../core/errors.ts';
import type { Entry } from '../../core/log.ts';
import type { Approval } from '../../core/run.ts';
import type { Commit } from '../../core/store.ts';
import { advance } from '../../kernel/advance.ts';
import type { Change, Input } from '../../kernel/input.ts';
import type { RunState, Task } from '../../kernel/state.ts';
import { wakeAt } from '../../kernel/time.ts';
import { isWork, summary, view } from '../../kernel/view.ts';
import { isBehind } from '../requests.ts';
import { type Document, encode, type Notice, type Stored } from './document.ts';
import type { Host } from './host.ts';
import type { Slot } from './slot.ts';

export type Sealed = { readonly commit: Commit; readonly stored: Stored };

/** Whether a call of this hook is to be recorded as owed. */
export type Owed = (hook: Notice['hook']) => boolean;

const NONE: readonly never[] = Object.freeze([]);

/** The next revision of one run, while it is made. Nothing here takes effect before its commit. */
export class Edit {
  readonly slot: Slot;
  readonly base: Stored | undefined;
  run: RunState | undefined;
  owner: string | null;
  started: readonly number[];
  notices: readonly Notice[];
  readonly log: Entry[] = [];
  readonly actions: (() => unknown)[] = [];
  /** The tasks to begin once this is committed. Each holds its room already. */
  readonly launches: Task[] = [];
  /** The hooks to call once this is committed. */
  deliveries: readonly Notice[] = NONE;
  readonly #host: Host;
  readonly #owed: Owed;
  #opened: readonly Approval[] = NONE;
  #closed: readonly string[] = NONE;
  #caughtUp = false;

  constructor(host: Host, slot: Slot, owed: Owed) {
    this.#host = host;
    this.#owed = owed;
    this.slot = slot;
    this.base = slot.stored;
    this.run = this.base?.doc.run;
    this.owner = this.base?.owner ?? null;
    this.started = this.base?.doc.started ?? NONE;
    this.notices = this.base?.doc.notices ?? NONE;
    if (this.mine && slot.unbegun.length > 0) this.#keepStarted((id) => !slot.unbegun.includes(id));
  }

  get mine(): boolean {
    return this.owner === this.#host.workerId;
  }

  /** Another worker owns the run, and is alive. */
  get foreign(): boolean {
    return this.owner !== null && !this.mine && this.base?.ownerAlive === true;
  }

  /** Tasks that were begun and that nobody is running any more. */
  get lost(): readonly number[] {
    if (this.foreign) return NONE;
    return this.mine ? this.started.filter((id) => !this.slot.attempts.has(id)) : this.started;
  }

  /** The functions and model calls that have yet to begin. */
  waiting(): Task[] {
    if (!this.run || this.run.stranded !== undefined) return [];
    return Object.values(this.run.tasks).filter((task) => isWork(task) && !this.started.includes(task.id));
  }

  /** Tells the kernel, once, of tasks that were lost and of time without a worker. Says whether the run changed. */
  catchUp(at: number): boolean {
    if (this.#caughtUp || this.foreign) return false;
    this.#caughtUp = true;
    const { run, lost } = this;
    if (!this.mine) this.owner = null;
    if (lost.length > 0 || (this.started.length === 0 && this.waiting().length > 0)) {
      const refused = this.#advance({ type: 'interrupted', tasks: lost, crashed: lost.length > 0 }, at);
      if (refused) throw refused;
    }
    return this.run !== run;
  }

  take(input: Input, at: number, workflow?: string): KeelsonError | undefined {
    this.catchUp(at);
    const refusal = this.#advance(input, at, workflow);
    if (refusal && this.#isBehind()) this.#advance({ type: 'tick' }, at);
    return refusal;
  }

  #isBehind(): boolean {
    const { run } = this;
    const workflow = run && this.#host.catalog.find(run.workflow);
    return run !== undefined && workflow !== undefined && isBehind(workflow, run);
  }

  launch(task: Task): void {
    this.launches.push(task);
    this.started = [...this.started, task.id];
  }

  #advance(input: Input, now: number, name = this.run?.workflow ?? ''): KeelsonError | undefined {
    const { catalog, options } = this.#host;
    const change = advance(catalog.get(name), this.run, input, {
      now,
      appliedAt: this.#host.now(),
      prices: options.prices,
      started: this.started,
    });
    if ('refused' in change) return change.refused;
    if (change.run === this.run) return undefined;
    this.#addNotices(change, now);
    const { run, log, actions, opened, closed } = change;
    this.run = run;
    for (const entry of log) this.log.push(entry);
    for (const action of actions) this.actions.push(action);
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
    if (opened.length > 0 && this.#owed('onApproval')) {
      const added = opened.map((approval): Notice => ({
        id: approval.id,
        hook: 'onApproval',
        approval,
        failures: 0,
        at,
      }));
      this.notices = [...this.notices, ...added];
    }
    if (run.ended && run.ended !== before?.ended && this.#owed('onEnd')) {
      this.notices = [...this.notices, { id: String(run.seq), hook: 'onEnd', failures: 0, at }];
    }
  }

  /** The commit, or undefined if nothing has changed. */
  seal(): Sealed | undefined {
    const { base, run, started, notices, owner, foreign, log } = this;
    if (!run || !this.#changed()) return undefined;
    const slot = this.slot;
    const parent = base?.doc.trace;
    slot.trace ??= this.#host.telemetry.open(run, parent ?? slot.caller);
    const trace = parent ?? slot.trace?.parent;
    const doc: Document = {
      run,
      started,
      notices,
      log,
      ...(foreign && { nudged: true }),
      ...(trace && { trace }),
    };
    const { stored, patch, checkpoint } = encode(base, doc, { owner, ownerAlive: owner !== null });
    const commit = {
      revision: stored.revision,
      patch,
      checkpoint,
      seq: run.seq,
      summary: summary(run),
      version: run.version,
      chart: run.chart,
      owner,
      wakeAt: this.#wakeAt(run),
      opened: this.#opened,
      closed: this.#closed,
    };
    return { commit, stored };
  }

  #changed(): boolean {
    const { base } = this;
    if (!base) return true;
    const { run, started, notices, nudged } = base.doc;
    if (this.run !== run || this.started !== started || this.notices !== notices) return true;
    return this.owner !== base.owner || this.deliveries.length > 0 || (this.mine && nudged === true);
  }

  #wakeAt(run: RunState): number | null {
    if (this.foreign || (this.owner === null && this.waiting().length > 0)) return this.#host.now();
    let earliest = wakeAt(run);
    for (const notice of this.notices) {
      const delivered = this.slot.delivering.has(notice.id) || this.deliveries.includes(notice);
      if (!this.mine || !delivered) earliest = Math.min(earliest ?? Infinity, notice.at);
    }
    return earliest;
  }
}
