/** Counts operations in flight, so that others can wait for them all to end. */
export class WaitGroup {
  #count = 0;
  #waiting: (() => void)[] = [];

  get busy(): boolean {
    return this.#count > 0;
  }

  add(): void {
    this.#count++;
  }

  done(): void {
    if (--this.#count > 0) return;
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  async track<Result>(work: Promise<Result>): Promise<Result> {
    this.add();
    try {
      return await work;
    } finally {
      this.done();
    }
  }

  /** Resolves as soon as the count is zero. */
  idle(): Promise<void> {
    return this.busy ? new Promise((resolve) => this.#waiting.push(resolve)) : Promise.resolve();
  }
}

/** Resolves once all the groups have stayed idle for a turn of the event loop. */
export async function allIdle(...groups: readonly WaitGroup[]): Promise<void> {
  do {
    for (const group of groups) await group.idle();
    await new Promise((resolve) => setImmediate(resolve));
  } while (groups.some(({ busy }) => busy));
}
