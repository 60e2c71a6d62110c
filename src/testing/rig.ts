import { stepsIn } from '../core/chart.ts';
import { priceOf, type Prices } from '../core/cost.ts';
import type { Engine, StartOptions } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Entry, StepPlace } from '../core/log.ts';
import { type Model, NO_TOKENS } from '../core/model.ts';
import { placeLabel, type Run } from '../core/run.ts';
import type { StepContext } from '../core/step.ts';
import type { Store } from '../core/store.ts';
import type { Workflow } from '../core/workflow.ts';
import { createLocalEngine, type EngineOptions, withDefaults } from '../create-engine.ts';
import type { LocalEngine } from '../engine/local/engine.ts';
import type { Internals } from '../engine/local/host.ts';
import { isContainer, LogReader } from '../history/invocations.ts';
import { sqlite } from '../store/sqlite/index.ts';
import { type FakeClock, fakeClock } from './fake-clock.ts';

export type RigOptions = Pick<EngineOptions, 'deps' | 'model' | 'prices'> & { readonly clock?: FakeClock };

/** A step that waits for the test to give its result. */
export type Held<Result> = StepPlace & { readonly resolve: (result: Result) => void };

const noModel: Model = {
  call: async ({ model }) => ({
    type: 'rejected',
    message: `A test calls no real model, here ${model}. Give this step a stand-in in steps, or pass model.`,
    tokens: NO_TOKENS,
  }),
};

// No clock jump outlasts it, so that only `restart` takes a run from its engine.
const LEASE = 1e14;

const MOST_INSTANT_TIMERS = 500;

/** One run on the real engine, with a fake clock and a store in memory. It knows when the run has gone quiet. */
export class Rig<Result> {
  readonly clock: FakeClock;
  readonly log: Entry[] = [];
  readonly #options: RigOptions;
  readonly #internals: Internals;
  readonly #store = sqlite(':memory:');
  readonly #reader = new LogReader({ keeps: false });
  /** By idempotency key. */
  readonly #held = new Map<string, (result: Result) => void>();
  #live: { workflow: Workflow; engine: LocalEngine; run: Run } | undefined;
  #wakeAt: number | null = null;
  /** How many commits in a row have left a timer that was already due. */
  #instant = 0;
  #engines = 0;
  #changes = 0;
  #onChange = (): void => {};

  constructor(options: RigOptions, internals: Internals = {}) {
    this.#internals = internals;
    this.#options = options;
    this.clock = options.clock ?? fakeClock();
  }

  get engine(): Engine {
    return this.#started().engine;
  }

  get run(): Run {
    return this.#started().run;
  }

  /** The held steps, oldest first. */
  get held(): Held<Result>[] {
    return this.#reader.open.flatMap(({ id, state, item, step }) => {
      const key = `${this.run.id}-${id}`;
      const place = { state, item, step, invocation: id };
      const resolve = this.#held.get(key);
      return resolve
        ? { ...place, resolve: (result: Result) => (this.#held.delete(key), resolve(result)) }
        : [];
    });
  }

