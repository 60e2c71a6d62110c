import type { VNode } from 'preact';
import { splitShown } from '../../../src/core/shown.ts';
import type { Shape } from '../../../src/core/shape.ts';
import { isSamePerson } from '../../../src/core/signing.ts';
import type { ApprovalDetail } from '../../routes/approvals.ts';
import { caller } from '../api/caller.ts';
import { useStore } from '../store.ts';
import { Dialog } from '../ui/dialog.tsx';
import { count as counted, revealed, words } from '../ui/format.ts';
import { Notice } from '../ui/states.tsx';
import { PlainValue } from '../values/plain-value.tsx';
import { Consequences, names, signatures } from './consequences.tsx';
import { withEdits } from './edits.ts';
import { Overruling } from './failures.tsx';
import { ForkWarning } from './fork-warning.tsx';
import type { Attempt } from './use-request.ts';

type Props = {
  approval: ApprovalDetail;
  shape: Shape;
  proposal: Attempt;
  busy: boolean;
  onConfirm: () => void;
  onClose: () => void;
};

export function Confirmation({ approval, shape, proposal, ...dialog }: Props): VNode {
  const { decision, confirmed, count = approval.count } = proposal;
  const me = useStore(caller);
  const { value } = splitShown(approval);
  // A signer gets here again with changes that the schema tidies away, and does not count twice.
  const others = confirmed ? [] : approval.signedBy.filter((name) => !isSamePerson(name, me?.name ?? ''));
  return (
    <Dialog
      {...dialog}
      title={`${words(decision)} this request?`}
      confirm={`Yes, ${decision}`}
      danger={decision === 'reject'}
    >
      {decision === 'approve' && <ForkWarning approval={approval} />}
      <div class="well stack tight">
        <strong>
          {words(approval.workflow)}
          {confirmed && ', with your changes'}
        </strong>
        <PlainValue
          value={withEdits(value, confirmed ?? {})}
          before={value}
          shape={shape}
          source={approval.id}
          brief
        />
      </div>
      {decision === 'approve' ? (
        <>
          {confirmed && approval.signedBy.length > 0 && <Voiding signedBy={approval.signedBy} />}
          {(count > 1 || approval.count > 1) && (
            <p>
              {confirmed
                ? `With your changes it needs ${counted(count, 'signature')}.`
                : signatures(approval)}{' '}
              <strong>
                {others.length + 1 >= count
                  ? 'With your signature the work goes ahead.'
                  : 'The work goes ahead once all have signed.'}
              </strong>
            </p>
          )}
          <Consequences effects={approval.effects} />
          <Overruling failures={approval.failures} />
        </>
      ) : (
        <p>What was asked for will not be done, unless it is asked and approved anew.</p>
      )}
      {me?.signedIn && <p class="hint">You decide as {revealed(me.name)}</p>}
    </Dialog>
  );
}

export function Voiding({ signedBy }: Pick<ApprovalDetail, 'signedBy'>): VNode {
  return (
    <Notice tone="warn">
      Your changes void the {signedBy.length > 1 ? 'signatures' : 'signature'} of {names(signedBy)}.
    </Notice>
  );
}
