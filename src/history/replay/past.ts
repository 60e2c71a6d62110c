import { type Data, equal, isRecord, own } from '../../core/data.ts';
import { parseIsoTime } from '../../core/dates.ts';
import { differences } from '../differences.ts';
import { listen, type Listener } from './ambient.ts';

/** Chart code ran a little after the time in the log, by an amount that is not recorded. */
const CLOCK_ERROR = 5000;

/** Smaller numbers are not taken for times in milliseconds. */
const EARLIEST_TIME = 1e12;

const GOLDEN = 0.618_033_988_75;

/** Runs users' code with the clock at a recorded time, and notes whether it depends on the clock or on chance. */
export class Past {
  /** Whether any code has drawn a random number. */
  drewRandom = false;
  /** Pairs of a recorded and a replayed time that `isSame` must tell apart, because they are not the clock's. */
  readonly exact: ReadonlySet<string>;
  readonly #drift: -1 | 0 | 1;
  /** The pairs that it has let pass. */
  readonly #tolerated = new Set<string>();
  #readings = 0;
  #now = 0;
  readonly #listener: Listener = {
    now: () => this.#read(),
    random: () => void (this.drewRandom = true),
  };

  /** With a `drift`, each reading is late by another amount. The two signs mirror each other, so any span grows under one. */
  constructor(drift: -1 | 0 | 1 = 0, exact: ReadonlySet<string> = new Set()) {
    this.#drift = drift;
    this.exact = exact;
  }

  #read(): number {
    const spread = ((++this.#readings * GOLDEN) % 1) - 0.5;
    return this.#drift === 0
      ? this.#now
      : this.#now + Math.round(CLOCK_ERROR * (0.5 + 0.8 * this.#drift * spread));
  }

  /** It holds only until `run` returns. After an `await` the time is the real one, which a client's signature needs. */
  at<Result>(time: number, run: () => Result): Result {
    this.#now = time;
    const before = listen(this.#listener);
    try {
      return run();
    } finally {
      listen(before);
    }
  }

  /** Equal, but for times that may have been read from the clock. */
  isSame(before: Data, after: Data): boolean {
    if (equal(before, after)) return true;
    if (this.#readings === 0) return false;
    return differences(before, after).every((each) => {
      const [then, now] = [timeIn(each.before), timeIn(each.after)];
      const pair = `${then} ${now}`;
      const isClose = typeof each.before === typeof each.after && Math.abs(then - now) <= 2 * CLOCK_ERROR;
      return isClose && !this.exact.has(pair) && this.#tolerated.add(pair);
    });
  }

  get hasTolerated(): boolean {
    return this.#tolerated.size > 0;
  }

  /** Those of the pairs that it let pass whose time did not move in a replay with a drift. */
  unmovedIn(drifted: Past): Set<string> {
    const recorded = (pair: string): string => pair.slice(0, pair.indexOf(' '));
    const met = new Set([...drifted.#tolerated].map(recorded));
    return new Set(
      [...this.#tolerated].filter((pair) => drifted.#tolerated.has(pair) || !met.has(recorded(pair))),
    );
  }

  /** Of two objects, only the fields that differ. */
  differing(before: Data, after: Data): [before: Data, after: Data] {
    if (!isRecord(before) || !isRecord(after)) return [before, after];
    const keys = Object.keys({ ...before, ...after }).filter(
      (key) => !this.isSame(own(before, key), own(after, key)),
    );
    return [
      Object.fromEntries(keys.map((key) => [key, own(before, key)])),
      Object.fromEntries(keys.map((key) => [key, own(after, key)])),
    ];
  }
}

function timeIn(value: Data): number {
  if (typeof value === 'number') return value >= EARLIEST_TIME ? value : NaN;
  if (typeof value === 'string') return value.includes('T') ? (parseIsoTime(value)?.getTime() ?? NaN) : NaN;
  return value instanceof Date ? value.getTime() : NaN;
}
