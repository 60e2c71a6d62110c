import type { VNode } from 'preact';
import type { Outcome, Status } from '../../../src/core/run.ts';
import { Icon, type IconName } from './icon.tsx';

/** A done run's outcome, or another's status. Each has its own word, icon and colour. */
export type Standing = Outcome | Exclude<Status, 'done'>;

export const STANDINGS: Readonly<Record<Standing, { word: string; icon: IconName; meaning: string }>> = {
  running: { word: 'Running', icon: 'running', meaning: 'A step is at work.' },
  waiting: {
    word: 'Waiting',
    icon: 'clock',
    meaning: 'No step is at work. The run goes on when its wait ends.',
  },
  verified: {
    word: 'Verified',
    icon: 'check',
    meaning: 'It reached its end, with evidence that covers every model step.',
  },
  unverified: {
    word: 'Unverified',
    icon: 'question',
    meaning:
      'It reached its end, but not all of its work was checked, or a model-written value left it unseen.',
  },
  partial: {
    word: 'Partial',
    icon: 'half',
    meaning: 'It reached its end, but some of its work failed and was never made good.',
  },
  failed: {
    word: 'Failed',
    icon: 'failed',
    meaning: 'It ended in an error, or in a state that means failure.',
  },
  incomplete: { word: 'Incomplete', icon: 'incomplete', meaning: 'It was stopped before its work was done.' },
};

type Stood = { readonly status: Status; readonly outcome: Outcome | null };

export function standingOf({ status, outcome }: Stood): Standing {
  return outcome ?? (status === 'running' ? status : 'waiting');
}

export function Badge({ of }: { of: Stood }): VNode {
  const standing = standingOf(of);
  const { word, icon, meaning } = STANDINGS[standing];
  return (
    <span class={`badge ${standing}`} title={meaning}>
      <Icon name={icon} />
      {word}
    </span>
  );
}
