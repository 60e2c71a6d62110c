/** Counts what is under way, so that others can wait for its end. */
export class Activity {
  #count = 0;
  #waiting: (() => void)[] = [];

  get busy(): boolean {
    return this.#count > 0;
  }

  enter(): void {
    this.#count++;
  }

  leave(): void {
    if (--this.#count > 0) return;
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  async track<Result>(work: Promise<Result>): Promise<Result> {
    this.enter();
    try {
      return await work;
    } finally {
      this.leave();
    }
  }

  /** Resolves at the next moment when nothing is under way. */
  quiet(): Promise<void> {
    return this.busy ? new Promise((resolve) => this.#waiting.push(resolve)) : Promise.resolve();
  }
}

/** Resolves once all of them have stayed quiet for a turn of the event loop. */
export async function allQuiet(...activities: readonly Activity[]): Promise<void> {
  do {
    for (const activity of activities) await activity.quiet();
    await new Promise((resolve) => setImmediate(resolve));
  } while (activities.some(({ busy }) => busy));
}
