/** Where an engine reads the time and sets its alarms. Tests pass a fake one. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Milliseconds since any fixed moment, on a clock that nobody can set. Without it, `now` is trusted. */
  elapsed?(): number;
  /**
   * Calls `wake` once, after `ms`. Returns a function that cancels it. A `routine` alarm, such as a poll,
   * may ring late: a fake clock need not stop at each one on its way through a week.
   */
  after(ms: number, wake: () => void, routine?: boolean): () => void;
}

// setTimeout fires at once when asked for more than this, about 25 days.
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after(ms, wake) {
    let timer: NodeJS.Timeout;
    const wait = (left: number): void => {
      timer =
        left > LONGEST_TIMEOUT
          ? setTimeout(wait, LONGEST_TIMEOUT, left - LONGEST_TIMEOUT)
          : setTimeout(wake, left);
    };
    wait(ms);
    return () => clearTimeout(timer);
  },
};

// Formatting a time is slow, and every commit asks for the same few: now, and when its run began.
const recentTimes = new Map<number, string>();
const RECENT_TIMES = 256;

/** Times are numbers inside, and ISO 8601 text wherever a user sees them. */
export function isoTime(ms: number): string {
  let text = recentTimes.get(ms);
  if (text === undefined) {
    if (recentTimes.size >= RECENT_TIMES) recentTimes.clear();
    recentTimes.set(ms, (text = new Date(ms).toISOString()));
  }
  return text;
}
