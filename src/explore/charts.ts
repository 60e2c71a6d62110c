import { type ChartTransition, itemStep } from '../core/chart.ts';
import type { Workflow } from '../core/workflow.ts';

/** A workflow or one of its children, with the prefix of its paths and ids. */
type Scoped = { readonly scope: string; readonly workflow: Workflow };

export function chartsOf(workflow: Workflow, scope = ''): Scoped[] {
  const children = [...workflow.invokes.values()].flatMap(({ key, step }) => {
    const { child } = itemStep(step).traits;
    return child ? chartsOf(child, `${scope}${key}/`) : [];
  });
  return [{ scope, workflow }, ...children];
}

/** Every transition, those of children too, with the scope in its `id` and `source`. */
export function transitionsIn(workflow: Workflow): (ChartTransition & { readonly scope: string })[] {
  return chartsOf(workflow).flatMap(({ scope, workflow: { chart } }) =>
    chart.transitions.map((each) => ({ ...each, scope, id: scope + each.id, source: scope + each.source })),
  );
}

/** Whether `state` is `outer` or lies inside it, in a child too. */
export function isInside(state: string, outer: string): boolean {
  if (!state.startsWith(outer)) return false;
  return outer === '' || outer.endsWith('/') || './['.includes(state.charAt(outer.length));
}
