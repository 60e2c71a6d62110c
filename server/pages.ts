import type { Engine } from '../src/core/engine.ts';
import type { Entry } from '../src/core/log.ts';
import type { Approval } from '../src/core/run.ts';
import { LIMITS } from './limits.ts';

/* Reads that go through all of a list's pages. The command line uses them too. */

/** A run's log as it stands, from the entry after this `seq`. */
export async function* entriesOf(engine: Engine, id: string, after = 0): AsyncGenerator<Entry> {
  for (let page = await engine.log(id, { after }); page.length > 0;) {
    yield* page;
    page = await engine.log(id, { after: page.at(-1)?.seq });
  }
}

/** The entries that `keep` picks from a run's whole log. */
export async function pickEntries(
  engine: Engine,
  id: string,
  keep: (entry: Entry) => boolean,
): Promise<Entry[]> {
  const kept: Entry[] = [];
  for await (const entry of entriesOf(engine, id)) if (keep(entry)) kept.push(entry);
  return kept;
}

/** One of a run's approvals, if it is open. */
export async function findApproval(engine: Engine, runId: string, id: string): Promise<Approval | undefined> {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page = await engine.approvals({ runId, cursor, limit: LIMITS.pageSize });
    const found = page.items.find((approval) => approval.id === id);
    if (found) return found;
    cursor = page.next;
  }
  return undefined;
}
