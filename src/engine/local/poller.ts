import { isKeelsonError, type KeelsonError } from '../../core/errors.ts';
import { jsonBytes } from '../../core/size.ts';
import { wakeAt } from '../../kernel/time.ts';
import { sizeOf, type Stored } from './document.ts';
import type { Host } from './host.ts';
import type { Lease } from './lease.ts';
import { storedSizes } from './memory.ts';
import type { RevisionBuilder } from './revision-builder.ts';

type Refresh = (id: string) => Promise<Stored | KeelsonError>;
type Admitted = { readonly id: string; readonly isLarge: boolean };

const BATCH = 250;
/** How many runs without room a poll looks past, for others that have it. */
const MAX_DEFERRED = 1000;
/** A new run is measured by its input, up to this size, until its first commit gives the real one. */
const MAX_MEASURED = 1_000_000;
const QUARANTINE_MS = 60_000;
const MAX_BACKOFF_MS = 5000;
const MAX_OWNED_BACKOFF_MS = 500;

/** Polls for runs that need a worker: those with a due timer, with unowned work, or whose owner's lease expired. */
export class Poller {
  readonly #host: Host;
  readonly #lease: Lease;
  readonly #refresh: Refresh;
  /** For `worker: 'own'`: the runs that it works on. */
  readonly #followed = new Set<string>();
  /** Runs that stay due because this process cannot advance them, and when to try each again. */
  readonly #backoffs = new Map<string, { readonly until: number; readonly pause: number }>();
  /** The sizes of the due runs that the last poll had no room for. */
  #deferred = new Map<string, number>();
  /** The large runs that are being visited. Their commits give way to others, so no poll waits for them. */
  readonly #visiting = new Set<string>();
  /** Each run's revision after the last poll, to detect a lack of progress. */
  #seen = new Map<string, number>();
  #alarm: { readonly at: number; readonly cancel: () => void } | undefined;
  #polling = false;
  #again = false;

  constructor(host: Host, lease: Lease, refresh: Refresh) {
    this.#host = host;
    this.#lease = lease;
    this.#refresh = refresh;
  }

