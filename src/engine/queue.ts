import { isolationOf } from '../kernel/crashes.ts';
import type { Task } from '../kernel/state.ts';
import type { Concurrency } from './options.ts';

/** Tasks that share a concurrency limit. Runs are served round-robin, in the map's order. */
type Lane<Run> = { readonly limit: number; running: number; readonly runs: Map<Run, Task[]> };

const MAX_AFTER_CRASH = 32;
/** Calls that are being gathered for a batch, or for its results. They share requests, so no other limit counts them. */
const MAX_BATCHED = 10_000;

/** Tasks under concurrency limits. It is fair: a run with a thousand tasks gets no more turns than a run with one. */
export class Queue<Run> {
  readonly #limits: Concurrency;
  readonly #lastAttempts = lane<Run>(1);
  readonly #functions = lane<Run>(Infinity);
  readonly #afterCrash = lane<Run>(MAX_AFTER_CRASH);
  readonly #batched = lane<Run>(MAX_BATCHED);
  readonly #models = new Map<string, Lane<Run>>();
  /** In round-robin order. `#lastAttempts` is not among them: it goes first when it can. */
  readonly #lanes = [this.#functions, this.#afterCrash, this.#batched];
  #running = 0;

  constructor(limits: Concurrency) {
    this.#limits = limits;
  }

  /** Replaces a run's queued tasks. The run keeps its position. */
  set(run: Run, tasks: readonly Task[]): void {
    this.#eachLane(({ runs }) => runs.get(run)?.splice(0));
    for (const task of tasks) {
      const { runs } = this.#laneOf(task);
      const list = runs.get(run);
      if (list) list.push(task);
      else runs.set(run, [task]);
    }
    this.#eachLane(({ runs }) => runs.get(run)?.length === 0 && runs.delete(run));
  }

  /** The next run to serve, if the limits let one of its tasks start. */
  peek(): Run | undefined {
    return this.#nextLane()?.runs.keys().next().value;
  }

  /** Dequeues a task of the run that `peek` returned. It counts against the limits until `release`. */
  take(run: Run): Task | undefined {
    const next = this.#nextLane();
    const tasks = next?.runs.get(run);
    if (!next || !tasks) return undefined;
    const task = tasks.shift();
    next.runs.delete(run);
    if (tasks.length > 0) next.runs.set(run, tasks);
    if (next !== this.#lastAttempts) this.#lanes.push(...this.#lanes.splice(this.#lanes.indexOf(next), 1));
    if (task) this.#count(task, 1);
    return task;
  }

  /** Counts a task that was released against the limits again, until the next `release`. */
  occupy(task: Task): void {
    this.#count(task, 1);
  }

  release(task: Task): void {
    this.#count(task, -1);
  }

  /** A last attempt at a model call counts against its model's limit too. */
  #count(task: Task, change: number): void {
    const [own, model] = [this.#laneOf(task), this.#modelLane(task)];
    own.running += change;
    if (model && model !== own) model.running += change;
    if (!task.batch) this.#running += change;
  }

  #eachLane(visit: (lane: Lane<Run>) => unknown): void {
    visit(this.#lastAttempts);
    for (const each of this.#lanes) visit(each);
  }

  #nextLane(): Lane<Run> | undefined {
    if (this.#running >= this.#limits.tasks) return undefined;
    if (this.#lastAttemptCanStart()) return this.#lastAttempts;
    return this.#lanes.find(({ runs, running, limit }) => runs.size > 0 && running < limit);
  }

  /** It waits for the other suspects, any of which may kill the process. Nothing else waits for it. */
  #lastAttemptCanStart(): boolean {
    const { runs, running } = this.#lastAttempts;
    if (runs.size === 0 || running + this.#afterCrash.running + this.#afterCrash.runs.size > 0) return false;
    const task = runs.values().next().value?.[0];
    const model = task && this.#modelLane(task);
    return !model || model.running < model.limit;
  }

  #laneOf(task: Task): Lane<Run> {
    if (task.batch) return this.#batched;
    const isolation = isolationOf(task);
    if (isolation !== 'none') return isolation === 'last' ? this.#lastAttempts : this.#afterCrash;
    return this.#modelLane(task) ?? this.#functions;
  }

  #modelLane({ command, batch }: Task): Lane<Run> | undefined {
    if (command.type !== 'model' || batch) return undefined;
    const { model } = command.request;
    const known = this.#models.get(model);
    if (known) return known;
    const added = lane<Run>(this.#limits.calls(model));
    this.#models.set(model, added);
    this.#lanes.push(added);
    return added;
  }
}

function lane<Run>(limit: number): Lane<Run> {
  return { limit, running: 0, runs: new Map() };
}
