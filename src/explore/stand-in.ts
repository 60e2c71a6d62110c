import { asEnded, functionStep } from '../core/function-step.ts';
import type { Step, StepFunction } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';

/**
 * A step that is one call of `run`. Its traits stay, so grants, evidence and `maxVisits` are real, but it
 * has one attempt and no fallback. An approval keeps its reducer, and `run` takes the place of `auto`.
 */
export function standIn(step: Step, run: StepFunction): Step {
  const traits = { ...step.traits, retries: 0, fallback: undefined };
  if (traits.approval) return { ...step, traits, functions: { auto: run } };
  const plain = functionStep({ ...traits, timeout: undefined, child: undefined, fanOut: undefined }, run);
  // The gate's own code does not run, so it counts as reading all that it is shown.
  return { ...plain, resume: (_state, _slot, result) => ({ ...asEnded(result), read: true }) };
}

/** Whether a step does work of its own, rather than run other steps. */
export function isLeaf({ traits }: Step): boolean {
  return !traits.child && !traits.fanOut;
}

/** The workflow with each step as `replace` gives it, asked once for each. It has no schedule. */
export function withSteps(workflow: Workflow, replace: (step: Step, name: string) => Step): Workflow {
  const known = new WeakMap<Step, Map<string, Step>>();
  const substitute = (step: Step, name: string): Step => {
    let byName = known.get(step);
    if (!byName) known.set(step, (byName = new Map()));
    let replacement = byName.get(name);
    if (!replacement) byName.set(name, (replacement = replace(step, name)));
    return replacement;
  };
  return { ...workflow, schedule: undefined, substitute };
}

/**
 * The workflow as paths see it: `run` stands in for every step. A path lets days pass while a step runs,
 * to reach an `after`, and calls no model, so the limits on time and money are lifted.
 */
export function withStandIns(workflow: Workflow, run: (step: Step) => StepFunction): Workflow {
  const limits = { ...workflow.limits, time: null, usd: null };
  return withSteps({ ...workflow, limits }, (step) => (isLeaf(step) ? standIn(step, run(step)) : step));
}
