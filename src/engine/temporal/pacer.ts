const GAP_MS = 20;
const BURST = 50;
const MAX_DELAY_MS = 2000;

/** A token bucket for reads of histories. A few readers are never delayed, and many take turns. */
export class Pacer {
  /** When the last read that was granted is due. */
  #due = -Infinity;

  /** Reserves a read, and returns how many milliseconds to wait before making it. */
  reserve(now: number): number {
    const next = Math.max(this.#due, now - BURST * GAP_MS) + GAP_MS;
    this.#due = Math.min(next, now + MAX_DELAY_MS);
    return Math.max(0, this.#due - now);
  }
}
