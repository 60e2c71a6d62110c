import { createActor, fromPromise, toPromise, type UnknownActorLogic } from 'xstate';
import { KeelsonError } from '../core/errors.ts';
import { functionStep, validOutput } from '../core/function-step.ts';
import { attachedStep, failed, type Step } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';

export type AsWorkflow = (logic: unknown) => Workflow | undefined;

/** The step that an actor stands for. `where` names it in an error. */
export function readActor(logic: unknown, where: string, asWorkflow: AsWorkflow): Step {
  if (typeof logic !== 'object' || logic === null) {
    throw new KeelsonError(
      'invalid_workflow',
      `${where} is not defined. Add it to the actors of chart() or setup().`,
    );
  }
  const step = attachedStep(logic);
  if (step) return step;
  const child = asWorkflow(logic);
  if (child) return childStep(child);
  if (isPromiseLogic(logic)) return promiseStep(logic);
  throw new KeelsonError(
    'not_durable',
    `${where} is a callback, observable or transition actor, whose state cannot be stored. ` +
      'Use a step such as code() for work, `after` for time, and outside events for what arrives later.',
  );
}

function childStep(child: Workflow): Step {
  const { input, output, description: why } = child;
  const errors = ['child_failed', 'child_incomplete'] as const;
  return functionStep({ kind: 'workflow', input, output, why, retries: 0, errors, child }, () =>
    failed('step_failed', 'The kernel runs a child itself.'),
  );
}

/** XState does not label its kinds of logic, but every promise actor has the same `start`. */
function isPromiseLogic(logic: object): logic is UnknownActorLogic {
  const { start } = fromPromise(() => Promise.resolve());
  const own = 'start' in logic ? String(logic.start) : '';
  // The second test finds it in another build of XState, or behind a bundler's renaming.
  return own === String(start) || /AbortController[^]*Promise\.resolve/.test(own);
}

function promiseStep(logic: UnknownActorLogic): Step {
  return functionStep({ kind: 'code', retries: 0, errors: [] }, async (input, _args, { signal }) => {
    const actor = createActor(logic, { input });
    // Stopping the actor aborts the signal that its function was given.
    signal.addEventListener('abort', () => actor.stop(), { once: true });
    const output = toPromise(actor);
    actor.start();
    return validOutput(undefined, await output);
  });
}
