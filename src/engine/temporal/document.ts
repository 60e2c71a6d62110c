import type { Entry } from '../../core/log.ts';
import type { Approval } from '../../core/run.ts';
import type { RunState } from '../../kernel/state.ts';
import { patch } from '../../patch/index.ts';
import type { TraceParent } from '../telemetry.ts';
import { decompress, MAX_RATIO } from './payloads.ts';
import type { Commit } from './protocol.ts';

/** What is stored for a run, as patches in its history. Every field name here is part of the storage format. */
export type Document = {
  readonly run: RunState;
  /** Only the entries that this revision added. */
  readonly log: readonly Entry[];
  /** The open ones, oldest first. */
  readonly approvals: readonly Approval[];
  readonly trace?: TraceParent;
};

export function applyPatches(before: Document | undefined, patches: readonly string[]): Document {
  // Only documents are ever written to a run's history.
  return patches.reduce((doc, text) => patch(doc, decompress(text)) as Document, before) as Document;
}

const MAX_CACHE_BYTES = 256e6;
const MIN_ENTRY_BYTES = 16_000;

/** An LRU cache of revisions, by `mark`. A miss is rebuilt from the history. */
export class RevisionCache {
  readonly #entries = new Map<string, { readonly doc: Document; readonly bytes: number }>();
  #bytes = 0;

  get(mark: string): Document | undefined {
    const entry = this.#entries.get(mark);
    if (entry && this.#entries.delete(mark)) this.#entries.set(mark, entry);
    return entry?.doc;
  }

  put({ mark, size }: Pick<Commit, 'mark' | 'size'>, doc: Document): Document {
    if (this.#entries.has(mark)) return doc;
    const bytes = Math.max(size * MAX_RATIO, MIN_ENTRY_BYTES);
    this.#entries.set(mark, { doc, bytes });
    this.#bytes += bytes;
    for (const [oldest, entry] of this.#entries) {
      if (this.#bytes <= MAX_CACHE_BYTES) break;
      this.#entries.delete(oldest);
      this.#bytes -= entry.bytes;
    }
    return doc;
  }
}
