import { isolationOf } from '../kernel/crashes.ts';
import type { Task } from '../kernel/state.ts';
import type { Concurrency } from './options.ts';

/** Tasks that share a concurrency limit. Runs are served round-robin, in the map's order. */
type Lane<Run> = { readonly limit: number; running: number; readonly runs: Map<Run, Task[]> };

const MAX_AFTER_CRASH = 32;

/** Tasks under concurrency limits. It is fair: a run with a thousand tasks gets no more turns than a run with one. */
export class Queue<Run> {
  readonly #limits: Concurrency;
  readonly #alone = lane<Run>(1);
  readonly #functions = lane<Run>(Infinity);
  readonly #afterCrash = lane<Run>(MAX_AFTER_CRASH);
  readonly #models = new Map<string, Lane<Run>>();
  /** In round-robin order. `#alone` is not among them: it takes priority, once all running tasks have ended. */
  readonly #lanes = [this.#functions, this.#afterCrash];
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
    if (next !== this.#alone) this.#lanes.push(...this.#lanes.splice(this.#lanes.indexOf(next), 1));
    next.running++;
    this.#running++;
    return task;
  }

  release(task: Task): void {
    this.#laneOf(task).running--;
    this.#running--;
  }

  #eachLane(visit: (lane: Lane<Run>) => unknown): void {
    visit(this.#alone);
    for (const each of this.#lanes) visit(each);
  }

  #nextLane(): Lane<Run> | undefined {
    if (this.#alone.runs.size > 0) return this.#running === 0 ? this.#alone : undefined;
    if (this.#alone.running > 0 || this.#running >= this.#limits.tasks) return undefined;
    return this.#lanes.find(({ runs, running, limit }) => runs.size > 0 && running < limit);
  }

  #laneOf(task: Task): Lane<Run> {
    const isolation = isolationOf(task);
    if (isolation !== 'none') return isolation === 'alone' ? this.#alone : this.#afterCrash;
    const { command } = task;
    if (command.type !== 'model') return this.#functions;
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
