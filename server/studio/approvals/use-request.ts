import { useRef, useState } from 'preact/hooks';
import type { ClosedApproval } from '../../../src/core/closed-approval.ts';
import { type DataRecord, equal, isRecord, own } from '../../../src/core/data.ts';
import type { DecidedRun, Decision } from '../../../src/core/engine.ts';
import { isSamePerson } from '../../../src/core/signing.ts';
import type { ApprovalDetail, DecisionReply } from '../../routes/approvals.ts';
import { caller, type Me } from '../api/caller.ts';
import { api, type ApiError, isUnanswered, post, toApiError } from '../api/client.ts';
import { type Resource, useResource } from '../api/use-resource.ts';
import { useStore } from '../store.ts';

const POLL_MS = 3000;
const FORK_WAIT_SECONDS = '3';

/** A decision as it is sent. `confirmed` is its edits as the server said that it would take them. */
export type Attempt = Pick<Decision, 'decision' | 'comment'> & {
  readonly value?: DataRecord;
  readonly confirmed?: DataRecord;
  /** How many must approve the edited value. */
  readonly count?: number;
};

/** Where a request stands for the person who has it open. */
export type Standing =
  | { readonly is: 'unread'; readonly error?: ApiError }
  /** With `isInDoubt`, a decision of theirs got no answer, and has not shown up yet. */
  | { readonly is: 'open'; readonly approval: ApprovalDetail; readonly isInDoubt: boolean }
  | ({ readonly is: 'signed' } & NonNullable<DecidedRun['open']>)
  | {
      readonly is: 'closed';
      readonly closed: ClosedApproval;
      /** Their decision or signature is in it. */
      readonly isOwn: boolean;
      /** What they sent that did not count. */
      readonly tooLate?: Attempt;
      /** Who changed it, if that is what closed it. */
      readonly editor?: string;
      /** Another run of its family came first, so the approved effect was not applied. */
      readonly isOvertaken: boolean;
    };

type Request = {
  readonly standing: Standing;
  /** The request, if it was seen while it was open. */
  readonly seen?: ApprovalDetail;
  readonly decide: (attempt: Attempt) => Promise<void>;
};

type Sent = {
  readonly last?: Attempt;
  /** Those that are on their way, or whose answer was lost. */
  readonly unanswered: readonly Attempt[];
  readonly reply?: DecisionReply;
  readonly closed?: ClosedApproval;
};

