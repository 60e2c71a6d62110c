import type { Clock } from '../../core/clock.ts';
import { memoize } from '../../core/memoize.ts';
import type { ModelResult } from '../../core/model.ts';

/** For this long, one run's failed call stands for the others' probes. */
const FRESH_MS = 5000;

type Health = { answeredAt: number; failedAt: number; inFlight: number };

/** What this process's calls have shown of each model. It only spares waiting runs a probe, and holds no call back. */
export class Outages {
  readonly #clock: Clock;
  readonly #models = new Map<string, Health>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async watch(model: string, signal: AbortSignal, call: () => Promise<ModelResult>): Promise<ModelResult> {
    const health = memoize(this.#models, model, () => ({ answeredAt: -1, failedAt: -1, inFlight: 0 }));
    health.inFlight++;
    const result = await call();
    health.inFlight--;
    if (result.type === 'answer') health.answeredAt = this.#clock.now();
    else if (result.type === 'unavailable' && !signal.aborted) health.failedAt = this.#clock.now();
    return result;
  }

  /** Nothing has been answered since then, and a call has just failed or is finding out. */
  isDown(model: string, since: number): boolean {
    const health = this.#models.get(model);
    if (!health || health.failedAt < 0 || health.answeredAt >= Math.min(since, health.failedAt)) return false;
    return health.inFlight > 0 || Math.abs(this.#clock.now() - health.failedAt) < FRESH_MS;
  }
}
