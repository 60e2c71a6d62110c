import type { Workflow } from '../core/workflow.ts';
import type { Draft } from './draft.ts';
import { doubt } from './effects.ts';
import { findStep } from './lookup.ts';
import type { Invocation } from './state.ts';

/** Puts the effects that have not ended under today's code. One that this code cannot see through is uncertain. */
export function adoptEffects(draft: Draft): void {
  for (const task of draft.tasks.all()) {
    if (!task.effect || task.result) continue;
    const invocation = draft.invocations.get(task.owner);
    const route = invocation.abandoned ? routeOf(draft.workflow, invocation) : invocation.route;
    const effect = route && findStep(draft.workflow, { route, within: invocation.within })?.traits.effect;
    if (route && invocation.abandoned) draft.invocations.update(invocation.id, { route });
    if (task.status === 'uncertain') continue;

    if (!effect || (task.repeats && !effect.idempotent)) doubt(draft, task, 'upgrade');
    else if (task.repeats) draft.tasks.update(task.id, { status: 'active' });
    else if (!effect.idempotent) draft.tasks.update(task.id, { effect: 'once' });
  }
}

/** The chart has left an abandoned effect's state, so `migrate` says nothing of it. Its step's name finds it. */
function routeOf(workflow: Workflow, { route, step }: Invocation): readonly string[] | undefined {
  const routes = routesTo(workflow, step, route.length);
  const likeness = (other: readonly string[]): number => other.filter((key, at) => key === route[at]).length;
  return routes.sort((a, b) => likeness(b) - likeness(a))[0];
}

function routesTo(workflow: Workflow, step: string, depth: number): string[][] {
  return [...workflow.invokes.values()].flatMap((invoke) => {
    if (depth === 1) return invoke.name === step ? [[invoke.key]] : [];
    let { traits } = invoke.step;
    while (traits.fanOut) traits = traits.fanOut.each.traits;
    return traits.child ? routesTo(traits.child, step, depth - 1).map((rest) => [invoke.key, ...rest]) : [];
  });
}
