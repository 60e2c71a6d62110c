import type { States } from './chart-states.ts';
import type { ChartTransition } from './chart.ts';
import { type Data, equal } from './data.ts';

export type ScopedTransition = { readonly scope: string; readonly transition: ChartTransition };

/** Every transition, children's too, by the id that a log gives it. */
export function transitionsIn(states: States): Map<string, ScopedTransition> {
  const roots = [...states.values()].filter(({ state }) => state.path === '');
  return new Map(
    roots.flatMap(({ chart, scope }) =>
      chart.transitions.map((transition) => [scope + transition.id, { scope, transition }]),
    ),
  );
}

/** Ids go by position, so another chart's transition is known by what it joins. Of several, one with its guard wins. */
export function sameTransition(
  { scope, transition }: ScopedTransition,
  known: ReadonlyMap<string, ScopedTransition>,
): string | undefined {
  const endsOf = ({ source, trigger, targets }: ChartTransition): Data => [source, trigger, targets];
  const alike = [...known].filter(
    ([, each]) => each.scope === scope && equal(endsOf(each.transition), endsOf(transition)),
  );
  return (alike.find(([, each]) => equal(each.transition.guard, transition.guard)) ?? alike[0])?.[0];
}
