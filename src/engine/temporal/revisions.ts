import type { Entry } from '../../core/log.ts';
import type { Approval } from '../../core/run.ts';
import type { RunState } from '../../kernel/state.ts';
import { patch } from '../../patch/index.ts';
import type { TraceParent } from '../telemetry.ts';
import { BEST_RATIO, unpack } from './packing.ts';
import type { Commit } from './protocol.ts';

/** What a run's patches add up to. Every field name here is part of the storage format. */
export type Document = {
  readonly run: RunState;
  /** The entries of this revision alone. */
  readonly log: readonly Entry[];
  /** The open ones, oldest first. */
  readonly approvals: readonly Approval[];
  readonly trace?: TraceParent;
};

/** Applies patches in order. */
export function patched(before: Document | undefined, patches: readonly string[]): Document {
  // Only documents are ever written to a run's history.
  return patches.reduce((doc, text) => patch(doc, unpack(text)) as Document, before) as Document;
}

const HELD_BYTES = 256e6;
const LEAST_BYTES = 16_000;

/** The revisions that this process has used lately, by mark. Losing one costs only time. */
export class Revisions {
  readonly #held = new Map<string, { readonly doc: Document; readonly bytes: number }>();
  #bytes = 0;

  get(mark: string): Document | undefined {
    const held = this.#held.get(mark);
    if (held && this.#held.delete(mark)) this.#held.set(mark, held);
    return held?.doc;
  }

  put({ mark, size }: Pick<Commit, 'mark' | 'size'>, doc: Document): Document {
    if (this.#held.has(mark)) return doc;
    const bytes = Math.max(size * BEST_RATIO, LEAST_BYTES);
    this.#held.set(mark, { doc, bytes });
    this.#bytes += bytes;
    for (const [oldest, held] of this.#held) {
      if (this.#bytes <= HELD_BYTES) break;
      this.#held.delete(oldest);
      this.#bytes -= held.bytes;
    }
    return doc;
  }
}
