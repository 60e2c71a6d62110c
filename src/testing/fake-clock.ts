import type { Clock } from '../core/clock.ts';
import { type Duration, milliseconds } from '../core/duration.ts';
import { KeelsonError } from '../core/errors.ts';
import { START } from '../explore/moves/replay.ts';

/** A clock that moves only when it is told to. */
export interface FakeClock extends Clock {
  /**
   * Moves time on. Alarms ring in order, each at its own time. Between them it awaits `settled`, which by
   * default lets a few turns of the event loop pass.
   */
  advance(duration: Duration, settled?: () => Promise<unknown>): Promise<void>;
  /** Moves time on at once, as when a host sleeps. The alarms that it passed ring late, at the next `advance`. */
  jump(duration: Duration): void;
  /** When the next alarm is set for. */
  next(): number | undefined;
}

type Alarm = { readonly at: number; readonly wake: () => void; readonly routine: boolean };

// For this much of each advance, polls and lease renewals ring on time: enough for a takeover.
const ROUTINE_MS = 20_000;
const TURNS = 10;

async function someTurns(): Promise<void> {
  for (let turn = 0; turn < TURNS; turn++) await new Promise((resolve) => setImmediate(resolve));
}

/**
 * A clock that stands at `start` until the test moves it.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { fakeClock, testRun } from 'keelson/testing';
 * import { expect } from 'vitest';
 *
 * declare const reminder: Workflow;
 *
 * const clock = fakeClock('2030-01-04T17:00:00Z');
 * const scenario = await testRun(reminder, { clock });
 * await scenario.advance('3d');
 * expect(clock.now()).toBe(Date.parse('2030-01-07T17:00:00Z'));
 * ```
 */
export function fakeClock(start: number | string | Date = START): FakeClock {
  let now = new Date(start).getTime();
  if (Number.isNaN(now)) {
    throw new KeelsonError(
      'invalid_request',
      `fakeClock(): "${String(start)}" is not a time. Write it like '2030-01-01T09:00:00Z'.`,
    );
  }
  // Earliest first; alarms for one time keep the order in which they were set.
  const alarms: Alarm[] = [];

  return {
    now: () => now,
    next: () => alarms[0]?.at,
    after(ms, wake, routine = false) {
      const alarm = { at: now + Math.max(0, ms), wake, routine };
      alarms.splice(alarms.findLastIndex(({ at }) => at <= alarm.at) + 1, 0, alarm);
      return () => {
        const index = alarms.indexOf(alarm);
        if (index >= 0) alarms.splice(index, 1);
      };
    },
    jump(duration) {
      now += milliseconds(duration, 'jump()', 'invalid_request');
    },
    async advance(duration, settled = someTurns) {
      const end = now + milliseconds(duration, 'advance()', 'invalid_request');
      const routineEnd = now + ROUTINE_MS;
      await settled();
      for (let alarm = alarms[0]; alarm && alarm.at <= end; alarm = alarms[0]) {
        const skips = alarm.at > Math.max(now, routineEnd);
        const at = skips ? Math.min(alarms.find(({ routine }) => !routine)?.at ?? end, end) : alarm.at;
        now = Math.max(now, at);
        alarms.shift();
        alarm.wake();
        await settled();
      }
      now = Math.max(now, end);
    },
  };
}
