import { type Data, equal } from './data.ts';
import { KeelsonError } from './errors.ts';
import type { Entry, StepPlace } from './log.ts';
import { parseWaitId, type Run } from './run.ts';
import { PAGE_BYTES } from './size.ts';
import { shortened } from './text.ts';

/** How an approval closed. It is in the reply to a decision, and is the `details` of `approval_closed`. */
export type ClosedApproval = { readonly id: string; readonly runId: string } & (
  | {
      readonly status: 'decided';
      readonly decision: 'approve' | 'reject';
      readonly by: string;
      /** All who approved, where several did. */
      readonly signedBy?: readonly string[];
      readonly at: string;
      /** What was approved, with the person's edits, or what was rejected. */
      readonly value: Data;
      readonly comment: string | null;
    }
  | { readonly status: 'expired'; readonly at: string }
  | {
      readonly status: 'withdrawn';
      /** Its run went on without it, was cancelled, or was stopped by an error or a limit; a signer edited it; or a deploy changed or removed it. */
      readonly reason: 'went_on' | 'cancelled' | 'stopped' | 'edited' | 'upgraded';
      /** After an edit, or a migration that asks again, the id of the request for the new value. */
      readonly replacedBy?: string;
      /** Null if the log does not say, as while a stopped run still waits for an effect. */
      readonly at: string | null;
    }
);

type Request = Pick<Extract<Entry, { type: 'approval.requested' }>, 'id' | 'invocation' | 'expiresAt'>;

/** The part of an `Engine` that is needed here. */
type LogReader = {
  log(
    id: string,
    options: { readonly after?: number; readonly maxBytes?: number },
  ): Promise<readonly Entry[]>;
};

const LONGEST_QUOTE = 200;

function idsOf(id: string): Pick<ClosedApproval, 'id' | 'runId'> {
  return { id, runId: parseWaitId(id)?.runId ?? '' };
}

/** The decision on this approval, if one of the entries records it. */
export function decisionAmong(entries: readonly Entry[], id: string): ClosedApproval | undefined {
  const entry = entries.find((each) => decisionIn(each, id));
  return entry && decisionIn(entry, id);
}

function decisionIn(entry: Entry, id: string): ClosedApproval | undefined {
  if (entry.type !== 'approval.decided' || entry.id !== id) return undefined;
  const { decision, by, signedBy, at, value, comment } = entry;
  return { ...idsOf(id), status: 'decided', decision, by, ...(signedBy && { signedBy }), at, value, comment };
}

/** How the first of these entries to close the request did so. They must all be later than the request. */
export function closingIn(entries: readonly Entry[], request: Request): ClosedApproval | undefined {
  const { id, invocation, expiresAt } = request;
  for (const [index, entry] of entries.entries()) {
    const decided = decisionIn(entry, id);
    if (decided) return decided;
    const { type, at } = entry;
    if (type === 'run.cancelled') return withdrawn(id, 'cancelled', at);
    if (type === 'run.ended') return withdrawn(id, 'stopped', at);
    if (!('invocation' in entry) || entry.invocation !== invocation) continue;
    if (entry.type === 'step.failed' && entry.error.code === 'approval_expired')
      return { ...idsOf(id), status: 'expired', at: expiresAt ?? at };
    if (entry.type === 'approval.signed' && entry.id === id && entry.replacedBy)
      return { ...idsOf(id), status: 'withdrawn', reason: 'edited', replacedBy: entry.replacedBy, at };
    if (entry.type === 'step.stopped') return stoppedBy(id, entry, entries.slice(index + 1));
  }
  return undefined;
}

/** An upgrade stops the steps that no longer fit, is logged, and then starts the new ones, all at one time. */
function stoppedBy(
  id: string,
  { at, step, item }: StepPlace & Pick<Entry, 'at'>,
  later: readonly Entry[],
): ClosedApproval {
  const together = later.filter((entry) => entry.at === at);
  const cause = together.find(({ type }) => type !== 'step.stopped' && type !== 'effect.uncertain');
  if (cause?.type !== 'run.upgraded') return withdrawn(id, 'went_on', at);
  const again = together
    .filter((entry) => entry.type === 'approval.requested')
    .find((entry) => entry.step === step && equal(entry.item, item));
  return {
    ...idsOf(id),
    status: 'withdrawn',
    reason: 'upgraded',
    ...(again && { replacedBy: again.id }),
    at,
  };
}

