import { isKeelsonError } from '../core/errors.ts';
import type { Entry, LiveText } from '../core/log.ts';
import { atRest } from '../core/run.ts';
import type { RunState } from '../kernel/state.ts';
import { wakeAt } from '../kernel/time.ts';
import { isWorking, summary } from '../kernel/view.ts';

/** Streamed model text, and the `seq` of the log entry that it follows. */
export type BufferedText = { readonly text: LiveText; readonly after: number };

const MAX_BUFFERED = 65_536;
// What a chunk counts for against the buffer, besides its characters.
const CHUNK_OVERHEAD = 32;

/** One reader's subscription to one run. Notifications coalesce into a flag, so a slow reader needs no queue. */
export class Subscription<State = never> {
  /** The last state that this process committed. */
  latest: State | undefined;
  /** The store may have a newer revision than `latest`. */
  stale = true;
  readonly wantsText: boolean;
  #texts: BufferedText[] = [];
  #buffered = 0;
  readonly #room: number;
  /** Tasks whose text overflowed the buffer. The rest is dropped too, because text with a gap would mislead. */
  readonly #truncated = new Set<number>();
  #notified = false;
  #wake: (() => void) | undefined;

  /** `written` is the text of calls that began before it. */
  constructor(wantsText: boolean, written: readonly BufferedText[] = []) {
    this.wantsText = wantsText;
    this.#room = written.reduce((room, { text }) => room + text.text.length + CHUNK_OVERHEAD, MAX_BUFFERED);
    for (const chunk of written) this.pushText(chunk);
  }

  readonly notify = (): void => {
    this.#notified = true;
    this.#wake?.();
  };

  readonly invalidate = (): void => {
    this.stale = true;
    this.notify();
  };

  /** Resolves at the next `notify`, or at once if there was one since the last call. */
  async notified(): Promise<void> {
    if (!this.#notified) await new Promise<void>((resolve) => (this.#wake = resolve));
    this.#notified = false;
    this.#wake = undefined;
  }

  pushText(chunk: BufferedText): void {
    const { task, text } = chunk.text;
    if (this.#buffered > this.#room) this.#truncated.add(task);
    if (this.#truncated.has(task)) return;
    this.#buffered += text.length + CHUNK_OVERHEAD;
    this.#texts.push(chunk);
    this.notify();
  }

  /** Removes and returns the text that precedes this log entry. */
  textBefore(seq: number): LiveText[] {
    if (this.#texts.length === 0) return [];
    const texts = this.#texts.filter(({ after }) => after < seq).map(({ text }) => text);
    this.#texts = this.#texts.filter(({ after }) => after >= seq);
    for (const { text } of texts) this.#buffered -= text.length + CHUNK_OVERHEAD;
    return texts;
  }
}

/** Whether `wait` may return. A run with an overdue expiry or timeout is about to change, so it is not at rest. */
export function isAtRest(run: RunState, now: number): boolean {
  if (run.ended) return true;
  if (isWorking(run)) return false;
  return atRest(summary(run), now) && (wakeAt(run) ?? Infinity) > now;
}

export function isOutage(error: unknown): boolean {
  return isKeelsonError(error) && error.code === 'store_unavailable';
}

/** A position in a run's log, for `watch`. Yields each entry once, after the text that preceded it. */
export class Watcher<State> {
  readonly #subscription: Subscription<State>;
  readonly #signal: AbortSignal | undefined;
  #seen: number;

  constructor(subscription: Subscription<State>, after: number, signal: AbortSignal | undefined) {
    this.#subscription = subscription;
    this.#signal = signal;
    this.#seen = after;
  }

  /** Yields the entries and text not yet seen. Stops early if the signal aborts. */
  *unseen(log: readonly Entry[]): Generator<Entry | LiveText> {
    for (const entry of log) {
      if (this.#signal?.aborted) return;
      if (entry.seq <= this.#seen) continue;
      yield* this.#subscription.textBefore(entry.seq);
      this.#seen = entry.seq;
      yield entry;
    }
  }

  /** The text that follows the last entry yielded. */
  text(): LiveText[] {
    return this.#subscription.textBefore(this.#seen + 1);
  }
}
