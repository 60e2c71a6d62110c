import type { ClaimChange } from '../core/claims.ts';
import { isoTime } from '../core/clock.ts';
import type { Prices } from '../core/cost.ts';
import type { Entry, EntryBody, StepEntry } from '../core/log.ts';
import type { Source } from '../core/provenance.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Departure, Env } from './input.ts';
import type { Taint } from './provenance/taint.ts';
import type { ById, Frame, Invocation, Job, RunState, StepName, Task } from './state.ts';

const UNTOUCHED: ReadonlySet<number> = new Set();

/** Rows by id, copied on write, so that the state they came from is not mutated. */
class Table<Row extends { readonly id: number }> {
  #rows: Record<number, Row>;
  #touched: Set<number> | undefined;
  #all: readonly Row[] | undefined;

  constructor(rows: ById<Row>) {
    this.#rows = rows;
  }

  get rows(): ById<Row> {
    return this.#rows;
  }

  /** The ids of the rows that were set or deleted. */
  get touched(): ReadonlySet<number> {
    return this.#touched ?? UNTOUCHED;
  }

  /** A snapshot, in order of creation. Later writes do not affect it. */
  all(): readonly Row[] {
    return (this.#all ??= Object.values(this.#rows));
  }

  find(id: number): Row | undefined {
    return this.#rows[id];
  }

  get(id: number): Row {
    const row = this.#rows[id];
    if (!row) throw new RangeError(`The run has nothing numbered ${id}.`);
    return row;
  }

  set(row: Row): Row {
    this.#touch(row.id);
    this.#rows[row.id] = row;
    return row;
  }

  update(id: number, changes: Partial<Row>): Row {
    return this.set({ ...this.get(id), ...changes });
  }

  delete(id: number): void {
    this.#touch(id);
    delete this.#rows[id];
  }

  #touch(id: number): void {
    if (!this.#touched) this.#rows = { ...this.#rows };
    (this.#touched ??= new Set()).add(id);
    this.#all = undefined;
  }
}

type Fields = Omit<RunState, 'frames' | 'invocations' | 'tasks'>;

/** The mutable working copy of a run while one input is applied. Throwing discards it, and `base` never changes. */
export class Transaction {
  readonly workflow: Workflow;
  readonly base: RunState;
  readonly now: number;
  readonly appliedAt: number;
  readonly prices: Prices;
  readonly models: Env['models'];
  readonly started: Env['started'];
  readonly queues: Env['queues'];
  readonly shared: Env['shared'];
  readonly timers: Env['timers'];
  readonly pausesAt: Env['pausesAt'];
  readonly run: { -readonly [Field in keyof Fields]: Fields[Field] };
  readonly frames: Table<Frame>;
  readonly invocations: Table<Invocation>;
  readonly tasks: Table<Task>;
  readonly entries: Entry[] = [];
  readonly actions: (() => unknown)[] = [];
  readonly jobs: Job[] = [];
  /** The releases that change a quota's use. Any other claim that is gone afterwards is released unused. */
  readonly uses: ClaimChange[] = [];
  /** Only under `Env.labels`. */
  readonly departures: Departure[] | undefined;
  /** This code is older than the run, and may only store results for a newer worker. */
  outdated = false;
  /** The invocation whose held result `retry` is delivering. A failure in it makes the step try again. */
  retrying: number | undefined;
  /** Whether the run is judged by its values, or by the older rule of evidence alone. */
  readonly tracksProvenance: boolean;
  readonly #at: string;

  constructor(workflow: Workflow, base: RunState, env: Env) {
    this.workflow = workflow;
    this.base = base;
    // Clocks differ between workers, and a run's time never goes back.
    this.now = Math.max(env.now, base.updatedAt);
    this.appliedAt = Math.max(env.appliedAt ?? 0, this.now);
    this.prices = env.prices;
    this.models = env.models;
    this.started = env.started;
    this.departures = env.labels ? [] : undefined;
    this.queues = env.queues;
    this.shared = env.shared;
    this.timers = env.timers;
    this.pausesAt = env.pausesAt;
    this.run = { ...base, updatedAt: this.now };
    this.frames = new Table(base.frames);
    this.invocations = new Table(base.invocations);
    this.tasks = new Table(base.tasks);
    this.tracksProvenance = base.trackedTo === base.seq;
    this.#at = isoTime(this.now);
  }

  /** Whether the chart may take no transitions. */
  get paused(): boolean {
    return this.run.stopped !== undefined || this.run.stranded !== undefined || this.outdated;
  }

  nextId(): number {
    return ++this.run.counter;
  }

  readonly newOrigin = (): string => String((this.run.origins = (this.run.origins ?? 0) + 1));

  /** The taint of a trusted value: none, unless the explorer asks who wrote it. */
  label(label: Source): Taint {
    return this.departures && { origin: { id: label, label, from: [], models: [], seen: [] }, path: '' };
  }

  log(entry: EntryBody): void {
    this.entries.push({ seq: ++this.run.seq, at: this.#at, ...entry });
  }

  logStep({ id: invocation, state, step, item }: StepName, entry: StepEntry): void {
    const seq = ++this.run.seq;
    const at = this.#at;
    this.entries.push(
      item
        ? { seq, at, state, item, step, invocation, ...entry }
        : { seq, at, state, step, invocation, ...entry },
    );
  }

  /** As `toState`, without the copy. The transaction must not be used afterwards. */
  finish(): RunState {
    if (this.tracksProvenance) this.run.trackedTo = this.run.seq;
    return Object.assign(this.run, {
      frames: this.frames.rows,
      invocations: this.invocations.rows,
      tasks: this.tasks.rows,
    });
  }

  toState(): RunState {
    return {
      ...this.run,
      ...(this.tracksProvenance && { trackedTo: this.run.seq }),
      frames: this.frames.rows,
      invocations: this.invocations.rows,
      tasks: this.tasks.rows,
    };
  }
}
