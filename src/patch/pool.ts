import type { DataRecord } from '../core/data.ts';
import { type Pool, toParts } from './diff.ts';

/*
 * A patch can refer only to the revision before it. A file that two steps each load is in neither's revision by the
 * time of the other, so a document keeps the large strings that were written for it, in its field `pool`.
 */

type Pooled = DataRecord & { readonly pool?: readonly string[] };

const MIN_LENGTH = 32_768;
const MAX_TOTAL = 16 * 2 ** 20;
/** Each load of the run reads them all, though a loop that fetches pages never needs one again. */
const MAX_COUNT = 4;

/** As `diff`, but it also gives `after` with its pool, which is what the patch leads to. `keep: false` empties it. */
export function diffPooled<Doc extends Pooled>(
  before: Doc | undefined,
  after: Doc,
  keep: boolean,
): { readonly doc: Doc; readonly text: string } {
  const known = before?.pool ?? [];
  const written: string[] = [];
  const pool: Pool = {
    key: 'pool',
    values: known,
    minLength: MIN_LENGTH,
    onWritten: (text) => keep && text.length <= MAX_TOTAL && written.push(text),
  };
  let doc = keep && known.length > 0 ? { ...after, pool: known } : after;
  let parts = toParts(before, doc, pool);
  if (written.length > 0) {
    doc = { ...after, pool: newest([...known, ...written].slice(-Math.max(MAX_COUNT, written.length))) };
    parts = toParts(before, doc, pool);
  }
  return { doc, text: JSON.stringify(parts) };
}

function newest(texts: readonly string[]): readonly string[] {
  let total = 0;
  return texts.slice(texts.findLastIndex(({ length }) => (total += length) > MAX_TOTAL) + 1);
}
