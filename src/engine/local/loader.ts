import { runNotFound } from '../../core/errors.ts';
import type { Revision, Store, StoredRun } from '../../core/store.ts';
import { Lru, MIN_ENTRY_BYTES } from '../lru.ts';
import { type Cursor, forward, fromCheckpoint, load, markOf, sizeOf, type Stored } from './document.ts';

const REVISIONS_AT_ONCE = 100;
const HISTORY_BYTES = 1_000_000;
/** Above any revision, so a read from it gives no state. */
const LAST_REVISION = 2 ** 31 - 1;

/**
 * Reads runs for the writer and for all readers. It keeps those that are dear to read, so that the next input to a
 * long run costs only what has changed, and so that many readers of a large run hold one copy of it.
 */
export class Loader {
  readonly #store: Store;
  readonly #now: () => number;
  /** A run's latest known revision under its id, and revisions of its log under longer keys. */
  readonly #cache: Lru<Cursor>;
  readonly #loads = new Map<string, Promise<Stored>>();
  readonly #pages = new Map<string, Promise<readonly Revision[]>>();
  readonly #rows = new Map<string, Promise<StoredRun | undefined>>();

  constructor(store: Store, now: () => number, maxBytes: number) {
    this.#store = store;
    this.#now = now;
    this.#cache = new Lru(maxBytes);
  }

  /** The run as it is now. `known` is a recent revision. Throws `run_not_found` or `run_corrupt`. */
  async load(id: string, known?: Stored): Promise<Stored> {
    if (known) return load(this.#store, id, this.#now(), known);
    const begun = this.#loads.get(id);
    if (!begun) return shared(this.#loads, id, () => this.#loadAndKeep(id));
    // That read may be older than a commit that this caller has seen, so it is only a start.
    return load(this.#store, id, this.#now(), await begun.catch(() => undefined));
  }

  /** Remembers a run's latest revision, if it has the mark by which to check it later. */
  keep(stored: Stored): void {
    if (stored.mark !== undefined) this.#cache.set(stored.doc.run.id, stored, sizeOf(stored));
    else this.#cache.delete(stored.doc.run.id);
  }

  async #loadAndKeep(id: string): Promise<Stored> {
    const kept = this.#cache.get(id);
    const stored = await load(this.#store, id, this.#now(), kept && (await this.#catchUp(id, kept)));
    this.keep(stored);
    return stored;
  }

  /**
   * Undefined if it is so far behind that the checkpoint is the shorter way, or if the store has another revision of
   * that number: a database that failed over may have lost its last commits.
   */
  async #catchUp(id: string, kept: Cursor): Promise<Cursor | undefined> {
    const maxBytes = sizeOf(kept) + HISTORY_BYTES;
    const revisions = await this.#store.history(id, kept.revision - 1, REVISIONS_AT_ONCE, maxBytes);
    const [same, ...later] = revisions;
    if (!same || markOf(same.patch) !== kept.mark || isFull(revisions, maxBytes)) return undefined;
    const cursor = later.reduce((before, next) => forward(id, before, next), kept);
    return { ...cursor, mark: markOf(revisions.at(-1)?.patch ?? '') };
  }

  /** A run's latest revision number, or 0 if there is no such run. */
  async head(id: string): Promise<number> {
    return (await this.#store.read(id, { now: this.#now(), after: LAST_REVISION }))?.revision ?? 0;
  }

  /** The run's checkpoint, if a replay from it yields every entry above `after`. */
  async checkpoint(id: string, after: number): Promise<Cursor | undefined> {
    const row = await shared(this.#rows, id, () => this.#store.read(id, { now: this.#now() }));
    if (!row) throw runNotFound(id);
    const { checkpoint } = row;
    if (!checkpoint || checkpoint.seq > after) return undefined;
    const { revision, seq, state } = checkpoint;
    return this.#decoded(id, { revision, seq, patch: state }, true, () => fromCheckpoint(id, checkpoint));
  }

  /** Each revision after `from`, or from the first. */
  async *replay(id: string, from: Cursor | undefined): AsyncGenerator<Cursor> {
    for (let cursor = from, more = true; more;) {
      const after = cursor?.revision ?? 0;
      const key = `${id} ${after}`;
      const read = (): Promise<readonly Revision[]> =>
        this.#store.history(id, after, REVISIONS_AT_ONCE, HISTORY_BYTES);
      // As in `load`, a read that another began is only a start.
      const begun = this.#pages.get(key);
      let revisions = [...(await (begun ?? shared(this.#pages, key, read)))];
      if (begun && revisions.length === 0) revisions = [...(await read())];
      more = revisions.length > 0 && (begun !== undefined || isFull(revisions, HISTORY_BYTES));
      // Each patch is let go before its revision is yielded, because a reader may stay there for long.
      while (revisions.length > 0) yield (cursor = this.#next(id, cursor, revisions));
    }
  }

  #next(id: string, cursor: Cursor | undefined, revisions: Revision[]): Cursor {
    const next = revisions.shift();
    if (!next) throw new RangeError('No revision is left.');
    // Readers meet after a large patch, and where they have caught up.
    const keep = next.patch.length >= MIN_ENTRY_BYTES || revisions.length === 0;
    return this.#decoded(id, next, keep, () => forward(id, cursor, next));
  }

  #decoded(id: string, { revision, seq, patch }: Revision, keep: boolean, decode: () => Cursor): Cursor {
    const key = `${id} ${revision} ${seq} ${patch.length}`;
    const cursor = this.#cache.get(key) ?? decode();
    if (keep && sizeOf(cursor) >= MIN_ENTRY_BYTES) this.#cache.set(key, cursor, sizeOf(cursor));
    return cursor;
  }
}

/** Whether the store may have ended this part of a history early. */
function isFull(revisions: readonly Revision[], maxBytes: number): boolean {
  const bytes = revisions.reduce((sum, { patch }) => sum + Buffer.byteLength(patch), 0);
  return revisions.length === REVISIONS_AT_ONCE || bytes > maxBytes;
}

/** Joins the read that is under way for this key, or begins one. */
function shared<Result>(
  reads: Map<string, Promise<Result>>,
  key: string,
  read: () => Promise<Result>,
): Promise<Result> {
  const result = reads.get(key) ?? read().finally(() => reads.delete(key));
  reads.set(key, result);
  return result;
}
