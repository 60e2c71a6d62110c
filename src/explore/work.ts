import { setImmediate as nextTurn } from 'node:timers/promises';

/** A long computation, which yields wherever it can be paused. */
export type Work<Result> = Generator<void, Result, void>;

export function atOnce<Result>(work: Work<Result>): Result {
  for (;;) {
    const piece = work.next();
    if (piece.done) return piece.value;
  }
}

/** Gives the event loop a turn at each pause, so that the process goes on answering and renewing its lease. */
export async function inTurns<Result>(work: Work<Result>): Promise<Result> {
  for (;;) {
    const piece = work.next();
    if (piece.done) return piece.value;
    await nextTurn();
  }
}
