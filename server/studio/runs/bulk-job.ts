import { type BulkVerb, PAST, RUNS_PER_SECOND, runsTo, whyNotNow } from '../../../src/core/bulk.ts';
import type { Data } from '../../../src/core/data.ts';
import type { Page, RunFilter } from '../../../src/core/engine.ts';
import type { Run, RunSummary } from '../../../src/core/run.ts';
import { caller, createPersonalStore } from '../api/caller.ts';
import { api, get, isUnanswered, post, toApiError } from '../api/client.ts';
import { refresh } from '../api/connection.ts';
import { toQuery } from './filters.tsx';

/** More are for the command line, which needs no open tab. */
export const MOST_RUNS = 1000;

type Fate = { readonly type: 'done' | 'left' | 'unknown'; readonly text: string };

/** `fates` are those of the first of `runs`. The others have not been touched. */
export type Job = {
  readonly verb: BulkVerb;
  readonly runs: readonly RunSummary[];
  readonly fates: readonly Fate[];
  readonly status: 'working' | 'stopping' | 'over';
};

/** It outlives the list, so that opening one of its runs neither stops it nor loses its report. */
export const job = createPersonalStore<Job>();

/** The runs to act on, oldest first, so that they join a line in the order in which they first came. It stops one past the limit. */
export async function selectRuns(
  verb: BulkVerb,
  filter: RunFilter,
  signal: AbortSignal,
): Promise<RunSummary[]> {
  const source = {
    runs: (page: RunFilter): Promise<Page<RunSummary>> => get(api(['runs'], toQuery(page)), signal),
    get: (id: string): Promise<Run> => get(api(['runs', id]), signal),
  };
  const found: RunSummary[] = [];
  for await (const run of runsTo(verb, source, filter)) if (found.push(run) > MOST_RUNS) break;
  return found.reverse();
}

/** Does nothing once the job of these runs has given way to another. */
export function amendJob(runs: Job['runs'], change: Partial<Job>): void {
  const current = job.get();
  if (current?.runs === runs) job.set({ ...current, ...change });
}

/** Acts on these very runs, a few each second, for as long as the person who confirmed it is signed in. */
export async function startJob(
  verb: BulkVerb,
  runs: readonly RunSummary[],
  filter: RunFilter,
  body: Data,
): Promise<void> {
  const leaving = new AbortController();
  addEventListener('beforeunload', (event) => event.preventDefault(), { signal: leaving.signal });
  job.set({ verb, runs, fates: [], status: 'working' });
  const me = caller.get();
  const fates: Fate[] = [];
  for (const { id } of runs) {
    if (fates.length > 0) await new Promise((resolve) => setTimeout(resolve, 1000 / RUNS_PER_SECOND));
    if (job.get()?.status !== 'working' || caller.get() !== me) break;
    const { stops, ...fate } = await actOn(verb, id, filter, body);
    fates.push(fate);
    amendJob(runs, { fates: [...fates] });
    if (stops) break;
  }
  amendJob(runs, { status: 'over' });
  leaving.abort();
  refresh();
}

async function actOn(
  verb: BulkVerb,
  id: string,
  filter: RunFilter,
  body: Data,
): Promise<Fate & { stops?: boolean }> {
  let isSent = false;
  try {
    const reason = whyNotNow(verb, await get<Run>(api(['runs', id])), filter);
    if (reason) return { type: 'left', text: `Left alone. ${reason}` };
    isSent = true;
    await post(api(['runs', id, verb]), body);
    return { type: 'done', text: PAST[verb] };
  } catch (thrown) {
    const error = toApiError(thrown);
    if (isSent && isUnanswered(error))
      return { type: 'unknown', text: 'No answer came, so it may or may not have been done.', stops: true };
    return {
      type: 'left',
      text: `Left alone. ${error.message}`,
      stops: isUnanswered(error) || error.code === 'unauthorized',
    };
  }
}
