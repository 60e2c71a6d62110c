import { isKeelsonError } from '../src/core/errors.ts';
import type { Entry } from '../src/core/log.ts';
import type { Approval } from '../src/core/run.ts';
import { PAGE_BYTES } from '../src/core/size.ts';
import { LIMITS } from './limits.ts';
import type { RouteEngine } from './tenant.ts';

/* Reads that go through all of a list's pages. The command line uses them too. */

/** A run's log as it stands, from the entry after this `seq`. It reads `limit` entries at a time. */
export async function* entriesOf(
  engine: RouteEngine,
  id: string,
  after = 0,
  limit?: number,
): AsyncGenerator<Entry> {
  const size = { limit, maxBytes: PAGE_BYTES };
  for (let page = await engine.log(id, { ...size, after }); page.length > 0;) {
    yield* page;
    page = await engine.log(id, { ...size, after: page.at(-1)?.seq });
  }
}

/** The entries that `keep` picks from a run's whole log. */
export async function pickEntries(
  engine: RouteEngine,
  id: string,
  keep: (entry: Entry) => boolean,
): Promise<Entry[]> {
  const kept: Entry[] = [];
  for await (const entry of entriesOf(engine, id)) if (keep(entry)) kept.push(entry);
  return kept;
}

/** One of a run's approvals, if it is open. */
export async function findApproval(
  engine: RouteEngine,
  runId: string,
  id: string,
): Promise<Approval | undefined> {
  // An `Engine` written against an earlier release can only list them.
  if (typeof engine.approval === 'function') return engine.approval(id).catch(unlessNotOpen);
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page = await engine.approvals({ runId, cursor, limit: LIMITS.pageSize });
    const found = page.items.find((approval) => approval.id === id);
    if (found) return found;
    cursor = page.next;
  }
  return undefined;
}

function unlessNotOpen(error: unknown): undefined {
  if (isKeelsonError(error) && ['approval_closed', 'approval_not_found'].includes(error.code))
    return undefined;
  throw error;
}
