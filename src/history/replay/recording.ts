import type { Limits } from '../../core/budget.ts';
import { type States, statesOf } from '../../core/chart-states.ts';
import type { Engine } from '../../core/engine.ts';
import { isKeelsonError, KeelsonError } from '../../core/errors.ts';
import type { Entry } from '../../core/log.ts';
import type { RunSummary } from '../../core/run.ts';
import type { Workflow } from '../../core/workflow.ts';
import { type LogReader, readLog } from '../invocations.ts';
import { wholeLog } from '../runs.ts';

/** A stored run, with all that a replay needs of it. */
export type Recording = {
  readonly run: Pick<RunSummary, 'id' | 'tenant'>;
  readonly log: readonly Entry[];
  readonly started: Extract<Entry, { type: 'run.started' }>;
  readonly invocations: LogReader;
  /** The states of each chart that it was under, in order. Undefined for one that is no longer stored. */
  readonly charts: readonly (States | undefined)[];
  /** Those that it began with. Undefined if a retry may have changed them, and they were not logged. */
  readonly limits: Limits | undefined;
  /** Whether its values were followed. If not, its outcome went by evidence alone. */
  readonly isTracked: boolean;
};

export type RunSource = Pick<Engine, 'get' | 'log' | 'chart'>;

/** Reads recordings, and each chart once. */
export class Recordings {
  readonly #source: RunSource;
  readonly #charts: Map<string, States | undefined>;

  constructor(source: RunSource, workflows: readonly Workflow[]) {
    this.#source = source;
    this.#charts = new Map(workflows.map(({ chart }) => [chart.hash, statesOf(chart)]));
  }

  async read(run: Recording['run']): Promise<Recording> {
    const { id } = run;
    const log = await wholeLog(this.#source, id);
    const [started] = log;
    if (started?.type !== 'run.started')
      throw new KeelsonError('run_corrupt', `The log of run ${id} does not begin with its start.`);
    const upgrades = log.filter((entry) => entry.type === 'run.upgraded');
    const charts = [await this.#states(id, started.chart ?? upgrades[0]?.from)];
    for (const { to } of upgrades) charts.push(await this.#states(id, to));
    const recording = { run, log, started, charts, invocations: readLog(log) };
    if (started.limits) return { ...recording, limits: started.limits, isTracked: true };

    const { budget, unseen } = await this.#source.get(id);
    const wasRetried = log.some(({ type }) => type === 'run.retried');
    return { ...recording, limits: wasRetried ? undefined : budget.limits, isTracked: unseen !== null };
  }

  /** Without a hash, of the chart that the run is under now. */
  async #states(id: string, hash: string | undefined): Promise<States | undefined> {
    if (hash !== undefined && this.#charts.has(hash)) return this.#charts.get(hash);
    const chart = await this.#source.chart(id, hash).catch((error: unknown) => {
      if (isKeelsonError(error) && error.code === 'not_found') return undefined;
      throw error;
    });
    const states = chart && (this.#charts.get(chart.hash) ?? statesOf(chart));
    this.#charts.set(chart?.hash ?? hash ?? '', states);
    return states;
  }
}
