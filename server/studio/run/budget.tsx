import type { VNode } from 'preact';
import { formatDuration } from '../../../src/core/duration.ts';
import type { Run } from '../../../src/core/run.ts';
import { dollars, figure } from '../ui/format.ts';
import { Meter, Section } from '../ui/section.tsx';

/** Each limit's name, its label, and how its amounts are written. */
export const BUDGET = [
  ['usd', 'Cost', dollars],
  ['modelCalls', 'Model calls', figure],
  ['steps', 'Steps', figure],
  ['time', 'Working time', formatDuration],
  ['tokens', 'Tokens', figure],
] as const;

const NEARLY_USED = 0.9;

export function BudgetUsed({ budget: { limits, used } }: Pick<Run, 'budget'>): VNode {
  return (
    <Section title="Budget">
      {BUDGET.map(([name, label, show]) => {
        const limit = limits[name];
        const text = limit === null ? show(used[name]) : `${show(used[name])} of ${show(limit)}`;
        const tone = limit !== null && used[name] > limit * NEARLY_USED ? 'warn' : '';
        return <Meter key={name} label={label} used={used[name]} of={limit} text={text} tone={tone} />;
      })}
    </Section>
  );
}
