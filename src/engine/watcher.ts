import type { Entry, LiveText } from '../core/log.ts';
import type { Subscription } from './waiting.ts';

/** One watcher's place in a log. It gives each entry once, after the text that came before it. */
export class Watcher<State> {
  readonly #subscription: Subscription<State>;
  readonly #signal: AbortSignal | undefined;
  #seen: number;

  constructor(subscription: Subscription<State>, after: number, signal: AbortSignal | undefined) {
    this.#subscription = subscription;
    this.#signal = signal;
    this.#seen = after;
  }

  /** What is new in a revision's entries. It stops early if the signal aborts. */
  *unseen(log: readonly Entry[]): Generator<Entry | LiveText> {
    for (const entry of log) {
      if (this.#signal?.aborted) return;
      if (entry.seq <= this.#seen) continue;
      yield* this.#subscription.textBefore(entry.seq);
      this.#seen = entry.seq;
      yield entry;
    }
  }

  /** The text that follows the last entry given. */
  text(): LiveText[] {
    return this.#subscription.textBefore(this.#seen + 1);
  }
}
