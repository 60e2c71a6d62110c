import type { VNode } from 'preact';
import type { Approval } from '../../../src/core/run.ts';
import { moment, relative, span } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { useNow } from '../ui/time.tsx';

const SOON_MS = 3_600_000;

export function TimeLeft({ approval: { createdAt, expiresAt } }: { approval: Approval }): VNode {
  const now = useNow();
  const left = expiresAt === null ? Infinity : Date.parse(expiresAt) - now;
  const remaining = expiresAt === null ? 'no deadline' : left > 0 ? `${span(left, 2)} left` : 'time is up';
  return (
    <span
      class={`time-left ${left < SOON_MS ? 'soon' : 'muted'}`}
      title={expiresAt ? `Until ${moment(expiresAt)}` : undefined}
    >
      <Icon name="clock" />
      Asked {relative(createdAt, now)} · {remaining}
    </span>
  );
}
