import type { Clock } from '../core/clock.ts';
import { type Duration, milliseconds } from '../core/duration.ts';

/** A clock that moves only when it is told to. */
export interface FakeClock extends Clock {
  /** Moves time on. Alarms ring in order, each at its own time, and promises settle between them. */
  advance(duration: Duration): Promise<void>;
  /** Moves time on at once, as when a host sleeps. The alarms that it passed ring late, at the next `advance`. */
  jump(duration: Duration): void;
  /** When the next alarm is set for. */
  next(): number | undefined;
}

type Alarm = { readonly at: number; readonly wake: () => void };

const START = Date.UTC(2030, 0, 1);

const turn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

export function fakeClock(start: number | string | Date = START): FakeClock {
  let now = new Date(start).getTime();
  // Earliest first; alarms for one time keep the order in which they were set.
  const alarms: Alarm[] = [];

  return {
    now: () => now,
    next: () => alarms[0]?.at,
    after(ms, wake) {
      const alarm = { at: now + Math.max(0, ms), wake };
      alarms.splice(alarms.findLastIndex(({ at }) => at <= alarm.at) + 1, 0, alarm);
      return () => {
        const index = alarms.indexOf(alarm);
        if (index >= 0) alarms.splice(index, 1);
      };
    },
    jump(duration) {
      now += milliseconds(duration, 'jump()', 'invalid_request');
    },
    async advance(duration) {
      const end = now + milliseconds(duration, 'advance()', 'invalid_request');
      await turn();
      for (let alarm = alarms[0]; alarm && alarm.at <= end; alarm = alarms[0]) {
        alarms.shift();
        now = Math.max(now, alarm.at);
        alarm.wake();
        await turn();
      }
      now = Math.max(now, end);
    },
  };
}
