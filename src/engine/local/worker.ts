import { type KeelsonError, messageOf } from '../../core/errors.ts';
import type { Result } from '../../core/step.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { RunState, Task } from '../../kernel/state.ts';
import { wakeAt } from '../../kernel/time.ts';
import { toConcurrency } from '../options.ts';
import { perform } from '../perform.ts';
import { Queue } from '../queue.ts';
import { Activity } from './activity.ts';
import { Attempt } from './attempt.ts';
import type { Stored } from './document.ts';
import { Edit, type Sealed } from './edit.ts';
import type { Feed } from './feed.ts';
import { Hooks } from './hooks.ts';
import type { Host } from './host.ts';
import { Lease } from './lease.ts';
import { Offer } from './offer.ts';
import type { Planner } from './planner.ts';
import { Poller } from './poller.ts';
import type { Slot } from './slot.ts';
import { Writer } from './writer.ts';

/** Decides which runs this process owns, and carries out their tasks. */
export class Worker implements Planner {
  readonly writer: Writer;
  readonly lease: Lease;
  readonly poller: Poller;
  readonly hooks: Hooks;
  /** Effects whose function has not returned, wanted or not. */
  readonly effects = new Activity();
  readonly #host: Host;
  readonly #feed: Feed;
  readonly #queue: Queue<Slot>;
  /** The lease's term when the flush under way began. */
  #term = 0;

  constructor(host: Host, feed: Feed) {
    this.#host = host;
    this.#feed = feed;
    this.#queue = new Queue(toConcurrency(host.options));
    this.writer = new Writer(host, this);
    this.hooks = new Hooks(host, this.writer);
    this.lease = new Lease(host, () => this.lookAtOwned());
    this.poller = new Poller(host, this.lease, (id) => this.look(id));
  }

