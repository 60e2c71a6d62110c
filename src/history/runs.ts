import type { Engine, RunFilter } from '../core/engine.ts';
import type { Entry } from '../core/log.ts';
import type { RunSummary } from '../core/run.ts';

const RUNS_AT_ONCE = 200;
const ENTRIES_AT_ONCE = 10_000;

/** The runs that a filter matches, newest first, a page at a time. Here `limit` is how many in all, and has no default. */
export async function* storedRuns(
  engine: Pick<Engine, 'runs'>,
  { limit = Infinity, ...filter }: RunFilter,
): AsyncGenerator<RunSummary> {
  for (let left = limit, { cursor } = filter; left > 0;) {
    const { items, next } = await engine.runs({ ...filter, cursor, limit: Math.min(left, RUNS_AT_ONCE) });
    yield* items;
    if (next === null) return;
    left -= items.length;
    cursor = next;
  }
}

/** A run's log as it stands. It never ends inside a revision. Throws `run_not_found` if the run was pruned meanwhile. */
export async function wholeLog(engine: Pick<Engine, 'log'>, id: string): Promise<readonly Entry[]> {
  const pages: (readonly Entry[])[] = [];
  do pages.push(await engine.log(id, { after: pages.at(-1)?.at(-1)?.seq, limit: ENTRIES_AT_ONCE }));
  while (pages.at(-1)?.length === ENTRIES_AT_ONCE);
  return pages.flat();
}
