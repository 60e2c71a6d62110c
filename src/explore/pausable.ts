import { setImmediate as nextTurn } from 'node:timers/promises';

/** A long computation, which yields wherever it can be paused. */
export type Pausable<Result> = Generator<void, Result, void>;

export function runSync<Result>(work: Pausable<Result>): Result {
  for (;;) {
    const result = work.next();
    if (result.done) return result.value;
  }
}

/** Yields to the event loop at each pause, so that the process goes on answering and renewing its lease. */
export async function runAsync<Result>(work: Pausable<Result>): Promise<Result> {
  for (;;) {
    const result = work.next();
    if (result.done) return result.value;
    await nextTurn();
  }
}