  /** For a stand-in: waits until the test gives the result. */
  hold({ idempotencyKey, signal }: StepContext): Promise<Result> {
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        if (this.#held.get(idempotencyKey) === resolve) this.#held.delete(idempotencyKey);
        reject(signal.reason);
      };
      if (signal.aborted) return abort();
      this.#held.set(idempotencyKey, resolve);
      signal.addEventListener('abort', abort, { once: true });
      this.#changed();
    });
  }

  async start(workflow: Workflow, input: unknown, options: StartOptions = {}): Promise<Run> {
    const engine = await this.#openEngine(workflow);
    try {
      this.#live = { workflow, engine, run: await engine.start(workflow.name, input, options) };
    } catch (error) {
      engine.kill();
      await this.#store.close();
      throw error;
    }
    return this.quiet();
  }

  /** Ends the engine with its steps in flight, and starts another that knows only what the store holds. */
  async restart(how: 'kill' | 'close'): Promise<Run> {
    const live = this.#started();
    if (how === 'kill') {
      live.engine.kill();
      // As if the lease had lapsed, but with no time passing, which would move the run's timers.
      await this.#store.lease(`test-${this.#engines}`, 0, this.clock.now());
    } else await this.#shutDown(live.engine);
    this.#held.clear();
    live.engine = await this.#openEngine(live.workflow);
    return this.quiet();
  }

  async #shutDown(engine: LocalEngine): Promise<void> {
    const closed = engine.close({ grace: 0 });
    // Even a grace of 0 is an alarm.
    await this.clock.advance(0);
    await closed;
  }

  /** Lets `ms` pass, or with none the time until the next timer. Each timer's work is done before the next fires. */
  async advance(ms?: number): Promise<Run> {
    const end = ms === undefined ? (this.#wakeAt ?? this.clock.now()) : this.clock.now() + ms;
    do {
      this.clock.jump(Math.max(0, Math.min(this.#wakeAt ?? end, end) - this.clock.now()));
      await this.quiet();
    } while (this.clock.now() < end);
    return this.run;
  }

  /** Waits until nothing more happens by itself. The pause before a step's next attempt is skipped. */
  async quiet(): Promise<Run> {
    const live = this.#started();
    for (;;) {
      const changes = this.#changes;
      await this.clock.advance(0, () => this.#settled());
      await this.#read();
      const now = this.clock.now();
      if (changes !== this.#changes) continue;
      if (this.#isBusy() || (this.#wakeAt ?? Infinity) <= now) {
        await new Promise<void>((resolve) => (this.#onChange = resolve));
      } else if (
        this.#wakeAt !== null &&
        live.run.waitingFor.some((wait) => wait.type === 'timer' && wait.retry)
      ) {
        this.clock.jump(this.#wakeAt - now);
      } else return live.run;
    }
  }

  async close(): Promise<void> {
    this.#live?.engine.kill();
    await this.#store.close();
  }

  async #settled(): Promise<void> {
    await this.#started().engine.idle({ tasks: false });
    if (this.#instant < MOST_INSTANT_TIMERS) return;
    throw new KeelsonError(
      'limit_exceeded',
      `${this.#instant} timers in a row were due at once, so the run would never rest. Look for a loop of \`after: 0\` near "${this.run.state}".`,
    );
  }

  #isBusy(): boolean {
    const { status, waitingFor, error } = this.run;
    if (status !== 'running') return false;
    const resting = [
      ...this.held,
      ...waitingFor.flatMap((wait) => ('state' in wait && (wait.type !== 'timer' || wait.retry) ? wait : [])),
    ].map(placeLabel);
    // A run that an error has stopped keeps its other steps open for `retry`, but only its effects go on.
    const open = this.#reader.open
      .filter((each) => (error ? each.traits.effect : !isContainer(each)))
      .map(placeLabel);
    return this.#held.size === 0 || open.some((place) => count(open, place) > count(resting, place));
  }

  async #read(): Promise<void> {
    const live = this.#started();
    live.run = await live.engine.get(live.run.id);
    while (this.log.length < live.run.seq) {
      for (const entry of await live.engine.log(live.run.id, { after: this.log.length })) {
        this.log.push(entry);
        this.#reader.read(entry);
      }
    }
  }

  #openEngine(workflow: Workflow): Promise<LocalEngine> {
    const { deps, model = noModel } = this.#options;
    const prices = model === noModel ? withFreeModels(workflow, this.#options.prices) : this.#options.prices;
    const store: Store = {
      ...this.#store,
      // The runs in it outlive each engine.
      close: async () => {},
      commit: async (commits) => {
        const applied = await this.#store.commit(commits);
        const last = commits.findLast((_, index) => applied[index]);
        if (last) this.#wakeAt = last.wakeAt;
        this.#instant = (this.#wakeAt ?? Infinity) <= this.clock.now() ? this.#instant + 1 : 0;
        this.#changed();
        return applied;
      },
    };
    return createLocalEngine(
      { workflows: [workflow], store, clock: this.clock, model, deps, prices, lease: LEASE },
      { ...this.#internals, workerId: `test-${++this.#engines}` },
    );
  }

  #changed(): void {
    this.#changes++;
    this.#onChange();
  }

  #started(): { workflow: Workflow; engine: LocalEngine; run: Run } {
    if (!this.#live) throw new TypeError('The run has not started.');
    return this.#live;
  }
}

/** Where no model can be called, none needs a price. That of a provider's model is in a config, which no test reads. */
function withFreeModels({ invokes }: Workflow, given: Prices | undefined): Prices {
  const { prices } = withDefaults({ workflows: [], model: noModel, prices: given });
  const unpriced = [...invokes.values()]
    .flatMap(({ step }) => stepsIn(step))
    .flatMap(({ traits: { model } }) => (model && !priceOf(prices, model.name) ? model.name : []));
  return { ...given, ...Object.fromEntries(unpriced.map((name) => [name, { input: 0, output: 0 }])) };
}

function count(texts: readonly string[], text: string): number {
  return texts.filter((each) => each === text).length;
}