  /** Reads a run and does what is due. It never rejects, and gives the run unless that failed. */
  look(id: string, kept = false): Promise<Stored | KeelsonError> {
    return new Promise((done) => {
      this.writer.submit(id, { kept, done, apply: (edit, at) => this.#tick(edit, at) }, true);
    });
  }

  lookAtOwned(): void {
    for (const { id, stored } of this.writer.slots.values()) {
      if (stored?.owner === this.#host.workerId) void this.look(id, true);
    }
  }

  #tick(edit: Edit, at: number): KeelsonError | undefined {
    const { run } = edit;
    if (!run || this.#leaves(edit)) return undefined;
    const due = (wakeAt(run) ?? Infinity) <= at && !this.#stalled(edit);
    return due || (!run.ended && !this.#current(run)) ? edit.take({ type: 'tick' }, at) : undefined;
  }

  /** Whether the run is another worker's business, or may yet turn out to be. */
  #leaves(edit: Edit): boolean {
    return edit.foreign || (edit.owner !== null && !edit.mine && this.lease.patient);
  }

  /** Nothing is running and nothing can begin here, so only a real timer is worth a commit. */
  #stalled(edit: Edit): boolean {
    const { run, started } = edit;
    if (!run || started.length > 0 || edit.mine) return false;
    const waiting = edit.waiting();
    if (waiting.length === 0 || waiting.some((task) => !this.obstacle(task))) return false;
    const timers = wakeAt({ ...run, invocations: {}, limits: { ...run.limits, time: null } });
    return (timers ?? Infinity) > this.#host.now();
  }

  #current(run: RunState): Workflow | undefined {
    const workflow = this.#host.catalog.find(run.workflow);
    return workflow?.chart.hash === run.chart && run.stranded === undefined ? workflow : undefined;
  }

  /** Why this process cannot carry out a task that another might: it has no key for the model. */
  obstacle({ command }: Task): unknown {
    try {
      if (command.type === 'model') this.#host.options.model.ready?.();
      return undefined;
    } catch (error) {
      return error;
    }
  }

  ready(): Promise<void> | undefined {
    if (this.#host.mode === 'none' || this.#host.phase === 'stopped' || this.lease.holds()) return undefined;
    return this.lease.renew();
  }

  edit(slot: Slot): Edit {
    return new Edit(this.#host, slot, this.hooks.owed);
  }

  plan(edit: Edit): void {
    const { run, slot } = edit;
    const host = this.#host;
    if (!run || this.#leaves(edit) || !host.catalog.find(run.workflow)) return this.withdraw(slot);
    if (edit.mine ? edit.lost.length > 0 : edit.owner !== null) edit.catchUp(host.now());
    const takes = host.phase === 'open' && this.poller.covers(slot.id);
    let tasks = takes ? this.#startable(edit) : [];
    if (tasks.length > 0 && !edit.mine && edit.catchUp(host.now())) tasks = this.#startable(edit);
    this.#queue.set(slot, tasks);
    // While closing, hooks of what just happened here are still called.
    const calling = this.hooks.plan(edit, host.phase === 'open' ? takes : edit.mine);
    edit.owner = edit.started.length > 0 || tasks.length > 0 || calling ? host.workerId : null;
  }

  #startable(edit: Edit): Task[] {
    if (!edit.run || !this.#current(edit.run)) return [];
    return edit.waiting().filter((task) => {
      const error = this.obstacle(task);
      if (error) this.#host.report('Runs are waiting for a worker that can call their model', error);
      return !error;
    });
  }

  next(): Slot | undefined {
    this.#term = this.lease.term;
    return this.#host.phase === 'open' ? this.#queue.peek() : undefined;
  }

  deal(edit: Edit): void {
    if (edit.catchUp(this.#host.now())) return this.plan(edit);
    const task = this.#queue.take(edit.slot);
    if (task) edit.launch(task);
  }

  committed(edit: Edit, { commit, stored }: Sealed): void {
    const { slot, launches } = edit;
    slot.unbegun = [];
    slot.trace?.record(edit.log);
    this.#reconcile(slot, stored, false);
    if (this.#host.runsActions) for (const action of edit.actions) this.#act(slot, action);
    this.#feed.committed(stored);
    this.poller.expect(commit.wakeAt);
    this.hooks.call(slot, edit.deliveries);
    for (const [index, task] of launches.entries()) {
      // After a lapse, another worker may already have declared the task lost.
      if (this.#host.phase !== 'open' || !this.lease.holds() || this.lease.term !== this.#term) {
        this.#giveBack(slot, launches.slice(index), true);
        return void this.look(slot.id, true);
      }
      this.#begin(slot, stored.doc.run, task);
    }
  }

  abandoned(edit: Edit, perhaps: boolean): void {
    const { slot } = edit;
    this.withdraw(slot);
    this.#giveBack(slot, edit.launches, perhaps);
    if (!perhaps || !edit.mine) return;
    // If it was committed, the run is ours and no poll will name it. It may also land after we have looked.
    const look = (): void => void this.look(slot.id, true);
    if (slot.failures === 0) look();
    slot.cancelLook?.();
    slot.cancelLook = this.#host.after(this.#host.leaseMs, look);
  }

  #giveBack(slot: Slot, launches: readonly Task[], listed: boolean): void {
    for (const task of launches) this.#release(task);
    if (listed) slot.unbegun = [...new Set([...slot.unbegun, ...launches.map(({ id }) => id)])];
  }

  withdraw(slot: Slot): void {
    this.#queue.set(slot, []);
    // A task that was to run alone may have been holding the others back.
    if (this.#queue.peek()) this.writer.wake();
  }

  loaded(slot: Slot, stored: Stored): void {
    this.#reconcile(slot, stored, stored.owner !== this.#host.workerId);
  }

  broken(slot: Slot, error: KeelsonError): void {
    this.withdraw(slot);
    for (const attempt of slot.attempts.values()) this.disown(slot, attempt);
    if (error.code !== 'run_not_found') this.poller.shelve(slot.id, error);
  }

  holds({ id, stored }: Slot): boolean {
    return stored !== undefined && (stored.owner === this.#host.workerId || this.poller.follows(id));
  }

  /** Ends the attempts that the stored run no longer lists. If it was `taken` from us, they were interrupted. */
  #reconcile(slot: Slot, { doc }: Stored, taken: boolean): void {
    for (const [id, attempt] of slot.attempts) {
      if (taken) this.disown(slot, attempt);
      else if (!doc.started.includes(id)) {
        slot.attempts.delete(id);
        attempt.abort();
      }
    }
  }

  /** Drops an attempt. A once-only effect is left to finish, as its result may spare a person the settling. */
  disown(slot: Slot, attempt: Attempt): void {
    slot.attempts.delete(attempt.task.id);
    attempt.disowned = attempt.task.effect !== 'once';
    if (attempt.disowned) attempt.abort();
    else attempt.release();
  }

  #begin(slot: Slot, run: RunState, task: Task): void {
    const host = this.#host;
    const invocation = run.invocations[task.owner];
    if (!invocation) return this.#release(task);
    const release = (): void => {
      host.work.leave();
      this.#release(task);
    };
    const attempt = new Attempt(task, release, (text) => this.#feed.text(slot.id, text, run.seq));
    slot.attempts.set(task.id, attempt);
    host.work.enter();
    if (task.effect) this.effects.enter();
    const job = { workflow: host.catalog.get(run.workflow), runId: run.id, invocation, task };
    const work = (): Promise<Result> => perform(job, host.options, attempt);
    void (slot.trace ? slot.trace.around(job, work) : work()).then((result) => {
      attempt.finished = true;
      if (!attempt.disowned) this.#offer(slot, attempt, result);
      attempt.release();
      if (task.effect) this.effects.leave();
    });
  }

  #offer(slot: Slot, attempt: Attempt, result: Result): void {
    const last = slot.pending.at(-1);
    if (last?.request instanceof Offer && last.at === this.#host.now() && last.serial > slot.readAt) {
      last.request.add(attempt, result);
    } else
      this.writer.submit(slot.id, new Offer((refused) => this.#lose(slot, refused)).add(attempt, result));
  }

  /** The kernel could not take its result, so the task counts as lost. */
  #lose(slot: Slot, attempt: Attempt): void {
    if (slot.attempts.get(attempt.task.id) !== attempt) return;
    slot.attempts.delete(attempt.task.id);
    void this.look(slot.id, true);
  }

  #release(task: Task): void {
    this.#queue.release(task);
    if (this.#queue.peek()) this.writer.wake();
  }

  #act({ id }: Slot, action: () => unknown): void {
    new Promise((resolve) => resolve(action())).catch((error: unknown) => {
      this.#host.options.logger.error(
        { runId: id, error: messageOf(error) },
        'An action of the chart failed',
      );
    });
  }
}
