import { isWorking } from '../../kernel/view.ts';
import { Lru, MIN_ENTRY_BYTES } from '../lru.ts';
import { sizeOf, type Stored } from './document.ts';

/** Too short for a database to fail over, lose a revision, and be given another of the same number. */
const TRUSTED_MS = 2000;

/**
 * The small runs that this process has just left waiting. The next input to one is applied without a read: if the run
 * has changed meanwhile, the commit loses its race, and the input is applied again.
 */
export class RecentRuns {
  readonly #runs: Lru<{ readonly stored: Stored; readonly at: number }>;
  readonly #elapsed: () => number;

  constructor(elapsed: () => number, maxBytes: number) {
    this.#elapsed = elapsed;
    this.#runs = new Lru(maxBytes);
  }

  /** Call it with a revision that was committed just now. */
  keep(stored: Stored): void {
    const { run } = stored.doc;
    if (stored.owner !== null || run.ended || sizeOf(stored) >= MIN_ENTRY_BYTES || isWorking(run)) return;
    this.#runs.set(run.id, { stored, at: this.#elapsed() }, sizeOf(stored));
  }

  /** Forgets the run, and gives it if it can still be trusted. */
  take(id: string): Stored | undefined {
    const kept = this.#runs.get(id);
    this.#runs.delete(id);
    return kept && Math.abs(this.#elapsed() - kept.at) < TRUSTED_MS ? kept.stored : undefined;
  }
}
