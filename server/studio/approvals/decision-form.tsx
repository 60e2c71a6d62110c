import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ClosedApproval } from '../../../src/core/closed-approval.ts';
import { isRecord } from '../../../src/core/data.ts';
import type { DecidedRun, Decision } from '../../../src/core/engine.ts';
import { splitShown } from '../../../src/core/shown.ts';
import type { ApprovalDetail } from '../../routes/approvals.ts';
import { caller, useMay } from '../api/caller.ts';
import { api, type ApiError, post, toApiError } from '../api/client.ts';
import { Fields } from '../form/fields.tsx';
import { shapeOf } from '../form/shape.ts';
import { useForm } from '../form/use-form.ts';
import { useStore } from '../store.ts';
import { Dialog } from '../ui/dialog.tsx';
import { revealed, words } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Notice, Refusal } from '../ui/states.tsx';
import { editableShape, editsIn } from './edits.ts';
import { Failures, Overruling } from './failures.tsx';
import { ByModel, PlainValue } from './plain-value.tsx';
import { preview } from './preview.ts';
import { TimeLeft } from './time-left.tsx';

type Verdict = Decision['decision'];
/** A decision that succeeded. If it only repeated an earlier one, `first` is that one. */
export type Decided = Pick<DecidedRun, 'open'> & {
  readonly decision: Verdict;
  readonly first?: ClosedApproval;
};
type Props = {
  approval: ApprovalDetail;
  onDecided: (decided: Decided) => void;
  onClosed: (why: ApiError) => void;
};

const COUNTED_ANEW =
  'Your changes void the signatures so far, and may change how many are needed. Yours alone may be enough.';

export function DecisionForm({ approval, onDecided, onClosed }: Props): VNode {
  const { id, workflow, why, input, schema, modelWritten, failures, count, signedBy, refusal } = approval;
  const me = useStore(caller)?.name;
  const mayApprove = useMay('approve') && !refusal;
  const shape = shapeOf(schema);
  const editable = editableShape(shape, mayApprove ? approval : { input, editable: [] });
  const form = useForm(editable, input);
  const [comment, setComment] = useState('');
  const [confirming, setConfirming] = useState<Verdict>();
  const edits = editsIn(editable, input, form.fields.entered);
  const edited = Object.keys(edits).length > 0;
  const { value: original, background } = splitShown(approval);
  const asked = isRecord(original) ? { ...original, ...edits } : original;

  const decide = async (decision: Verdict): Promise<void> => {
    const value = decision === 'approve' && edited ? edits : undefined;
    try {
      const said = comment.trim() || undefined;
      const { approval: counted, open } = await post<DecidedRun>(api(['approvals', id]), {
        decision,
        value,
        comment: said,
      });
      const isRepeat =
        counted?.status === 'decided' && (counted.by !== me || counted.comment !== (said ?? null));
      onDecided({ decision, open, first: isRepeat ? counted : undefined });
    } catch (thrown) {
      setConfirming(undefined);
      if (toApiError(thrown).code !== 'approval_closed') throw thrown;
      onClosed(toApiError(thrown));
    }
  };

  return (
    <>
      <header class="stack tight">
        <h1>{words(workflow)}</h1>
        {why && <p>{why}</p>}
        <TimeLeft approval={approval} />
      </header>
      <Failures failures={failures} />
      <section class="card stack tight">
        <h2>{count > 1 && !edited ? `If ${count} people approve` : 'If you approve'}</h2>
        {count > 1 && edited && <Notice tone="warn">{COUNTED_ANEW}</Notice>}
        {count > 1 && !edited && (
          <p>
            {signedBy.length > 0
              ? `Signed so far by ${revealed(signedBy.join(', '))}.`
              : 'Nobody has signed yet.'}
          </p>
        )}
        <Consequences approval={approval} />
      </section>
      <section class="card stack tight">
        <h2>What you are approving{edited && ', with your changes'}</h2>
        {approval.edited.length > 0 && (
          <Notice tone="warn">
            A signer has changed this since it was first asked: {approval.edited.map(words).join(', ')}.
          </Notice>
        )}
        {modelWritten.includes('') && <ByModel />}
        <PlainValue
          value={asked}
          shape={shape}
          modelWritten={modelWritten.filter((name) => !Object.hasOwn(edits, name))}
        />
      </section>
      {background && (
        <section class="card stack tight">
          <h2>Background</h2>
          <PlainValue value={background} shape={shape} modelWritten={modelWritten} />
        </section>
      )}
      {editable.fields.length > 0 && (
        <section class="card stack tight">
          <h2>You can change these first</h2>
          <Fields {...form.fields} label="Changes" />
        </section>
      )}
      {mayApprove ? (
        <>
          <label class="card field">
            <span>
              Comment <span class="optional">optional</span>
            </span>
            <textarea
              rows={2}
              value={comment}
              onInput={({ currentTarget }) => setComment(currentTarget.value)}
            />
          </label>
          <footer class="decide">
            <Refusal error={form.error} />
            <button type="button" class="button large" onClick={() => setConfirming('reject')}>
              <Icon name="close" />
              Reject
            </button>
            <button
              type="button"
              class="button primary large"
              onClick={() => form.read() && setConfirming('approve')}
            >
              <Icon name="tick" />
              Approve
            </button>
          </footer>
        </>
      ) : (
        <Notice tone="info" icon="approval">
          You can read this request, but your sign-in does not let you decide it. {refusal}
        </Notice>
      )}
      {confirming && (
        <Dialog
          title={`${words(confirming)} this request?`}
          confirm={`Yes, ${confirming}`}
          danger={confirming === 'reject'}
          busy={form.busy}
          onConfirm={() => form.perform(() => decide(confirming))}
          onClose={() => setConfirming(undefined)}
        >
          <p class="muted">{preview(confirming === 'approve' ? asked : original) || words(workflow)}</p>
          {confirming === 'approve' ? (
            <Consequences approval={approval} />
          ) : (
            <p>What was asked for will not be done, unless it is asked and approved anew.</p>
          )}
          {confirming === 'approve' && <Overruling failures={failures} />}
          {confirming === 'approve' && edited && (
            <div class="well stack tight">
              <strong>With your changes</strong>
              <PlainValue value={edits} shape={shape} />
              {count > 1 && <p>{COUNTED_ANEW}</p>}
            </div>
          )}
        </Dialog>
      )}
    </>
  );
}

function Consequences({ approval: { effects } }: { approval: ApprovalDetail }): VNode {
  if (effects.length === 0) return <p>The work goes on, with these details.</p>;
  return (
    <ul class="stack tight">
      {effects.map(({ step, why, irreversible }) => (
        <li key={step} class="stack tight">
          <p>{why ?? `The “${words(step)}” step is carried out, with these details.`}</p>
          {irreversible && (
            <Notice tone="warn">
              <strong>This cannot be undone.</strong>
            </Notice>
          )}
        </li>
      ))}
    </ul>
  );
}
