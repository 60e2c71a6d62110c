import { isKeelsonError } from '../core/errors.ts';
import type { LiveText } from '../core/log.ts';
import { atRest } from '../core/run.ts';
import type { RunState } from '../kernel/state.ts';
import { wakeAt } from '../kernel/time.ts';
import { isWorking, summary } from '../kernel/view.ts';

/** Text, and the `seq` of the entry that it follows. */
export type Spoken = { readonly text: LiveText; readonly after: number };

const TEXT_BUFFER = 65_536;
// What a piece of text costs beyond its characters.
const PIECE_COST = 32;

/** One reader's line to one run. It remembers only that there is news, so a slow reader costs no memory. */
export class Subscription<State = never> {
  /** The last state that this process committed. */
  latest: State | undefined;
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

/** A run with an expiry or a timeout that is overdue is about to move. */
export function rests(run: RunState, now: number): boolean {
  if (run.ended) return true;
  if (isWorking(run)) return false;
  return atRest(summary(run), now) && (wakeAt(run) ?? Infinity) > now;
}

export function isOutage(error: unknown): boolean {
  return isKeelsonError(error) && error.code === 'store_unavailable';
}
