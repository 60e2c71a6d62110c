import { nearestDrawn } from '../../../src/core/chart-states.ts';
import { formatDuration } from '../../../src/core/duration.ts';
import { percent } from '../../../src/core/evaluation-words.ts';
import type { ApprovalStats, StateStats, Stats } from '../../../src/core/stats.ts';
import type { Pin } from '../chart/picture.tsx';
import { count, dollars, figure } from '../ui/format.ts';

/** One state's figure: `amount` gives its heat, `text` goes on the chart, and `detail` beside it. */
export type Reading = {
  readonly state: string;
  readonly amount: number;
  readonly text: string;
  readonly detail?: string;
};

export type Measure = {
  readonly label: string;
  readonly tone: Pin['tone'];
  readonly meaning: string;
  /** Its amounts add up, and a child's are not in those of its state. */
  readonly isCount?: true;
  readonly read: (state: StateStats, approval?: ApprovalStats) => Omit<Reading, 'state'>;
};

/** In a fork a step may fail that started in the source, so a part can exceed its whole. */
export function outOf(part: number, whole: number, noun: string): string {
  return part > whole || whole === 0
    ? figure(part)
    : `${figure(part)} of ${count(whole, noun)} (${percent(part / whole)})`;
}

export const TRAFFIC: Measure = {
  label: 'Traffic',
  tone: 'info',
  meaning: 'How often each state was entered. An arrow is thicker the more often it was taken.',
  read: ({ visits, items }) => ({
    amount: visits,
    text: figure(visits),
    detail: items > 0 ? count(items, 'item') : undefined,
  }),
};

export const MEASURES: readonly Measure[] = [
  TRAFFIC,
  {
    label: 'Failures',
    tone: 'bad',
    meaning: 'How often each step or item failed, caught or not. A failed check and a rejection count.',
    isCount: true,
    read({ visits, failures, items, itemFailures }) {
      // A fan-out that fails with its item is no second failure.
      const amount = Math.max(failures, itemFailures);
      const parts = [
        failures > 0 && outOf(failures, visits, 'visit'),
        itemFailures > 0 && outOf(itemFailures, items, 'item'),
      ];
      return { amount, text: figure(amount), detail: parts.filter(Boolean).join('; ') };
    },
  },
  {
    label: 'Cost',
    tone: 'warn',
    meaning: 'What each state’s model calls cost in all. A fan-out or a child includes what is inside it.',
    read: ({ usd, visits, repairs }) => ({
      amount: usd,
      text: dollars(usd),
      detail: [visits > 0 && `${dollars(usd / visits)} a visit`, repairs > 0 && count(repairs, 'repair')]
        .filter(Boolean)
        .join('; '),
    }),
  },
  {
    label: 'Time',
    tone: 'info',
    meaning: 'The mean time of each step that has ended, waiting for people included.',
    read: ({ meanMs }) => ({ amount: meanMs ?? 0, text: formatDuration(meanMs ?? 0) }),
  },
  {
    label: 'Edits',
    tone: 'warn',
    meaning: 'How often people changed a request before they approved it.',
    isCount: true,
    read: (_, approval) => {
      const { edited = 0, approved = 0 } = approval ?? {};
      return { amount: edited, text: figure(edited), detail: outOf(edited, approved, 'approval') };
    },
  },
];

/** The states that have any, the highest first. */
export function readingsOf({ states, approvals }: Stats, { read }: Measure): Reading[] {
  const asked = new Map(approvals.map((each) => [each.state, each]));
  return states
    .map((each) => ({ state: each.state, ...read(each, asked.get(each.state)) }))
    .filter(({ amount }) => amount > 0)
    .sort((a, b) => b.amount - a.amount);
}

/** The readings of the states that are `drawn`. What is counted in a closed child shows on the child. */
export function onChart(
  readings: readonly Reading[],
  measure: Measure,
  drawn: ReadonlySet<string | undefined>,
): Reading[] {
  const shown = new Map(readings.filter(({ state }) => drawn.has(state)).map((each) => [each.state, each]));
  const inside = new Map<string, number>();
  for (const { state, amount } of measure.isCount ? readings : []) {
    const child = drawn.has(state) ? undefined : nearestDrawn(state, drawn);
    if (child !== undefined) inside.set(child, (inside.get(child) ?? 0) + amount);
  }
  for (const [state, amount] of inside) {
    const own = shown.get(state);
    const text = [own?.text, `${figure(amount)} inside`].filter(Boolean).join(', ');
    shown.set(state, { state, amount: Math.max(amount, own?.amount ?? 0), text });
  }
  return [...shown.values()];
}