function withdrawn(id: string, reason: keyof typeof WITHDRAWN, at: string | null): ClosedApproval {
  return { ...idsOf(id), status: 'withdrawn', reason, at };
}

/**
 * Reads from the log how an approval closed, so it works on the runs of any release. The caller must know that the
 * approval is not open. Undefined if the log does not know it.
 */
export async function readClosing(engine: LogReader, id: string): Promise<ClosedApproval | undefined> {
  const { runId } = idsOf(id);
  let request: Request | undefined;
  for (let page = await engine.log(runId, { maxBytes: PAGE_BYTES }); page.length > 0;) {
    const start = page.findIndex((entry) => entry.type === 'approval.requested' && entry.id === id);
    const asked = page[start];
    if (asked?.type === 'approval.requested') request = asked;
    // On Temporal, the request may be past retention while the decision is not.
    const closed = request ? closingIn(page.slice(start + 1), request) : decisionAmong(page, id);
    const last = page.at(-1);
    // What stopped a step is logged after it, which may be on the next page.
    const mayGoOn = closed?.status === 'withdrawn' && closed.at === last?.at;
    if (closed && !mayGoOn) return closed;
    const next = await engine.log(runId, { after: last?.seq, maxBytes: PAGE_BYTES });
    if (closed && next[0]?.at !== closed.at) return closed;
    page = closed ? [...page, ...next] : next;
  }
  return request && withdrawn(id, 'stopped', null);
}

/** An approval that is not listed, and that the log does not close, may be one whose row cannot be read. */
export async function damagedApproval(
  engine: { get(id: string): Promise<Pick<Run, 'waitingFor'>> },
  { id, runId, at }: ClosedApproval,
): Promise<KeelsonError | undefined> {
  if (at !== null) return undefined;
  const { waitingFor } = await engine.get(runId);
  if (!waitingFor.some((wait) => wait.type === 'approval' && wait.id === id)) return undefined;
  const message = `Approval ${id} is open, but its stored copy cannot be read. Restore it from a backup, or read its value in the log of run ${runId}.`;
  return new KeelsonError('run_corrupt', message);
}

const WITHDRAWN = {
  went_on: 'its run went on without it',
  cancelled: 'its run was cancelled',
  stopped: 'its run was stopped',
  edited: 'its value was edited',
  upgraded: 'a deploy changed its run',
} as const;

/** One sentence. A long value or comment is cut. */
export function describeClosing(closed: ClosedApproval): string {
  const { id, at } = closed;
  if (closed.status === 'expired') return `Approval ${id} expired at ${closed.at}, before anyone decided.`;
  if (closed.status === 'withdrawn') {
    const next = closed.replacedBy ? `, and is now asked as ${closed.replacedBy}` : '';
    return `Approval ${id} was withdrawn${at ? ` at ${at}` : ''}, undecided: ${WITHDRAWN[closed.reason]}${next}.`;
  }
  const { by, signedBy, decision, value, comment } = closed;
  const who = signedBy ? `${signedBy.join(' and ')} have` : `${by} has`;
  const verb = decision === 'approve' ? 'approved' : 'rejected';
  const said = comment ? `the comment ${quoted(comment)}` : 'no comment';
  return `${who} already ${verb} ${id}, at ${closed.at}, with the value ${quoted(value)} and ${said}.`;
}

function quoted(value: Data): string {
  return shortened(JSON.stringify(value) ?? 'nothing', LONGEST_QUOTE);
}

export function approvalClosed(closed: ClosedApproval): KeelsonError {
  const stands = closed.status === 'decided' ? ' The first decision stands.' : '';
  return new KeelsonError('approval_closed', describeClosing(closed) + stands, { details: closed });
}
