import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../src/core/run.ts';
import { useMay } from '../api/caller.ts';
import { Icon } from '../ui/icon.tsx';
import { CancelDialog, EventDialog, RetryDialog } from './dialogs.tsx';

const ACTIONS = [
  {
    label: 'Send an event',
    icon: 'send',
    Dialog: EventDialog,
    applies: (run: Run): boolean => run.waitingFor.some(({ type }) => type === 'event'),
  },
  { label: 'Retry', icon: 'retry', Dialog: RetryDialog, applies: (run: Run): boolean => run.retryable },
  {
    label: 'Cancel run',
    icon: 'close',
    Dialog: CancelDialog,
    applies: (run: Run): boolean => run.status !== 'done',
  },
] as const;

export function Actions({ run }: { run: Run }): VNode | null {
  const [open, setOpen] = useState<(typeof ACTIONS)[number]>();
  if (!useMay('run')) return null;
  return (
    <div class="row">
      {ACTIONS.filter(({ applies }) => applies(run)).map((action) => (
        <button key={action.label} type="button" class="button" onClick={() => setOpen(action)}>
          <Icon name={action.icon} />
          {action.label}
        </button>
      ))}
      {open && <open.Dialog run={run} onClose={() => setOpen(undefined)} />}
    </div>
  );
}
