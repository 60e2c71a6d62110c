import type { Store } from '../../core/store.ts';

/** From this size on a run counts as large. */
const LARGE_BYTES = 65_536;
/** What a run is taken for until it is read, on a store that cannot say. */
const ASSUMED_BYTES = 1_000_000;

/**
 * Bounds the bytes of the runs that a worker has at work or in line. Large and small runs each have the whole budget,
 * so that a few documents under slow steps do not hold up everything else.
 */
export class MemoryBudget {
  readonly #maxBytes: number;
  readonly #sizes = new Map<string, number>();
  readonly #used = { small: 0, large: 0 };

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  has(id: string): boolean {
    return this.#sizes.has(id);
  }

  /** Counts a run in, unless the budget is used up. The last may overshoot it, so no run is too large to be taken. */
  admit(id: string, bytes: number): boolean {
    if (this.has(id)) return true;
    if (this.#used[classOf(bytes)] >= this.#maxBytes) return false;
    this.#add(id, bytes);
    return true;
  }

  /** Whether runs have grown so far past the budget that this one should wait in the store, once no task of it runs. */
  isCrowded(id: string): boolean {
    const bytes = this.#sizes.get(id);
    if (bytes === undefined) return false;
    const used = this.#used[classOf(bytes)];
    // The margin keeps a run that was just admitted from being sent back.
    return used >= 2 * this.#maxBytes && used - bytes >= this.#maxBytes;
  }

  /** Only an admitted run is counted. */
  resize(id: string, bytes: number): void {
    if (!this.has(id)) return;
    this.release(id);
    this.#add(id, bytes);
  }

  /** Returns whether that has made room where there was none. */
  release(id: string): boolean {
    const bytes = this.#sizes.get(id);
    if (bytes === undefined) return false;
    this.#sizes.delete(id);
    const left = (this.#used[classOf(bytes)] -= bytes);
    return left < this.#maxBytes && left + bytes >= this.#maxBytes;
  }

  #add(id: string, bytes: number): void {
    this.#sizes.set(id, bytes);
    this.#used[classOf(bytes)] += bytes;
  }
}

function classOf(bytes: number): 'small' | 'large' {
  return bytes < LARGE_BYTES ? 'small' : 'large';
}

/** How many bytes it takes to read each of these runs. */
export async function storedSizes(store: Store, ids: readonly string[]): Promise<Map<string, number>> {
  const sizes = ids.length > 0 ? await store.sizes?.(ids) : undefined;
  return new Map(ids.map((id, index) => [id, sizes?.[index] ?? ASSUMED_BYTES]));
}
