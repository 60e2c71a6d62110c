import { isKeelsonError, type KeelsonError } from '../../core/errors.ts';
import { wakeAt } from '../../kernel/time.ts';
import type { Stored } from './document.ts';
import type { Host } from './host.ts';
import type { Lease } from './lease.ts';

export type Look = (id: string) => Promise<Stored | KeelsonError>;

const BATCH = 250;
const BROKEN_MS = 60_000;
const LONGEST_REST = 5000;
const LONGEST_REST_IF_OWNED = 500;

/** Finds the runs that need this worker: timers that are due, work that nobody owns, and what the dead left. */
export class Poller {
  readonly #host: Host;
  readonly #lease: Lease;
  readonly #look: Look;
  /** For `worker: 'own'`: the runs that it works on. */
  readonly #followed = new Set<string>();
  /** Runs that stay due because nothing can be done for them here, and when to try each again. */
  readonly #shelved = new Map<string, { readonly until: number; readonly pause: number }>();
  /** The revision at which the last poll left each run. */
  #seen = new Map<string, number>();
  #alarm: { readonly at: number; readonly cancel: () => void } | undefined;
  #polling = false;
  #again = false;

  constructor(host: Host, lease: Lease, look: Look) {
    this.#host = host;
    this.#lease = lease;
    this.#look = look;
  }

  start(): void {
    this.poll();
    if (this.#host.phase === 'open') this.#host.after(this.#host.pollMs, () => this.start(), true);
  }

  /** Whether this worker takes on the run's work. */
  covers(id: string): boolean {
    return this.#host.mode === 'all' || this.#followed.has(id);
  }

  follows(id: string): boolean {
    return this.#followed.has(id);
  }

  follow(id: string): void {
    if (this.#host.mode === 'own') this.#followed.add(id);
  }

  /** Makes sure of a poll at this time. */
  expect(at: number | null): void {
    if (at === null || this.#host.mode === 'none' || (this.#alarm && this.#alarm.at <= at)) return;
    this.#alarm?.cancel();
    const cancel = this.#host.after(at - this.#host.now(), () => {
      this.#alarm = undefined;
      this.poll();
    });
    this.#alarm = { at, cancel };
  }

  /** Sets a run aside that cannot be read or advanced. */
  shelve(id: string, error: KeelsonError): void {
    this.#shelved.set(id, { until: this.#host.now() + BROKEN_MS, pause: BROKEN_MS });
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
          if (!this.#lease.holds()) await this.#lease.renew();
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
    const limit = BATCH + this.#shelved.size;
    const workflows = catalog.workflows.map(({ name, version }) => ({ name, version }));
    const { ids, next } = await store.due({ worker, workflows, now, limit });
    this.expect(next);
    if (ids.length < limit && this.#shelved.size > 0) {
      const due = new Set(ids);
      for (const id of this.#shelved.keys()) if (!due.has(id)) this.#shelved.delete(id);
    }
    const fresh = ids.filter((id) => (this.#shelved.get(id)?.until ?? now) <= now);
    if (this.#host.phase !== 'open') return;
    const before = this.#seen;
    this.#seen = new Map();
    for (const id of ids) if (this.#shelved.has(id)) this.#seen.set(id, before.get(id) ?? 0);
    const outcomes = await Promise.all(fresh.map((id) => this.#visit(id, before.get(id))));
    const failure = outcomes.filter(isKeelsonError).find(({ code }) => code === 'store_unavailable');
    if (failure) throw failure;
    if (ids.length === limit && fresh.length > 0) this.#again = true;
  }

  /** A run that comes back due and unchanged is visited less and less often. */
  async #visit(id: string, lastSeen: number | undefined): Promise<Stored | KeelsonError> {
    const outcome = await this.#look(id);
    if (isKeelsonError(outcome)) return outcome;
    this.#seen.set(id, outcome.revision);
    if (outcome.revision === lastSeen) {
      const longest = outcome.owner === null ? LONGEST_REST : LONGEST_REST_IF_OWNED;
      const pause = Math.min((this.#shelved.get(id)?.pause ?? 50) * 2, longest);
      this.#shelved.set(id, { until: this.#host.now() + pause, pause });
    } else this.#shelved.delete(id);
    return outcome;
  }

  async #pollFollowed(): Promise<void> {
    const visits = [...this.#followed].map(async (id) => {
      const outcome = await this.#look(id);
      if (isKeelsonError(outcome)) {
        if (outcome.code !== 'store_unavailable') this.#followed.delete(id);
        return;
      }
      const { run, notices } = outcome.doc;
      const at = wakeAt(run);
      if (at !== null && at > this.#host.now()) this.expect(at);
      if (run.ended && !notices.some(({ hook }) => this.#host.options[hook])) this.#followed.delete(id);
    });
    await Promise.all(visits);
  }
}
