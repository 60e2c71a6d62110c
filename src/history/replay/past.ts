import { type Data, equal, isRecord, own } from '../../core/data.ts';
import { parseIsoTime } from '../../core/dates.ts';
import { differences } from '../differences.ts';

/** Chart code ran a little after the time in the log, by an amount that is not recorded. */
export const CLOCK_ERROR = 5000;

/** Numbers from here on are taken for times in milliseconds: 2001, or a trillion of anything else. */
const EARLIEST_TIME = 1e12;

let running: Past | undefined;

const RealDate = Date;
const PastDate = new Proxy(RealDate, {
  construct: (target, given: unknown[], newTarget) =>
    Reflect.construct(target, given.length > 0 ? given : [running?.read() ?? target.now()], newTarget),
  get: (target, name) => (name === 'now' ? () => running?.read() ?? target.now() : Reflect.get(target, name)),
});

/** Runs users' code with the clock at a recorded time, and notes whether it depends on the clock or on chance. */
export class Past {
  /** Whether any code has drawn a random number. */
  drewRandom = false;
  #readClock = false;
  #now = 0;
  readonly #late: number;

  /** The clock shows `late` milliseconds more than the recorded time. */
  constructor(late = 0) {
    this.#late = late;
  }

  read(): number {
    this.#readClock = true;
    return this.#now + this.#late;
  }

  /** The globals are replaced only while `run` has the thread, so nothing else in the process can see it. */
  at<Result>(time: number, run: () => Result): Result {
    // oxlint-disable-next-line typescript/unbound-method -- It does not use `this`.
    const [random, date] = [Math.random, globalThis.Date];
    this.#now = time;
    // oxlint-disable-next-line typescript/no-this-alias -- `PastDate` is made once, and reads from it.
    running = this;
    globalThis.Date = date === RealDate ? PastDate : date;
    Math.random = () => ((this.drewRandom = true), random());
    try {
      return run();
    } finally {
      running = undefined;
      globalThis.Date = date;
      Math.random = random;
    }
  }

  /** Equal, but for times that were read from the clock. */
  isSame(before: Data, after: Data): boolean {
    if (equal(before, after)) return true;
    const isClose = (one: Data, other: Data): boolean =>
      typeof one === typeof other && Math.abs(timeIn(one) - timeIn(other)) <= 2 * CLOCK_ERROR;
    return this.#readClock && differences(before, after).every((each) => isClose(each.before, each.after));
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
