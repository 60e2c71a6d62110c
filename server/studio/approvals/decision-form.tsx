import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { isRecord } from '../../../src/core/data.ts';
import { Shape } from '../../../src/core/shape.ts';
import { splitShown } from '../../../src/core/shown.ts';
import { isSamePerson } from '../../../src/core/signing.ts';
import type { ApprovalDetail, ApprovalPreview } from '../../routes/approvals.ts';
import { caller, useMay } from '../api/caller.ts';
import { api, type ApiError, isUnanswered, post, toApiError } from '../api/client.ts';
import { refresh } from '../api/connection.ts';
import { useDraft } from '../form/drafts.ts';
import { Fields } from '../form/fields.tsx';
import { toForm } from '../form/form-value.ts';
import { labelOf } from '../form/labels.ts';
import { useForm } from '../form/use-form.ts';
import { useStore } from '../store.ts';
import { revealed, words } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Notice, Refusal } from '../ui/states.tsx';
import { ByModel, PlainValue } from '../values/plain-value.tsx';
import { Confirmation, Voiding } from './confirmation.tsx';
import { Consequences, signatures } from './consequences.tsx';
import { editablePart, editsIn, withEdits } from './edits.ts';
import { Failures } from './failures.tsx';
import { ForkWarning } from './fork-warning.tsx';
import { TimeLeft } from './time-left.tsx';
import type { Attempt } from './use-request.ts';

type Props = { approval: ApprovalDetail; isInDoubt: boolean; decide: (attempt: Attempt) => Promise<void> };

