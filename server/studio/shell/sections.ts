import type { Ability } from '../api/caller.ts';
import type { IconName } from '../ui/icon.tsx';

/** The top bar's sections. One that the caller may not see has no link, and its address says why. */
export const SECTIONS: readonly { name: string; icon: IconName; needs: Ability }[] = [
  { name: 'workflows', icon: 'child', needs: 'read' },
  { name: 'runs', icon: 'runs', needs: 'read' },
  { name: 'approvals', icon: 'inbox', needs: 'inbox' },
  { name: 'schedules', icon: 'calendar', needs: 'schedules' },
  { name: 'spend', icon: 'coin', needs: 'read' },
];
