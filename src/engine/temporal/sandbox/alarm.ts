import { CancellationScope, sleep } from '@temporalio/workflow';

/** One Temporal timer. It is never postponed, because firing early is cheaper than a new timer for each step. */
export class Alarm {
  readonly #fire: () => void;
  #set: { readonly at: number; readonly scope: CancellationScope } | undefined;

  constructor(fire: () => void) {
    this.#fire = fire;
  }

  /** `at` is used only to compare alarms; `after` is the delay in milliseconds. */
  set(at: number, after: number): void {
    if (this.#set && this.#set.at <= at) return;
    this.clear();
    if (after <= 0) return this.#fire();
    const set = (this.#set = { at, scope: new CancellationScope() });
    set.scope
      .run(() => sleep(after))
      .then(
        () => {
          if (this.#set === set) this.#set = undefined;
          this.#fire();
        },
        () => {},
      );
  }

  clear(): void {
    this.#set?.scope.cancel();
    this.#set = undefined;
  }
}
