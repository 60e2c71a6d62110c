import { type Duration, milliseconds } from '../../core/duration.ts';
import { messageOf } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import type { Store } from '../../core/store.ts';
import type { Catalog } from '../catalog.ts';
import { newId } from '../ids.ts';
import { badOption, type CommonOptions, type Filled, limitOption } from '../options.ts';
import { Telemetry } from '../telemetry.ts';
import { Activity } from './activity.ts';

export type LocalOptions = CommonOptions & {
  /** `sqlite(path)`, or `postgres(url)` from `keelson/postgres`. The engine opens and closes it. */
  readonly store: Store;
  /** With this many runs at work or in line in this process, `start` is `overloaded`. Default 50,000. */
  readonly maxBacklog?: number;
  /** How long after this process falls silent another may take its runs. Default 6 s. */
  readonly lease?: Duration;
  /**
   * - `'all'` (default): works on any run that is due, and runs schedules.
   * - `'own'`: works only on runs that it was asked to start, change or wait for.
   * - `'none'`: reads runs and commits inputs, and leaves the work to other processes.
   */
  readonly worker?: 'all' | 'own' | 'none';
};

/** For tests and simulations. */
export type Internals = {
  /** With `false`, a workflow loads in spite of errors proved on its chart. */
  readonly proofs?: boolean;
  /** With `false`, a chart's custom actions are not run. */
  readonly actions?: boolean;
  readonly workerId?: string;
  readonly newId?: (now: number) => string;
};

export const OPTIONS = {
  workflows: true,
  store: true,
  deps: true,
  model: true,
  prices: true,
  clock: true,
  logger: true,
  offline: true,
  onApproval: true,
  onEnd: true,
  concurrency: true,
  modelConcurrency: true,
  maxBacklog: true,
  lease: true,
  worker: true,
} as const;

const POLL_MS = 100;
const POLL_BEHIND_LISTEN_MS = 1000;
const SHORTEST_LEASE = 100;

/** What the parts of one engine share. */
export class Host {
  readonly options: Filled<LocalOptions>;
  readonly catalog: Catalog;
  readonly workerId: string;
  readonly mode: 'all' | 'own' | 'none';
  readonly runsActions: boolean;
  readonly maxBacklog: number;
  readonly leaseMs: number;
  readonly pollMs: number;
  readonly telemetry = new Telemetry();
  /** The engine's own work: reads, commits and polls. */
  readonly chores = new Activity();
  /** Users' code: tasks and hooks that are still wanted. */
  readonly work = new Activity();
  /** While `closing` it takes no new work. Once `stopped` it touches the store no more. */
  phase: 'open' | 'closing' | 'stopped' = 'open';
  readonly #alarms = new Set<() => void>();
  readonly #reported = new Map<string, string>();

  constructor(options: Filled<LocalOptions>, catalog: Catalog, internals: Internals) {
    checkOptions<LocalOptions>('createEngine()', options, OPTIONS, 'invalid_config');
    const { store, worker = 'all', maxBacklog = 50_000, lease = 6000 } = options;
    if (typeof store?.commit !== 'function') throw badOption("store is needed, such as sqlite('runs.db').");
    if (!['all', 'own', 'none'].includes(worker)) {
      throw badOption(`worker is 'all', 'own' or 'none', not ${JSON.stringify(worker)}.`);
    }
    this.options = options;
    this.catalog = catalog;
    this.workerId = internals.workerId ?? `${process.pid}-${newId(this.now())}`;
    this.mode = worker;
    this.runsActions = internals.actions ?? true;
    this.maxBacklog = limitOption('maxBacklog', maxBacklog, 0);
    this.leaseMs = milliseconds(lease, 'createEngine(): lease', 'invalid_config');
    if (this.leaseMs < SHORTEST_LEASE) throw badOption(`lease must be at least ${SHORTEST_LEASE} ms.`);
    this.pollMs = store.listen ? POLL_BEHIND_LISTEN_MS : POLL_MS;
  }

  get store(): Store {
    return this.options.store;
  }

  now(): number {
    return this.options.clock.now();
  }

  /** An alarm that `stop` cancels. */
  after(ms: number, wake: () => void, routine = false): () => void {
    if (this.phase === 'stopped') return () => {};
    const ring = (): void => {
      this.#alarms.delete(cancel);
      wake();
    };
    const cancel = this.options.clock.after(Math.max(0, ms), ring, routine);
    this.#alarms.add(cancel);
    return () => {
      if (this.#alarms.delete(cancel)) cancel();
    };
  }

  /** Does a chore that nobody awaits. Its failure is logged under `what`, once while it stays the same. */
  background(what: string, chore: () => Promise<unknown>): void {
    if (this.phase === 'stopped') return;
    this.chores.track(chore()).then(
      () => this.#reported.delete(what),
      (error: unknown) => this.report(what, error),
    );
  }

  report(what: string, error: unknown, fields: Readonly<Record<string, unknown>> = {}): void {
    const message = messageOf(error);
    if (this.phase === 'stopped' || this.#reported.get(what) === message) return;
    this.#reported.set(what, message);
    this.options.logger.error({ ...fields, error: message }, what);
  }

  stop(): void {
    this.phase = 'stopped';
    for (const cancel of this.#alarms) cancel();
    this.#alarms.clear();
  }
}

/** The pause before the next try: `first`, doubled for each earlier failure, up to `longest`. */
export function backoff(failures: number, first: number, longest: number): number {
  return Math.min(first * 2 ** (failures - 1), longest);
}
