import { CancellationScope, sleep } from '@temporalio/workflow';

/** One Temporal timer. It is never moved to later, because an early ring costs less than a timer for each step. */
export class Alarm {
  readonly #ring: () => void;
  #set: { readonly at: number; readonly scope: CancellationScope } | undefined;

  constructor(ring: () => void) {
    this.#ring = ring;
  }

  /** `at` only tells alarms apart; `after` is the wait in milliseconds. */
  set(at: number, after: number): void {
    if (this.#set && this.#set.at <= at) return;
    this.clear();
    if (after <= 0) return this.#ring();
    const set = (this.#set = { at, scope: new CancellationScope() });
    set.scope
      .run(() => sleep(after))
      .then(
        () => {
          if (this.#set === set) this.#set = undefined;
          this.#ring();
        },
        () => {},
      );
  }

  clear(): void {
    this.#set?.scope.cancel();
    this.#set = undefined;
  }
}
