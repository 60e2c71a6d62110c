import { toUnits, toUsd } from '../core/spend.ts';

type Waiting = { readonly units: number; readonly answer: (granted: boolean) => void };

/**
 * One budget for all the calls of an evaluation. The engine's `spend` would start afresh at midnight, and would
 * reserve for answers that come from the cache.
 */
export class Ledger {
  readonly #limit: number;
  readonly #line: Waiting[] = [];
  #spent = 0;
  #reserved = 0;
  #inFlight = 0;

  constructor(usd: number) {
    this.#limit = toUnits(usd);
  }

  get spent(): number {
    return toUsd(this.#spent);
  }

  /** What is spent if no call in flight ever says what it used. */
  get committed(): number {
    return toUsd(this.#spent + this.#reserved);
  }

  /** Whether a reservation would be granted at once. */
  hasRoom(usd: number): boolean {
    return this.#line.length === 0 && this.#fits(toUnits(usd));
  }

  /** Waits, in order, for calls in flight to make room. False if there is none even without them. */
  reserve(usd: number): Promise<boolean> {
    return new Promise((answer) => {
      this.#line.push({ units: toUnits(usd), answer });
      this.#serve();
    });
  }

  /** Replaces a reservation with what was used. */
  settle(reserved: number, used: number): void {
    this.#inFlight--;
    this.#reserved -= toUnits(reserved);
    this.#spent += toUnits(used);
    this.#serve();
  }

  #fits(units: number): boolean {
    return this.#spent + this.#reserved + units <= this.#limit;
  }

  #serve(): void {
    for (let first = this.#line[0]; first; first = this.#line[0]) {
      const fits = this.#fits(first.units);
      if (!fits && this.#inFlight > 0) return;
      this.#line.shift();
      if (fits) {
        this.#reserved += first.units;
        this.#inFlight++;
      }
      first.answer(fits);
    }
  }
}
