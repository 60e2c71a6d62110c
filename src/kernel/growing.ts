import { type Data, isRecord } from '../core/data.ts';
import { asGrowing } from '../core/growing.ts';
import type { RunState } from './state.ts';

/** The records that gain an entry for each keyed event or decision, and never lose one. */
const FIELDS = ['eventKeys', 'decisions', 'deciders'] as const;

/** Prepares a document that was just read, so that neither the next patch nor the next input copies those records. */
export function withGrowingRecords<Doc extends { readonly run: RunState }>(doc: Doc): Doc {
  let { run } = doc;
  for (const field of FIELDS) {
    const record = run[field];
    const growing = isRecord(record) ? asGrowing<Data>(record) : record;
    if (growing !== record) run = { ...run, [field]: growing };
  }
  return run === doc.run ? doc : { ...doc, run };
}
