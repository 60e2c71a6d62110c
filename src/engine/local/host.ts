import { getHeapStatistics } from 'node:v8';
import type { ClaimAnswer } from '../../core/claims.ts';
import { type Duration, milliseconds } from '../../core/duration.ts';
import { KeelsonError } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import type { SharedStore, Store } from '../../core/store.ts';
import { openClaims } from '../../kernel/claims.ts';
import type { Env } from '../../kernel/input.ts';
import type { RunState } from '../../kernel/state.ts';
import type { Catalog } from '../catalog.ts';
import { detached } from '../detached.ts';
import { refuseFeatures } from '../features.ts';
import { BaseHost } from '../host.ts';
import { newId } from '../ids.ts';
import { badOption, type CommonOptions, limitOption, type WithDefaults } from '../options.ts';
import { Loader } from './loader.ts';
import { MemoryBudget } from './memory.ts';
import { WaitGroup } from './wait-group.ts';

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
  /** In place of the share of the heap that runs at work may take. */
  readonly memoryBytes?: number;
  /** In place of the size from which a run's commits give way to those of smaller runs. */
  readonly largeBytes?: number;
  readonly workerId?: string;
  readonly newId?: (now: number) => string;
};

export const OPTIONS = {
  workflows: true,
  store: true,
  deps: true,
  model: true,
  providers: true,
  prices: true,
  patience: true,
  spend: true,
  encryption: true,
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

const NOT_SHARED = 'which needs a store with `shared`, as sqlite() and postgres() are.';
const POLL_MS = 100;
const POLL_WITH_LISTEN_MS = 1000;
const MIN_LEASE_MS = 100;
/** A state takes up to several times its stored size once it is decoded, and again while it is written. */
const HEAP_SHARE = 1 / 16;
const MAX_CACHE_BYTES = 64e6;
const LARGE_BYTES = 750_000;

/** Adds the store, the alarms and the lifecycle of a local engine. */
export class Host extends BaseHost<LocalOptions> {
  readonly workerId: string;
  readonly mode: 'all' | 'own' | 'none';
  readonly runsActions: boolean;
  readonly maxBacklog: number;
  readonly leaseMs: number;
  readonly largeBytes: number;
  readonly memory: MemoryBudget;
  readonly loader: Loader;
  /** For the kernel. */
  readonly sharing: Env['shared'];
  /** The engine's own I/O in flight: reads, commits and polls. */
  readonly io = new WaitGroup();
  /** Tasks and hooks in flight, except those that were aborted. */
  readonly userCode = new WaitGroup();
  /** While `closing` it accepts no new work. Once `stopped` it no longer uses the store. */
  phase: 'open' | 'closing' | 'stopped' = 'open';
  readonly #alarms = new Set<() => void>();

  constructor(options: WithDefaults<LocalOptions>, catalog: Catalog, internals: Internals) {
    super(options, catalog);
    checkOptions<LocalOptions>('createEngine()', options, OPTIONS, 'invalid_config');
    const { store, worker = 'all', maxBacklog = 50_000, lease = 6000 } = options;
    if (typeof store?.commit !== 'function') throw badOption("store is needed, such as sqlite('runs.db').");
    if (!['all', 'own', 'none'].includes(worker)) {
      throw badOption(`worker is 'all', 'own' or 'none', not ${JSON.stringify(worker)}.`);
    }
    if (!store.shared) {
      const lacking = ['concurrency', 'once', 'spend', 'labels', 'count', 'encryption'] as const;
      refuseFeatures(catalog.workflows, options, lacking, NOT_SHARED);
    }
    if (options.encryption) store.shared?.encrypt(options.encryption);
    this.sharing = store.shared && { spend: options.spend ?? [] };
    this.workerId = internals.workerId ?? `${process.pid}-${newId(this.now())}`;
    this.mode = worker;
    this.runsActions = internals.actions ?? true;
    this.maxBacklog = limitOption('maxBacklog', maxBacklog, 0);
    this.leaseMs = milliseconds(lease, 'createEngine(): lease', 'invalid_config');
    if (this.leaseMs < MIN_LEASE_MS) throw badOption(`lease must be at least ${MIN_LEASE_MS} ms.`);
    this.largeBytes = internals.largeBytes ?? LARGE_BYTES;
    const memoryBytes = internals.memoryBytes ?? getHeapStatistics().heap_size_limit * HEAP_SHARE;
    this.memory = new MemoryBudget(memoryBytes);
    this.loader = new Loader(store, () => this.now(), Math.min(memoryBytes, MAX_CACHE_BYTES));
  }

  get pollMs(): number {
    const { store } = this;
    return store.listen && (store.hears?.() ?? true) ? POLL_WITH_LISTEN_MS : POLL_MS;
  }

  /** Milliseconds on a clock that nobody can set, if there is one. */
  elapsed(): number {
    return this.options.clock.elapsed?.() ?? this.now();
  }

  get store(): Store {
    return this.options.store;
  }

  /** The part of the store that `feature` needs. */
  shared(feature: string): SharedStore {
    if (this.store.shared) return this.store.shared;
    throw new KeelsonError('invalid_config', `This call uses ${feature}, ${NOT_SHARED}`);
  }

  /** How the store has answered a run's open claims. One that is missing there has been released since. */
  async answersTo(run: RunState): Promise<readonly (ClaimAnswer | undefined)[]> {
    const open = openClaims(run);
    if (open.length === 0) return [];
    const stored = new Map((await this.store.shared?.claims(run.id))?.map((each) => [each.id, each]));
    return open.map(({ id }) => stored.get(id));
  }

  protected get isStopped(): boolean {
    return this.phase === 'stopped';
  }

  /** Like `Clock.after`, but `stop` cancels it. */
  after(ms: number, wake: () => void, routine = false): () => void {
    if (this.phase === 'stopped') return () => {};
    const fire = (): void => {
      this.#alarms.delete(cancel);
      wake();
    };
    const cancel = this.options.clock.after(Math.max(0, ms), fire, routine);
    this.#alarms.add(cancel);
    return () => {
      if (this.#alarms.delete(cancel)) cancel();
    };
  }

  /** Runs work that nobody awaits. A failure is logged under `what`. */
  background(what: string, job: () => Promise<unknown>): void {
    if (this.phase === 'stopped') return;
    this.io.track(detached(job)).then(
      () => this.reported.delete(what),
      (error: unknown) => this.report(what, error),
    );
  }

  stop(): void {
    this.phase = 'stopped';
    for (const cancel of this.#alarms) cancel();
    this.#alarms.clear();
  }
}

/** Exponential backoff: `first`, doubled for each earlier failure, up to `max`. */
export function backoff(failures: number, first: number, max: number): number {
  return Math.min(first * 2 ** (failures - 1), max);
}
