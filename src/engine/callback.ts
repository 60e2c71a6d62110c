import type { Clock } from '../core/clock.ts';
import { detached } from './detached.ts';

const TIMEOUT_MS = 60_000;

/** Calls a hook or a schedule's `input`, and rejects if it has not returned after a minute. */
export function callWithinAMinute(
  name: string,
  call: () => unknown,
  alarms: Pick<Clock, 'after'>,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const cancel = alarms.after(TIMEOUT_MS, () =>
      reject(new Error(`${name} did not return within a minute.`)),
    );
    void detached(async () => call())
      .then(resolve, reject)
      .finally(cancel);
  });
}
