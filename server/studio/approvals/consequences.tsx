import type { VNode } from 'preact';
import type { ApprovalDetail } from '../../routes/approvals.ts';
import { count, revealed, words } from '../ui/format.ts';
import { Notice } from '../ui/states.tsx';

export function Consequences({ effects }: Pick<ApprovalDetail, 'effects'>): VNode {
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

export function names(people: readonly string[]): string {
  return revealed(new Intl.ListFormat('en').format(people));
}

/** Who has signed, and how many more must. */
export function signatures({ count: needed, signedBy }: Pick<ApprovalDetail, 'count' | 'signedBy'>): string {
  if (signedBy.length === 0) return `It needs ${count(needed, 'signature')}. Nobody has signed yet.`;
  const left = needed - signedBy.length;
  const more = left > 0 ? ` ${left} more ${left === 1 ? 'person' : 'people'} must sign.` : '';
  return `Signed so far by ${names(signedBy)}.${more}`;
}
