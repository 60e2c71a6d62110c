import { createLocalEngine } from '../../src/create-engine.ts';
import { PRICES } from './charts.ts';
import { faultyStore } from './faulty-store.ts';
import { worldOf } from './world.ts';

/** What an engine may complain of when its store, or a hook, fails. */
const EXPECTED =
  /database is away|hook failed|within a minute|closing or closed|tick of a schedule was skipped|gateway gave up/;

/** Worker processes, each a real engine. One that ends is replaced, with the code that is deployed by then. */
export class Cluster {
  processes = [];
  #simulation;
  #runs = 0;

  constructor(simulation) {
    this.#simulation = simulation;
  }

  get serving() {
    return this.processes.filter(({ engine, dead, closing }) => engine && !dead && !closing);
  }

  /** With `'none'` it takes requests and does no work, as an API server does. */
  async spawn(worker = 'all') {
    const simulation = this.#simulation;
    const { time, ledger, dice, edition } = simulation;
    const process = { name: `w${this.processes.length}`, edition, worker, pausedUntil: 0 };
    this.processes.push(process);
    ledger.note('spawn', process.name, edition);
    const complain = ({ error }, message) => {
      if (!process.dead && !EXPECTED.test(error ?? message))
        ledger.broken('no surprises', `${message}: ${error}`);
    };
    const options = {
      ...worldOf(process, simulation),
      workflows: [simulation.workflow(edition)],
      store: simulation.tamper(faultyStore(process, simulation)),
      worker,
      prices: PRICES,
      ...simulation.models?.(process, simulation),
      concurrency: (process.concurrency = dice.pick([1, 3, 1000, 1000])),
      modelConcurrency: (process.modelConcurrency = simulation.modelConcurrency),
      logger: { info() {}, warn: complain, error: complain },
      clock: {
        now: () => time.now(),
        elapsed: () => time.elapsed,
        // A routine alarm may ring late, which spares nine polls in ten.
        after: (ms, wake, routine) => time.after(routine ? Math.max(ms, 1000) : ms, wake, process),
      },
    };
    try {
      const internals = {
        ...simulation.internals,
        proofs: false,
        workerId: process.name,
        newId: () => `run${++this.#runs}`,
      };
      process.engine = await createLocalEngine(options, internals);
    } catch (error) {
      complain({ error: error.message }, 'The engine did not open');
      this.kill(process);
    }
  }

  kill(process) {
    if (process.dead) return;
    const { time, dice, ledger } = this.#simulation;
    ledger.note('exit', process.name);
    process.dead = true;
    process.engine?.kill();
    // In a rolling deploy the last old workers go after the new ones have come.
    const replaced =
      process.outdated && this.serving.some(({ outdated, worker }) => !outdated && worker === 'all');
    if (!replaced) time.after(dice.below(3000), () => void this.spawn(process.worker));
  }

  /** Mostly for longer than its lease. */
  pause(process) {
    const { time, dice, ledger } = this.#simulation;
    process.pausedUntil = time.elapsed + 2000 + dice.below(12_000);
    ledger.note('pause', process.name, process.pausedUntil);
  }

  close(process) {
    const { time, dice, ledger } = this.#simulation;
    ledger.note('shutdown', process.name);
    process.closing = true;
    const grace = dice.pick([0, 500, 10_000]);
    time.after(0, () => void process.engine.close({ grace }).then(() => this.kill(process)), process);
  }
}
