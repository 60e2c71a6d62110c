import type { Changed, Undecided } from '../../core/backtest.ts';
import type { Data } from '../../core/data.ts';

export const RANDOM = 'Its code draws a random number.';

/** Thrown to end a replay. */
export class Divergence extends Error {
  readonly found: Changed | Undecided;

  constructor(found: Changed | Undecided) {
    super(`The replay ends in ${found.state}.`);
    this.found = found;
  }
}

export function changed(state: string, kind: Changed['kind'], before: Data, after: Data): Divergence {
  return new Divergence({ state, kind, before, after });
}

export function undecided(state: string, reason: string): Divergence {
  return new Divergence({ state, reason });
}
