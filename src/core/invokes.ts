import { itemStep } from './chart.ts';
import type { Place } from './run.ts';
import type { Step } from './step.ts';
import type { Invoke, Workflow } from './workflow.ts';

/** Every invoke of a workflow and its children. `scope` goes before its key and state, as in a run. */
export function invokesIn(workflow: Workflow, scope = ''): (Invoke & { readonly scope: string })[] {
  return [...workflow.invokes.values()].flatMap((invoke) => {
    const { child } = itemStep(invoke.step).traits;
    return [{ ...invoke, scope }, ...(child ? invokesIn(child, `${scope}${invoke.key}/`) : [])];
  });
}

/** The step that did the work at a place in a run, if today's code still has it. */
export function stepAt(
  workflow: Workflow | undefined,
  at: Place & { readonly step: string },
): Step | undefined {
  const invoke = (workflow ? invokesIn(workflow) : []).find(
    ({ scope, state, name }) => name === at.step && scope + state === at.state,
  );
  return invoke && itemStep(invoke.step);
}

/** The steps that do the work at a place that a person names, such as `paying` or `paying[2]`. */
export function stepsAtPlace(workflow: Workflow | undefined, place: string): Step[] {
  const state = place.replace(/(\[\d+\])+$/, '');
  return (workflow ? invokesIn(workflow) : []).flatMap((each) =>
    each.scope + each.state === state ? itemStep(each.step) : [],
  );
}
