import type { Step } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';

/** A step, under the state and the name that a run's log gives it. */
export type PlacedStep = { readonly state: string; readonly name: string; readonly step: Step };

/** Every step of a workflow and of its children. A fan-out comes just before the step that it runs. */
export function placedSteps(workflow: Workflow, scope = ''): PlacedStep[] {
  return [...workflow.invokes.values()].flatMap(({ key, state, name, step }) => {
    const within = (each: Step): PlacedStep[] => [
      { state: scope + state, name, step: each },
      ...(each.traits.fanOut ? within(each.traits.fanOut.each) : []),
      ...(each.traits.child ? placedSteps(each.traits.child, `${scope}${key}/`) : []),
    ];
    return within(step);
  });
}

/** The step that did the work at a place: for a fan-out, the one that it runs on each item. */
export function stepAt(workflow: Workflow, place: { state: string; step: string }): Step | undefined {
  return placedSteps(workflow).findLast(({ state, name }) => state === place.state && name === place.step)
    ?.step;
}
