import type { VNode } from 'preact';
import type { Approval } from '../../../src/core/run.ts';
import { revealed } from '../ui/format.ts';
import { Notice } from '../ui/states.tsx';

type Props = { approval: Pick<Approval, 'forkedFrom' | 'forkedBy' | 'repeatEffects'> };

/** A fork's request looks like its source's, which may have been approved and paid already. */
export function ForkWarning({ approval: { forkedFrom, forkedBy, repeatEffects } }: Props): VNode | null {
  if (!forkedFrom) return null;
  return (
    <Notice tone={repeatEffects ? 'bad' : 'info'} icon="fork">
      {repeatEffects && <strong>This may pay or send a second time. </strong>}
      It is a fork: a copy of run <code class="whole">{forkedFrom.runId}</code>
      {forkedBy !== undefined && `, made by ${revealed(forkedBy)}`}.{' '}
      {repeatEffects
        ? 'It is allowed to repeat what has been done already, even what cannot be undone.'
        : 'If that run or another copy gets to a step that cannot be undone first, this one does not carry it out.'}
    </Notice>
  );
}

export function ForkChip({ approval: { forkedFrom, forkedBy, repeatEffects } }: Props): VNode | null {
  if (!forkedFrom) return null;
  return (
    <span class="row">
      {repeatEffects && <span class="chip bad">May pay or send twice</span>}
      <span class="muted">A fork{forkedBy !== undefined && ` by ${revealed(forkedBy)}`}</span>
    </span>
  );
}