export function DecisionForm({ approval, isInDoubt, decide }: Props): VNode {
  const { id, workflow, why, input, schema, modelWritten, failures, count, signedBy, refusal, startedBy } =
    approval;
  const me = useStore(caller)?.name ?? '';
  const mayApprove = useMay('approve') && !refusal && !approval.stranded;
  const shape = useMemo(() => Shape.of(schema).narrowedTo(isRecord(input) ? input : {}), [schema, input]);
  const editable = editablePart(shape, mayApprove ? approval : { input, editable: [] });
  const form = useForm(editable.shape, { initial: editable.value, draft: `edits ${id}` });
  const [comment, setComment] = useDraft(`comment ${id}`, () => '');
  const [proposal, setProposal] = useState<Attempt>();
  const [check, setCheck] = useState<{ busy?: true; error?: ApiError }>({});
  const { edits, issues } = editsIn(form.fields.slot, editable.value);
  const isEdited = Object.keys(edits).length > 0;
  const hasSigned = signedBy.length < count && signedBy.some((name) => isSamePerson(name, me));
  const { value, background } = splitShown(approval);
  const refused = check.error ?? (form.error && !isUnanswered(form.error) ? form.error : undefined);
  const source = `${workflow} ${id}`;

  const propose = (next: Omit<Attempt, 'comment'>): void => {
    setCheck({});
    setProposal({ ...next, comment: comment.trim() || undefined });
  };
  /** The server checks the changes first, so that what is confirmed is what it will take. */
  const approve = async (): Promise<void> => {
    form.show(issues);
    if (issues.length > 0 || check.busy) return;
    if (!isEdited) return propose({ decision: 'approve' });
    setCheck({ busy: true });
    try {
      const preview = await post<ApprovalPreview>(api(['approvals', id, 'preview']), { value: edits });
      const changes = Object.keys(preview.value).length > 0 && { value: edits, confirmed: preview.value };
      propose({ decision: 'approve', count: preview.count, ...changes });
    } catch (thrown) {
      const error = toApiError(thrown);
      form.show(error.issues);
      setCheck(error.issues.length > 0 ? {} : { error });
      refresh();
    }
  };
  const confirm = (confirmed: Attempt): void =>
    form.perform(() => decide(confirmed).finally(() => setProposal(undefined)));

  return (
    <>
      <header class="stack tight">
        <h1>
          {words(workflow)}
          {approval.tenant && ` · ${approval.tenant}`}
        </h1>
        {why && <p>{why}</p>}
        {startedBy && <p class="muted">Started by {revealed(startedBy)}</p>}
        <TimeLeft approval={approval} />
      </header>
      {approval.stranded && <Stranded />}
      <ForkWarning approval={approval} />
      <Failures failures={failures} />
      <section class="card stack tight">
        <h2>{count > 1 && !isEdited ? `If ${count} people approve` : 'If you approve'}</h2>
        {count > 1 && !isEdited && <p>{signatures(approval)}</p>}
        {isEdited && signedBy.length > 0 && <Voiding signedBy={signedBy} />}
        {count > 1 && isEdited && <p>Your changes may alter how many must sign.</p>}
        <Consequences effects={approval.effects} />
      </section>
      <section class="card stack tight">
        <h2>What you are approving{isEdited && ', with your changes'}</h2>
        {approval.edited.length > 0 && (
          <Notice tone="warn">
            A signer has changed this since it was first asked:{' '}
            {approval.edited.map((name) => labelOf(shape, name)).join(', ')}.
          </Notice>
        )}
        {modelWritten.includes('') && <ByModel />}
        <PlainValue
          {...{ shape, source }}
          value={withEdits(value, edits)}
          before={value}
          // What is left of a list or an object after an edit is still the model's.
          modelWritten={modelWritten.filter(
            (name) => !Object.hasOwn(edits, name) || typeof edits[name] === 'object',
          )}
        />
      </section>
      {background && Object.keys(background).length > 0 && (
        <section class="card stack tight">
          <h2>Background</h2>
          <PlainValue {...{ shape, source, modelWritten }} value={background} />
        </section>
      )}
      {editable.shape.declared.length > 0 && (
        <fieldset class="card stack tight" disabled={check.busy}>
          <h2>You can change these first</h2>
          <Fields {...form.fields} label="Changes" />
          {(isEdited || issues.length > 0) && (
            <button
              type="button"
              class="link"
              onClick={() => form.fields.onChange(toForm(editable.shape, editable.value))}
            >
              <Icon name="retry" />
              Undo my changes
            </button>
          )}
        </fieldset>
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
              disabled={check.busy}
              onInput={({ currentTarget }) => setComment(currentTarget.value)}
            />
          </label>
          {isInDoubt && !form.busy && (
            <Notice tone="warn" alert>
              <strong>No answer came, so your decision may have been recorded.</strong> This page keeps
              checking, and will say so if it was. It is safe to send it again: it counts once.
            </Notice>
          )}
          {refused?.code === 'needs_migration' ? <Stranded /> : <Refusal error={refused} />}
          {hasSigned && (
            <Notice tone="info" icon="tick">
              You have signed this. You can still reject it.
            </Notice>
          )}
          <footer class="decide">
            <button
              type="button"
              class="button large"
              disabled={check.busy}
              onClick={() => propose({ decision: 'reject' })}
            >
              <Icon name="close" />
              Reject
            </button>
            {(!hasSigned || isEdited) && (
              <button
                type="button"
                class="button primary large"
                aria-busy={check.busy}
                onClick={() => void approve()}
              >
                <Icon name="tick" />
                Approve
              </button>
            )}
          </footer>
        </>
      ) : (
        !approval.stranded && (
          <Notice tone="info" icon="approval">
            You can read this request, but your sign-in does not let you decide it. {refusal}
          </Notice>
        )
      )}
      {proposal && !approval.stranded && (
        <Confirmation
          {...{ approval, shape, proposal }}
          busy={form.busy}
          onConfirm={() => confirm(proposal)}
          onClose={() => setProposal(undefined)}
        />
      )}
    </>
  );
}

function Stranded(): VNode {
  return (
    <Notice tone="warn" alert>
      <strong>Nobody can decide this for now.</strong> The workflow was changed while it waited, and its
      developers must bring this run up to date first. This page notices when they have.
    </Notice>
  );
}
