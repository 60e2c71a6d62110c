import { z } from 'zod';
import { functionStep } from '../../core/function-step.ts';
import { memoize } from '../../core/memoize.ts';
import { failed, type Step } from '../../core/step.ts';
import type { Workflow } from '../../core/workflow.ts';
import { isContainer } from '../invocations.ts';

const workflows = new WeakMap<Workflow, Workflow>();
const steps = new WeakMap<Step, Step>();

/**
 * The workflow as a replay runs it. Each step is one task, whose result is given from the log, with all its attempts in
 * it. The input and the events are taken as they are, because the log holds them parsed.
 */
export function withRecordedSteps(workflow: Workflow): Workflow {
  const { events } = workflow;
  return memoize(workflows, workflow, () => ({
    ...workflow,
    input: undefined,
    events: events && Object.fromEntries(Object.keys(events).map((type) => [type, z.unknown()])),
    substitute(given, name) {
      const step = workflow.substitute?.(given, name) ?? given;
      return memoize(steps, step, () => recordedStep(step));
    },
  }));
}

function recordedStep(step: Step): Step {
  if (isContainer(step)) return step;
  const traits = { ...step.traits, retries: 0 };
  if (traits.approval) return { ...step, traits };
  return functionStep({ ...traits, timeout: undefined }, () =>
    failed('step_failed', 'Only the log gives results.'),
  );
}
