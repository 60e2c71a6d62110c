import type { LiveText } from '../../core/log.ts';
import type { Subscription } from '../subscription.ts';
import type { Cursor, Stored } from './document.ts';
import type { Host } from './host.ts';

const MS_PER_RUN = 0.2;
const MAX_PAUSE_MS = 1000;

/** The revision that a subscriber has read. */
export type Position = () => Cursor | undefined;

/** Notifies `wait` and `watch` callers of changes: directly after a local commit, and by polling for the rest. */
export class Feed {
  readonly #host: Host;
  readonly #byRun = new Map<string, Map<Subscription<Stored>, Position>>();
  #polling = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Returns the function that unsubscribes. */
  subscribe(id: string, subscription: Subscription<Stored>, position: Position): () => void {
    const all = this.#byRun.get(id) ?? new Map();
    this.#byRun.set(id, all.set(subscription, position));
    this.#keepPolling();
    return () => {
      if (all.delete(subscription) && all.size === 0) this.#byRun.delete(id);
    };
  }

  committed(stored: Stored): void {
    const { run, started } = stored.doc;
    // A `wait` caller need not wake at each step of a run that is still working here.
    const working = stored.owner === this.#host.workerId && started.length > 0 && run.stranded === undefined;
    for (const subscription of this.#subscribers(run.id)) {
      subscription.latest = stored;
      if (subscription.wantsText || !working) subscription.notify();
    }
  }

  text(id: string, text: LiveText, after: number): void {
    for (const each of this.#subscribers(id)) if (each.wantsText) each.pushText({ text, after });
  }

  /** Another process may have changed these runs, or by default any. */
  changed(ids: Iterable<string> = this.#byRun.keys()): void {
    for (const id of ids) for (const subscription of this.#subscribers(id)) subscription.invalidate();
  }

  #subscribers(id: string): Iterable<Subscription<Stored>> {
    return this.#byRun.get(id)?.keys() ?? [];
  }

  #keepPolling(): void {
    if (this.#polling || this.#byRun.size === 0) return;
    this.#polling = true;
    const poll = async (): Promise<void> => {
      // After a failure each reader reads for itself, and decides what the error means to it.
      await this.#poll().catch(() => this.changed());
      this.#polling = false;
      this.#keepPolling();
    };
    // The more runs one poll asks about, the less often it comes.
    const pause = Math.max(this.#host.pollMs, Math.min(this.#byRun.size * MS_PER_RUN, MAX_PAUSE_MS));
    this.#host.after(pause, () => void this.#host.io.track(poll()), true);
  }

  /** One query serves all readers, and wakes only those that are behind. */
  async #poll(): Promise<void> {
    const { store, mode } = this.#host;
    const ids = [...this.#byRun.keys()];
    if (!store.revisions) return this.changed();
    const revisions = await store.revisions(ids);
    for (const [index, id] of ids.entries()) {
      for (const [subscription, position] of this.#byRun.get(id) ?? []) {
        if (position()?.revision !== revisions[index]) subscription.invalidate();
        // Such a `wait` gives up on a run that nobody has picked up in time.
        else if (mode === 'own') subscription.notify();
      }
    }
  }
}