  start(): void {
    this.poll();
    if (this.#host.phase === 'open') this.#host.after(this.#host.pollMs, () => this.start(), true);
  }

  /** Whether this worker may execute the run's tasks. One that it has no room for stays due, for a later poll. */
  handles({ cached: { id }, base, run, started }: RevisionBuilder): boolean {
    const { mode, memory } = this.#host;
    if (mode !== 'all') return this.#followed.has(id);
    if (memory.has(id)) return started.length > 0 || !memory.isCrowded(id);
    return memory.admit(id, base ? sizeOf(base) : jsonBytes(run?.input, MAX_MEASURED));
  }

  takeDeferred(): void {
    if (this.#deferred.size > 0) this.poll();
  }

  follows(id: string): boolean {
    return this.#followed.has(id);
  }

  follow(id: string): void {
    if (this.#host.mode === 'own') this.#followed.add(id);
  }

  /** Ensures a poll no later than `at`. */
  pollAt(at: number | null): void {
    if (at === null || this.#host.mode === 'none' || (this.#alarm && this.#alarm.at <= at)) return;
    this.#alarm?.cancel();
    const cancel = this.#host.after(at - this.#host.now(), () => {
      this.#alarm = undefined;
      this.poll();
    });
    this.#alarm = { at, cancel };
  }

  /** Skips, for a while, a run that cannot be read or advanced. */
  quarantine(id: string, error: KeelsonError): void {
    this.#backoffs.set(id, { until: this.#host.now() + QUARANTINE_MS, pause: QUARANTINE_MS });
    this.#host.report(`Run ${id} is set aside`, error, { runId: id, code: error.code });
  }

  poll(): void {
    this.#again = true;
    if (this.#polling || this.#host.phase !== 'open' || this.#host.mode === 'none') return;
    this.#polling = true;
    this.#host.background('Looking for due runs failed', async () => {
      try {
        while (this.#again && this.#host.phase === 'open') {
          this.#again = false;
          if (!this.#lease.isHeld()) await this.#lease.renew();
          await (this.#host.mode === 'all' ? this.#pollStore() : this.#pollFollowed());
        }
      } finally {
        this.#polling = false;
      }
    });
  }

  async #pollStore(): Promise<void> {
    const { store, catalog, workerId: worker } = this.#host;
    const now = this.#host.now();
    // A copy, because `due` may still give a run whose visit ends meanwhile.
    const visiting = new Set(this.#visiting);
    const limit = BATCH + this.#backoffs.size + visiting.size + Math.min(this.#deferred.size, MAX_DEFERRED);
    const workflows = catalog.workflows.map(({ name, version }) => ({ name, version }));
    const { ids, next } = await store.due({ worker, workflows, now, limit });
    this.pollAt(next);
    if (ids.length < limit && this.#backoffs.size > 0) {
      const due = new Set(ids);
      for (const id of this.#backoffs.keys()) if (!due.has(id)) this.#backoffs.delete(id);
    }
    const deferredBefore = this.#deferred.size;
    const ready = await this.#admit(
      ids.filter((id) => !visiting.has(id) && (this.#backoffs.get(id)?.until ?? now) <= now),
    );
    if (this.#host.phase !== 'open') return;
    const before = this.#seen;
    this.#seen = new Map();
    for (const id of ids) if (this.#backoffs.has(id)) this.#seen.set(id, before.get(id) ?? 0);
    const visits: Promise<Stored | KeelsonError>[] = [];
    for (const { id, isLarge } of ready) {
      if (isLarge) void this.#visitLarge(id, before.get(id));
      else visits.push(this.#visit(id, before.get(id)));
    }
    const [outcomes] = await Promise.all([
      Promise.all(visits),
      this.#deferred.size > 0 ? store.decline?.(worker, [...this.#deferred.keys()]) : undefined,
    ]);
    const failure = outcomes.filter(isKeelsonError).find(({ code }) => code === 'store_unavailable');
    if (failure) throw failure;
    if (ids.length === limit && (ready.length > 0 || this.#deferred.size > deferredBefore))
      this.#again = true;
  }

  /** The runs that the memory budget has room for, before any is read. The others are deferred. */
  async #admit(ids: readonly string[]): Promise<Admitted[]> {
    const { store, memory, largeBytes } = this.#host;
    const known = this.#deferred;
    const sizes = await storedSizes(
      store,
      ids.filter((id) => !known.has(id)),
    );
    this.#deferred = new Map();
    return ids.flatMap((id) => {
      const size = known.get(id) ?? sizes.get(id) ?? 0;
      if (memory.admit(id, size)) return { id, isLarge: store.sizes !== undefined && size >= largeBytes };
      this.#deferred.set(id, size);
      return [];
    });
  }

  async #visitLarge(id: string, lastSeen: number | undefined): Promise<void> {
    this.#visiting.add(id);
    await this.#visit(id, lastSeen);
    this.#visiting.delete(id);
  }

  /** Backs off exponentially from a run that is due again but unchanged. */
  async #visit(id: string, lastSeen: number | undefined): Promise<Stored | KeelsonError> {
    const outcome = await this.#refresh(id);
    if (isKeelsonError(outcome)) return outcome;
    this.#seen.set(id, outcome.revision);
    if (outcome.revision === lastSeen) {
      const max = outcome.owner === null ? MAX_BACKOFF_MS : MAX_OWNED_BACKOFF_MS;
      const pause = Math.min((this.#backoffs.get(id)?.pause ?? 50) * 2, max);
      this.#backoffs.set(id, { until: this.#host.now() + pause, pause });
    } else this.#backoffs.delete(id);
    return outcome;
  }

  async #pollFollowed(): Promise<void> {
    const visits = [...this.#followed].map(async (id) => {
      const outcome = await this.#refresh(id);
      if (isKeelsonError(outcome)) {
        if (outcome.code !== 'store_unavailable') this.#followed.delete(id);
        return;
      }
      const { run, notices } = outcome.doc;
      const at = wakeAt(run);
      if (at !== null && at > this.#host.now()) this.pollAt(at);
      if (run.ended && !notices.some(({ hook }) => this.#host.options[hook])) this.#followed.delete(id);
    });
    await Promise.all(visits);
  }
}
