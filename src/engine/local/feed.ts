import type { LiveText } from '../../core/log.ts';
import type { Subscription } from '../waiting.ts';
import type { Stored } from './document.ts';
import type { Host } from './host.ts';

/** Tells those who wait for or watch a run that it has changed. */
export class Feed {
  readonly #host: Host;
  readonly #byRun = new Map<string, Set<Subscription<Stored>>>();
  #polling = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Gives the function that ends the subscription. */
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
    // Those who only wait for the run to rest need not wake at each of its steps.
    const working = stored.owner === this.#host.workerId && started.length > 0 && run.stranded === undefined;
    for (const subscription of this.#byRun.get(run.id) ?? []) {
      subscription.latest = stored;
      if (subscription.wantsText || !working) subscription.notify();
    }
  }

  text(id: string, text: LiveText, after: number): void {
    for (const each of this.#byRun.get(id) ?? []) if (each.wantsText) each.hear({ text, after });
  }

  /** Another process may have changed these runs, or by default any. */
  changed(ids: Iterable<string> = this.#byRun.keys()): void {
    for (const id of ids) for (const subscription of this.#byRun.get(id) ?? []) subscription.changed();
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
