import type { Clock } from '../../core/clock.ts';
import { detached } from '../detached.ts';

type PoolLimits = { readonly ms: number; readonly items: number; readonly bytes: number };

type Member = { readonly signal: AbortSignal };
type Group<Item> = {
  readonly items: Item[];
  readonly controller: AbortController;
  readonly cancel: () => void;
  wanted: number;
  bytes: number;
};

/** Gathers items for a moment, so that one request serves them all. */
export class Pool<Item extends Member> {
  readonly #clock: Clock;
  readonly #limits: PoolLimits;
  readonly #serve: (items: readonly Item[], signal: AbortSignal) => Promise<void>;
  #group: Group<Item> | undefined;

  /** `serve` gets the items that are still wanted, and a signal that aborts once none is. It must not reject. */
  constructor(
    clock: Clock,
    limits: PoolLimits,
    serve: (items: readonly Item[], signal: AbortSignal) => Promise<void>,
  ) {
    this.#clock = clock;
    this.#limits = limits;
    this.#serve = serve;
  }

  add(item: Item, bytes = 0): void {
    if (this.#group && this.#group.bytes + bytes > this.#limits.bytes) this.flush();
    const group = (this.#group ??= this.#open());
    group.items.push(item);
    group.wanted++;
    group.bytes += bytes;
    item.signal.addEventListener('abort', () => {
      if (--group.wanted > 0) return;
      group.controller.abort();
      if (this.#group === group) this.flush();
    });
    if (group.items.length >= this.#limits.items) this.flush();
  }

  #open(): Group<Item> {
    // The request is for many runs, so it is made in the context of none.
    const cancel = detached(() => this.#clock.after(this.#limits.ms, () => this.flush()));
    return { items: [], controller: new AbortController(), cancel, wanted: 0, bytes: 0 };
  }

  flush(): void {
    const group = this.#group;
    this.#group = undefined;
    group?.cancel();
    if (!group || group.wanted === 0) return;
    const wanted = group.items.filter(({ signal }) => !signal.aborted);
    void detached(() => this.#serve(wanted, group.controller.signal));
  }
}
