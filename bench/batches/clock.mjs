const SPEED = 20;

/** The same in every process that is given the same start. */
export function fastClock(began) {
  return {
    now: () => began + (Date.now() - began) * SPEED,
    after(ms, wake) {
      const timer = setTimeout(() => wake(), ms / SPEED);
      return () => clearTimeout(timer);
    },
  };
}
