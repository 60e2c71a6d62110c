import type { LiveText } from '../../core/log.ts';
import type { Subscription } from '../subscription.ts';
import type { Stored } from './document.ts';
import type { Host } from './host.ts';

/** Notifies `wait` and `watch` callers of changes: directly after a local commit, and by polling for the rest. */
export class Feed {
  readonly #host: Host;
  readonly #byRun = new Map<string, Set<Subscription<Stored>>>();
  #polling = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Returns the function that unsubscribes. */
  subscribe(id: string, subscription: Subscription<Stored>): () => void {
    const all = this.#byRun.get(id) ?? new Set();
    this.#byRun.set(id, all.add(subscription));
    this.#keepPolling();
    return () => {
      if (all.delete(subscription) && all.size === 0) this.#byRun.delete(id);
    };
  }

  committed(stored: Stored): void {
    const { run, started } = stored.doc;
    // A `wait` caller need not wake at each step of a run that is still working here.
    const working = stored.owner === this.#host.workerId && started.length > 0 && run.stranded === undefined;
    for (const subscription of this.#byRun.get(run.id) ?? []) {
      subscription.latest = stored;
      if (subscription.wantsText || !working) subscription.notify();
    }
  }

  text(id: string, text: LiveText, after: number): void {
    for (const each of this.#byRun.get(id) ?? []) if (each.wantsText) each.pushText({ text, after });
  }

  /** Another process may have changed these runs, or by default any. */
  changed(ids: Iterable<string> = this.#byRun.keys()): void {
    for (const id of ids) for (const subscription of this.#byRun.get(id) ?? []) subscription.invalidate();
  }

  #keepPolling(): void {
    if (this.#polling || this.#byRun.size === 0) return;
    this.#polling = true;
    const poll = (): void => {
      this.#polling = false;
      this.changed();
      this.#keepPolling();
    };
    this.#host.after(this.#host.pollMs, poll, true);
  }
}
