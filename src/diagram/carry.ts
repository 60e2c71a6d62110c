import { statesOf } from '../core/chart-states.ts';
import type { Chart } from '../core/chart.ts';
import { equal } from '../core/data.ts';
import { memoize } from '../core/memoize.ts';
import { sameTransition, transitionsIn } from '../core/same-transition.ts';

/** What may be drawn, on one chart, of what a run did under another. */
export type Carry = {
  readonly hasState: (path: string) => boolean;
  /** Its id on the chart that is drawn. */
  readonly transition: (id: string) => string | undefined;
};

export const EVERYTHING: Carry = { hasState: () => true, transition: (id) => id };

/** A state that has another step now, or an arrow with another guard, would say that something ran which never did. */
export function carry(from: Chart | undefined, to: Chart): Carry {
  const [before, now] = [from ? statesOf(from) : new Map<never, never>(), statesOf(to)];
  const [taken, known] = [transitionsIn(before), transitionsIn(now)];
  const hasState = (path: string): boolean => {
    const [then, today] = [before, now].map((states) =>
      states.get(path)?.state.invokes.map(({ step }) => [step.name, step.kind]),
    );
    return then !== undefined && equal(then, today);
  };
  const find = (id: string): string | undefined => {
    const old = taken.get(id);
    const same = old && sameTransition(old, known);
    if (!old || same === undefined) return undefined;
    const { source, targets, guard } = old.transition;
    const hasEnds = [source, ...targets].every((path) => hasState(old.scope + path));
    return hasEnds && equal(guard, known.get(same)?.transition.guard) ? same : undefined;
  };
  const found = new Map<string, { readonly id?: string }>();
  return { hasState, transition: (id) => memoize(found, id, () => ({ id: find(id) })).id };
}
