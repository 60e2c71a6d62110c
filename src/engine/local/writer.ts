import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import { engineClosed } from '../requests.ts';
import type { TraceParent } from '../telemetry.ts';
import { Activity } from './activity.ts';
import { load } from './document.ts';
import type { Edit, Sealed } from './edit.ts';
import { backoff, type Host } from './host.ts';
import type { Planner } from './planner.ts';
import { type Pending, type Request, Slot } from './slot.ts';

/** One run's part in one flush. */
type Round = {
  readonly edit: Edit;
  readonly pending: readonly Pending[];
  readonly refusals: (KeelsonError | undefined)[];
};

/** Applies requests to runs in order, and commits all the runs that changed in one turn together. */
export class Writer {
  readonly slots = new Map<string, Slot>();
  /** Runs that wait to try the store again. */
  readonly retries = new Activity();
  readonly #host: Host;
  readonly #planner: Planner;
  readonly #dirty = new Set<Slot>();
  #serial = 0;
  #flushing = false;
  #wanted = false;

  constructor(host: Host, planner: Planner) {
    this.#host = host;
    this.#planner = planner;
  }

  /** With `fresh`, the run is read first even if this worker owns it. */
  submit(id: string, request: Request, fresh = false): void {
    const slot = this.#slot(id);
    // A run that waits for its first commit is not in the store, and reading it would turn its start down.
    const readable = slot.stored !== undefined || slot.busy;
    if ((fresh && readable) || (slot.stored && slot.stored.owner !== this.#host.workerId)) slot.stale = true;
    this.#add(slot, request);
  }

  /** For a run that is not stored yet. If its key is taken, the request ends with `run_not_found`. */
  create(id: string, request: Request, caller: TraceParent | undefined): void {
    const slot = this.#slot(id);
    slot.stale = false;
    slot.readAt = this.#serial + 1;
    slot.caller = caller;
    this.#add(slot, request);
  }

  /** Asks for a flush. One runs at a time, so what comes during a commit shares the next. */
  wake(): void {
    this.#wanted = true;
    if (this.#flushing) return;
    this.#flushing = true;
    this.#host.background('A commit failed', async () => {
      try {
        await new Promise((resolve) => setImmediate(resolve));
        this.#wanted = false;
        await this.#flush();
      } finally {
        this.#flushing = false;
        if (this.#wanted) this.wake();
      }
    });
  }

  /** Turns down all that is pending. Call it once the host has stopped. */
  stop(): void {
    for (const slot of this.slots.values()) this.#drop(slot, engineClosed());
  }

  #slot(id: string): Slot {
    const slot = this.slots.get(id) ?? new Slot(id);
    this.slots.set(id, slot);
    return slot;
  }

  #add(slot: Slot, request: Request): void {
    slot.pending.push({ request, at: this.#host.now(), serial: ++this.#serial });
    this.#next(slot);
  }

  /** Moves a run on to whatever it needs: a read, a flush, or nothing more. */
  #next(slot: Slot): void {
    if (this.#host.phase === 'stopped') return this.#drop(slot, engineClosed());
    if (slot.busy) return;
    if (slot.pending.length === 0) {
      // Its tasks have left the line, and only an edit puts them back.
      if (slot.stale && this.#owns(slot)) this.#add(slot, { kept: true, apply: () => undefined });
      else if (!this.#planner.holds(slot)) this.#evict(slot);
    } else if (slot.stale) void this.#host.chores.track(this.#load(slot));
    else {
      this.#dirty.add(slot);
      this.wake();
    }
  }

  async #load(slot: Slot): Promise<void> {
    this.#dirty.delete(slot);
    this.#planner.withdraw(slot);
    slot.busy = true;
    slot.stale = false;
    slot.readAt = this.#serial;
    try {
      slot.stored = await load(this.#host.store, slot.id, this.#host.now(), slot.stored);
      this.#planner.loaded(slot, slot.stored);
    } catch (thrown) {
      const error = storeError(thrown);
      if (error.code !== 'run_not_found' && error.code !== 'run_corrupt') return this.#retry(slot, error);
      return this.#break(slot, error);
    }
    slot.busy = false;
    this.#next(slot);
  }

  async #flush(): Promise<void> {
    try {
      const ready = this.#planner.ready();
      if (ready) await ready;
    } catch (thrown) {
      for (const slot of this.#takeDirty()) this.#retry(slot, storeError(thrown));
      throw thrown;
    }
    if (this.#host.phase === 'stopped') return;

    const rounds = this.#edit();
    const batch: { readonly round: Round; readonly sealed: Sealed }[] = [];
    for (const round of rounds) {
      try {
        const sealed = round.edit.seal();
        if (sealed) batch.push({ round, sealed });
        else this.#unchanged(round);
      } catch (thrown) {
        this.#spoil(round, thrown);
      }
    }
    if (batch.length === 0) return;

    let applied: readonly boolean[];
    try {
      applied = await this.#host.store.commit(batch.map(({ sealed }) => sealed.commit));
    } catch (thrown) {
      for (const { round } of batch) {
        this.#putBack(round, true);
        this.#retry(round.edit.slot, storeError(thrown));
      }
      throw thrown;
    }
    for (const [index, { round, sealed }] of batch.entries()) this.#end(round, applied[index] && sealed);
  }

  #takeDirty(): Slot[] {
    const slots = [...this.#dirty];
    this.#dirty.clear();
    return slots;
  }

  /** Applies what is pending, and then gives the room that is free to the runs in line. */
  #edit(): Iterable<Round> {
    const rounds = new Map<Slot, Round>();
    const work = (slot: Slot): void => {
      const begun = rounds.get(slot);
      const round: Round = begun ?? {
        edit: this.#planner.edit(slot),
        pending: slot.pending.splice(0),
        refusals: [],
      };
      rounds.set(slot, round);
      slot.busy = true;
      try {
        if (!begun) {
          for (const pending of round.pending) round.refusals.push(this.#apply(round.edit, pending));
          this.#planner.plan(round.edit);
        } else this.#planner.deal(round.edit);
      } catch (thrown) {
        rounds.delete(slot);
        this.#spoil(round, thrown);
      }
    };
    for (const slot of this.#takeDirty()) work(slot);
    for (let slot = this.#planner.next(); slot; slot = this.#planner.next()) work(slot);
    return rounds.values();
  }

  #apply(edit: Edit, { request, at }: Pending): KeelsonError | undefined {
    try {
      return request.apply(edit, at);
    } catch (thrown) {
      if (isKeelsonError(thrown)) return thrown;
      const error = internalError(edit.slot, thrown);
      this.#host.report('An input could not be applied', error, { runId: edit.slot.id });
      return error;
    }
  }

  /** No commit will show that the state was current, so only requests older than the last read are answered. */
  #unchanged({ edit: { slot }, pending, refusals }: Round): void {
    const early = pending.filter(({ serial }) => serial <= slot.readAt);
    if (early.length < pending.length) {
      slot.pending.unshift(...pending.slice(early.length));
      slot.stale = true;
    }
    this.#answer(slot, early, refusals);
  }

  #end(round: Round, sealed: Sealed | false | undefined): void {
    const { edit, pending, refusals } = round;
    const { slot } = edit;
    if (!sealed || this.#host.phase === 'stopped') {
      this.#putBack(round, false);
      slot.busy = false;
      return this.#next(slot);
    }
    slot.stored = sealed.stored;
    this.#planner.committed(edit, sealed);
    this.#answer(slot, pending, refusals);
  }

  #answer(slot: Slot, pending: readonly Pending[], refusals: Round['refusals']): void {
    slot.failures = 0;
    for (const [index, { request }] of pending.entries()) {
      request.done?.(refusals[index] ?? slot.stored ?? engineClosed());
    }
    slot.busy = false;
    this.#next(slot);
  }

  #putBack({ edit, pending }: Round, perhaps: boolean): void {
    edit.slot.pending = [...pending, ...edit.slot.pending];
    edit.slot.stale = true;
    this.#planner.abandoned(edit, perhaps);
  }

  /** The store failed. Callers are told; results and the like wait, and are tried again. */
  #retry(slot: Slot, error: KeelsonError): void {
    const told = slot.pending.filter(({ request }) => !request.kept);
    slot.pending = slot.pending.filter(({ request }) => request.kept);
    this.#planner.withdraw(slot);
    slot.busy = slot.stale = true;
    for (const { request } of told) request.done?.(error);
    const resume = (): void => {
      slot.busy = false;
      this.#next(slot);
    };
    if (slot.pending.length === 0 && !this.#owns(slot)) return resume();
    this.retries.enter();
    this.#host.after(backoff(++slot.failures, 50, 1000), () => {
      resume();
      this.retries.leave();
    });
  }

  #owns({ stored }: Slot): boolean {
    return stored?.owner === this.#host.workerId;
  }

  #spoil(round: Round, thrown: unknown): void {
    this.#putBack(round, false);
    this.#break(round.edit.slot, isKeelsonError(thrown) ? thrown : internalError(round.edit.slot, thrown));
  }

  #break(slot: Slot, error: KeelsonError): void {
    this.#planner.broken(slot, error);
    this.#drop(slot, error);
  }

  #drop(slot: Slot, error: KeelsonError): void {
    this.#evict(slot);
    for (const { request } of slot.pending.splice(0)) request.done?.(error);
  }

  #evict(slot: Slot): void {
    if (this.slots.get(slot.id) === slot) this.slots.delete(slot.id);
    slot.trace?.close();
    slot.trace = undefined;
  }
}

function storeError(thrown: unknown): KeelsonError {
  if (isKeelsonError(thrown)) return thrown;
  return new KeelsonError('store_unavailable', `The store failed: ${messageOf(thrown)}`, { cause: thrown });
}

function internalError({ id }: Slot, cause: unknown): KeelsonError {
  return new KeelsonError('internal', `Run ${id} could not be advanced: ${messageOf(cause)}`, { cause });
}
