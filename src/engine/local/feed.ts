import type { LiveText } from '../../core/log.ts';
import type { Stored } from './document.ts';
import type { Host } from './host.ts';

/** Text, and the `seq` of the entry that it follows. */
export type Spoken = { readonly text: LiveText; readonly after: number };

const TEXT_BUFFER = 65_536;
// What a piece of text costs beyond its characters.
const PIECE_COST = 32;

/** One reader's line to one run. It remembers only that there is news, so a slow reader costs no memory. */
export class Subscription {
  /** The last state that this process committed. */
  latest: Stored | undefined;
  /** The store may hold something that `latest` does not. */
  unread = true;
  readonly wantsText: boolean;
  #spoken: Spoken[] = [];
  #buffered = 0;
  /** Text with a hole in it would mislead, so a call that lost some gets no more. */
  readonly #muted = new Set<number>();
  #news = false;
  #wake: (() => void) | undefined;

  constructor(wantsText: boolean) {
    this.wantsText = wantsText;
  }

  readonly notify = (): void => {
    this.#news = true;
    this.#wake?.();
  };

  readonly changed = (): void => {
    this.unread = true;
    this.notify();
  };

  /** Resolves once there has been news since it last did. */
  async news(): Promise<void> {
    if (!this.#news) await new Promise<void>((resolve) => (this.#wake = resolve));
    this.#news = false;
    this.#wake = undefined;
  }

  hear(spoken: Spoken): void {
    const { task, text } = spoken.text;
    if (this.#buffered > TEXT_BUFFER) this.#muted.add(task);
    if (this.#muted.has(task)) return;
    this.#buffered += text.length + PIECE_COST;
    this.#spoken.push(spoken);
    this.notify();
  }

  /** Removes and gives the text that came before this entry. */
  textBefore(seq: number): LiveText[] {
    if (this.#spoken.length === 0) return [];
    const texts = this.#spoken.filter(({ after }) => after < seq).map(({ text }) => text);
    this.#spoken = this.#spoken.filter(({ after }) => after >= seq);
    for (const { text } of texts) this.#buffered -= text.length + PIECE_COST;
    return texts;
  }
}

/** Tells those who wait for or watch a run that it has changed. */
export class Feed {
  readonly #host: Host;
  readonly #byRun = new Map<string, Set<Subscription>>();
  #polling = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Gives the function that ends the subscription. */
  subscribe(id: string, subscription: Subscription): () => void {
    const all = this.#byRun.get(id) ?? new Set();
    this.#byRun.set(id, all.add(subscription));
    this.#keepPolling();
    return () => {
      if (all.delete(subscription) && all.size === 0) this.#byRun.delete(id);
    };
  }

  committed(stored: Stored): void {
    for (const subscription of this.#byRun.get(stored.doc.run.id) ?? []) {
      subscription.latest = stored;
      subscription.notify();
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
