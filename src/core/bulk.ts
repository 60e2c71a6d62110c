import { isWithin } from './chart.ts';
import type { Page, RunFilter } from './engine.ts';
import { mentions } from './labels.ts';
import type { Run, RunSummary } from './run.ts';

/* Which runs a retry or a cancel of many is for. The command line and the studio both go by this. */

export type BulkVerb = 'retry' | 'cancel';

export const PAST: Readonly<Record<BulkVerb, string>> = { retry: 'Retried', cancel: 'Cancelled' };
export const RUNS_PER_SECOND = 10;
const PAGE = 500;

type Source = { runs(filter: RunFilter): Promise<Page<RunSummary>>; get(id: string): Promise<Run> };

/** Whether the verb may be for this run, as far as a list tells. */
function mayApply(verb: BulkVerb, { status, ending }: RunSummary): boolean {
  return verb === 'cancel' ? status !== 'done' : ending === 'error' || ending === 'stopped';
}

function applies(verb: BulkVerb, run: Run): boolean {
  return verb === 'cancel' ? mayApply(verb, run) : run.retryable;
}

/** The runs of a filter that can be retried, or cancelled, newest first. */
export async function* runsTo(verb: BulkVerb, source: Source, filter: RunFilter): AsyncGenerator<RunSummary> {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Page<RunSummary> = await source.runs({ ...filter, cursor, limit: PAGE });
    for (const run of page.items.filter((each) => mayApply(verb, each)))
      if (verb === 'cancel' || (await isRetryable(source, run.id))) yield run;
    cursor = page.next;
  }
}

/** Only the whole run says. One that cannot be read is counted, and then reported. */
function isRetryable(source: Source, id: string): Promise<boolean> {
  return source.get(id).then(
    ({ retryable }) => retryable,
    () => true,
  );
}

/** Why a run that was counted must be left alone, if it has moved on since. */
export function whyNotNow(verb: BulkVerb, run: Run, filter: RunFilter): string | undefined {
  const { status, outcome, state, needs, labels = [], search } = filter;
  const stillMatches =
    (status ?? run.status) === run.status &&
    (outcome ?? run.outcome) === run.outcome &&
    (state === undefined || run.states.some((path) => isWithin(path, state))) &&
    (needs === undefined || run.waitingFor.some(({ type }) => type === needs)) &&
    labels.every((label) => run.labels.includes(label)) &&
    mentions([run.id, run.key ?? '', ...run.labels], search);
  if (applies(verb, run) && stillMatches) return undefined;
  return `It is ${run.status} in "${run.state}" now, and no longer matches.`;
}
