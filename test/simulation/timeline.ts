export const EPOCH = Date.UTC(2030, 0, 1);

const turn = () => new Promise((resolve) => setImmediate(resolve));

/**
 * Simulated time. Whatever would wait in real life (an alarm, a query, a step, a request) is an event here,
 * and events happen one at a time, so a seed decides every interleaving.
 */
export class Timeline {
  /** Time that has really passed. Alarms go by it, as `setTimeout` does. */
  elapsed = 0;
  /** How far the wall clock has been set forwards. */
  offset = 0;
  /** Latest first. */
  #events = [];

  now() {
    return EPOCH + this.elapsed + this.offset;
  }

  /** An event of a `process` waits while that is paused, and is lost if it dies. */
  after(ms, happen, process?) {
    const event = { at: this.elapsed + Math.ceil(ms), happen, process };
    this.#insert(event);
    return () => void (event.happen = undefined);
  }

  sleep(ms, process?) {
    return new Promise((resolve) => this.after(ms, resolve, process));
  }

  async pass(ms) {
    const end = this.elapsed + ms;
    await turn();
    for (let event; (event = this.#events.at(-1))?.at <= end;) {
      this.#events.pop();
      const { at, happen, process } = event;
      if (!happen || process?.dead) continue;
      this.elapsed = at;
      if (process?.pausedUntil > at) {
        event.at = process.pausedUntil;
        this.#insert(event);
        continue;
      }
      happen();
      // The first turn ends the promises that it set off, and the second the flush that those asked for.
      await turn();
      await turn();
    }
    this.elapsed = end;
  }

  #insert(event) {
    this.#events.splice(this.#events.findLastIndex(({ at }) => at > event.at) + 1, 0, event);
  }
}