/** Follows one request. What the person is told goes by the server's record, whatever became of a reply. */
export function useRequest(id: string): Request {
  const me = useStore(caller);
  const [sent, setSent] = useState<Sent>({ unanswered: [] });
  const { last, unanswered, reply } = sent;
  // The whole, with its attachments, is read once. Its value never changes: an edit opens another request.
  const seen = useRef<ApprovalDetail | undefined>(undefined);
  const whole = useResource<ApprovalDetail>(seen.current ? undefined : api(['approvals', id]));
  seen.current ??= whole.data;
  const ended = useRef<ClosedApproval | undefined>(undefined);
  const polled = usePolled(seen.current && !ended.current ? id : undefined);
  ended.current ??= sent.closed ?? closingOf(whole.error) ?? closingOf(polled.error);
  const first = sent.closed ?? ended.current;
  const successor = usePolled(first?.status === 'withdrawn' ? first.replacedBy : undefined);

  const decide: Request['decide'] = async (attempt) => {
    const { decision, comment, value } = attempt;
    const answered = (answer: Partial<Sent>): void =>
      setSent((now) => ({
        ...now,
        ...answer,
        unanswered: now.unanswered.filter((each) => each !== attempt),
      }));
    setSent((now) => ({ ...now, last: attempt, unanswered: [...now.unanswered, attempt] }));
    try {
      // Whether a fork may apply its effect is known only a moment after the decision.
      const wait = seen.current?.forkedFrom && FORK_WAIT_SECONDS;
      const run = await post<DecisionReply>(api(['approvals', id], { wait }), { decision, comment, value });
      // With neither, the server could not read its log, and the poll will tell.
      if (run.approval ?? run.open) answered({ reply: run, closed: run.approval });
    } catch (thrown) {
      const error = toApiError(thrown);
      const closed = closingOf(error);
      if (!isUnanswered(error)) answered(closed ? { closed } : { last });
      if (!closed) throw thrown;
    }
  };

  const standing = (): Standing => {
    const isMe = (name = ''): boolean => isSamePerson(name, me?.name ?? '');
    const maySign = (hasEdits: boolean): boolean =>
      unanswered.some(({ decision, value }) => decision === 'approve' && hasEdits === (value !== undefined));
    const editor = successor.data?.edited.length ? successor.data.signedBy[0] : undefined;
    const isEditor = reply?.open ? reply.open.id !== id : maySign(true) && isMe(editor);
    const [current, closed] = isEditor ? [successor.data, closingOf(successor.error)] : [polled.data, first];
    if (closed)
      return {
        is: 'closed',
        closed,
        editor: isEditor ? undefined : editor,
        isOvertaken: reply?.error?.code === 'effect_applied',
        ...partIn(closed, sent, me, seen.current?.count ?? 1),
      };
    const hasSigned = isEditor || (maySign(false) && current?.signedBy.some((name) => isMe(name)));
    const signed = reply?.open ?? (hasSigned ? current : undefined);
    // Signatures on one value only grow, so the longer list is the later.
    if (signed)
      return {
        ...(current && current.signedBy.length >= signed.signedBy.length ? current : signed),
        is: 'signed',
      };
    if (!seen.current || /_not_found$|^not_eligible$/.test(polled.error?.code ?? ''))
      return { is: 'unread', error: whole.error ?? polled.error };
    const { count, signedBy, refusal, stranded } = current ?? seen.current;
    return {
      is: 'open',
      approval: { ...seen.current, count, signedBy, refusal, stranded },
      isInDoubt: unanswered.length > 0,
    };
  };
  return { standing: standing(), seen: seen.current, decide };
}

function usePolled(id: string | undefined): Resource<ApprovalDetail> {
  return useResource(id && api(['approvals', id], { omit: 'true' }), { everyMs: POLL_MS });
}

/** This person's part in how a request closed. */
function partIn(
  closed: ClosedApproval,
  { last, unanswered, reply }: Sent,
  me: Me | undefined,
  needed: number,
): { isOwn: boolean; tooLate?: Attempt } {
  // A signature that was taken was not late, whatever happened next. One whose answer was lost may have been taken,
  // and only the record of an approval lists those that were.
  const isApproved = closed.status === 'decided' && closed.decision === 'approve';
  const maySigned =
    !isApproved &&
    last?.decision === 'approve' &&
    unanswered.some(({ decision, count = needed }) => decision === 'approve' && count > 1);
  const sent = reply?.open || maySigned ? undefined : last;
  if (closed.status !== 'decided') return { isOwn: false, tooLate: sent };
  const counted = ({ decision, confirmed = {} }: Attempt): boolean =>
    decision === closed.decision &&
    Object.entries(confirmed).every(
      ([name, value]) => isRecord(closed.value) && equal(value, own(closed.value, name)),
    );
  const isNamed = (closed.signedBy ?? [closed.by]).some((name) => isSamePerson(name, me?.name ?? ''));
  // Without a sign-in everyone has one name, so it must also be what this page sent.
  const isFromHere =
    (reply?.approval !== undefined && !reply.repeated) ||
    unanswered.some((attempt) => counted(attempt) && (attempt.comment ?? null) === closed.comment);
  const isOwn = isNamed && (me?.signedIn === true || isFromHere);
  const wasTaken =
    sent && isOwn && counted(sent) && (reply?.approval !== undefined || unanswered.includes(sent));
  return { isOwn, tooLate: wasTaken ? undefined : sent };
}

/** What an `approval_closed` error says of how the approval closed. */
function closingOf(error: ApiError | undefined): ClosedApproval | undefined {
  // The API puts nothing else with a status under this code.
  return error?.code === 'approval_closed' && isRecord(error.details) && error.details.status
    ? (error.details as ClosedApproval)
    : undefined;
}
