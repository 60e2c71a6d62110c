import type { VNode } from 'preact';
import type { ClosedApproval } from '../../../src/core/closed-approval.ts';
import { isRecord } from '../../../src/core/data.ts';
import type { ApiError } from '../api/client.ts';
import type { Shape } from '../form/shape.ts';
import { moment, revealed } from '../ui/format.ts';
import { Text, Value } from '../ui/value.tsx';
import { PlainValue } from './plain-value.tsx';

const WITHDRAWN = {
  went_on: 'the work went on without it',
  cancelled: 'the work was cancelled',
  stopped: 'the work was stopped',
  edited: 'someone changed its details, which are now a new request',
} as const;

/** What an `approval_closed` error says of how the approval closed. */
export function closingOf({ code, details }: ApiError): ClosedApproval | undefined {
  // The API puts nothing else with a status under this code.
  return code === 'approval_closed' && isRecord(details) && details.status
    ? (details as ClosedApproval)
    : undefined;
}

export function howClosed(closed: ClosedApproval): string {
  const when = closed.at ? ` on ${moment(closed.at)}` : '';
  if (closed.status === 'expired') return `Its time ran out${when}, before anyone decided.`;
  if (closed.status === 'withdrawn') return `It was withdrawn${when}, because ${WITHDRAWN[closed.reason]}.`;
  return `It was already ${closed.decision === 'approve' ? 'approved' : 'rejected'} by ${revealed(closed.signedBy?.join(' and ') ?? closed.by)}${when}.`;
}

/** The value and the comment of the decision that counted. A closed request's `shape` is known only if it was seen open. */
export function ClosedFacts({ closed, shape }: { closed: ClosedApproval; shape?: Shape }): VNode | null {
  if (closed.status !== 'decided') return null;
  const { decision, value, comment } = closed;
  return (
    <>
      <section class="card stack tight">
        <h2>What was {decision === 'approve' ? 'approved' : 'rejected'}</h2>
        {shape ? <PlainValue value={value} shape={shape} /> : <Value value={value} />}
      </section>
      {comment && (
        <section class="card stack tight">
          <h2>Comment by {revealed(closed.by)}</h2>
          <Text text={comment} />
        </section>
      )}
    </>
  );
}
