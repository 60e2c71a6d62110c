import { isolationOf } from '../kernel/crashes.ts';
import type { Task } from '../kernel/state.ts';
import type { Concurrency } from './options.ts';

/** Tasks that need the same kind of room. The runs take turns, in the order of the map. */
type Lane<Slot> = { readonly limit: number; running: number; readonly runs: Map<Slot, Task[]> };

const SECOND_TRIES = 32;

/** Tasks that wait for room. A run with a thousand of them gets no more turns than a run with one. */
export class Queue<Slot> {
  readonly #limits: Concurrency;
  readonly #alone = lane<Slot>(1);
  readonly #functions = lane<Slot>(Infinity);
  readonly #secondTries = lane<Slot>(SECOND_TRIES);
  readonly #models = new Map<string, Lane<Slot>>();
  /** The lane whose turn is next comes first. */
  readonly #lanes = [this.#functions, this.#secondTries];
  #running = 0;

  constructor(limits: Concurrency) {
    this.#limits = limits;
  }

  /** Replaces what a run waits for. It keeps its place. */
  set(slot: Slot, tasks: readonly Task[]): void {
    this.#eachLane(({ runs }) => runs.get(slot)?.splice(0));
    for (const task of tasks) {
      const { runs } = this.#laneOf(task);
      const list = runs.get(slot);
      if (list) list.push(task);
      else runs.set(slot, [task]);
    }
    this.#eachLane(({ runs }) => runs.get(slot)?.length === 0 && runs.delete(slot));
  }

  /** The run whose turn it is, if there is room for one of its tasks. */
  peek(): Slot | undefined {
    return this.#open()?.runs.keys().next().value;
  }

  /** Gives room to the next task of the run that `peek` named. */
  take(slot: Slot): Task | undefined {
    const open = this.#open();
    const tasks = open?.runs.get(slot);
    if (!open || !tasks) return undefined;
    const task = tasks.shift();
    open.runs.delete(slot);
    if (tasks.length > 0) open.runs.set(slot, tasks);
    if (open !== this.#alone) this.#lanes.push(...this.#lanes.splice(this.#lanes.indexOf(open), 1));
    open.running++;
    this.#running++;
    return task;
  }

  release(task: Task): void {
    this.#laneOf(task).running--;
    this.#running--;
  }

  #eachLane(visit: (lane: Lane<Slot>) => unknown): void {
    visit(this.#alone);
    for (const each of this.#lanes) visit(each);
  }

  #open(): Lane<Slot> | undefined {
    if (this.#alone.runs.size > 0) return this.#running === 0 ? this.#alone : undefined;
    if (this.#alone.running > 0 || this.#running >= this.#limits.tasks) return undefined;
    return this.#lanes.find(({ runs, running, limit }) => runs.size > 0 && running < limit);
  }

  #laneOf(task: Task): Lane<Slot> {
    const isolation = isolationOf(task);
    if (isolation !== 'none') return isolation === 'alone' ? this.#alone : this.#secondTries;
    const { command } = task;
    if (command.type !== 'model') return this.#functions;
    const { model } = command.request;
    const known = this.#models.get(model);
    if (known) return known;
    const added = lane<Slot>(this.#limits.calls(model));
    this.#models.set(model, added);
    this.#lanes.push(added);
    return added;
  }
}

function lane<Slot>(limit: number): Lane<Slot> {
  return { limit, running: 0, runs: new Map() };
}
