import type { Entry } from '../../core/log.ts';
import type { Approval } from '../../core/run.ts';
import { withGrowingRecords } from '../../kernel/growing.ts';
import type { RunState } from '../../kernel/state.ts';
import { patch } from '../../patch/index.ts';
import { Lru } from '../lru.ts';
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
  return patches.reduce(
    (doc, text) => withGrowingRecords(patch(doc, decompress(text)) as Document),
    before,
  ) as Document;
}

const MAX_CACHE_BYTES = 256e6;

/** Revisions by `mark`. A miss is rebuilt from the history. */
export class RevisionCache {
  readonly #docs = new Lru<Document>(MAX_CACHE_BYTES);

  get(mark: string): Document | undefined {
    return this.#docs.get(mark);
  }

  put({ mark, size }: Pick<Commit, 'mark' | 'size'>, doc: Document): Document {
    if (!this.#docs.get(mark)) this.#docs.set(mark, doc, size * MAX_RATIO);
    return doc;
  }
}
