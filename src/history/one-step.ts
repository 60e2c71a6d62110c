import { setup } from 'xstate';
import type { Data } from '../core/data.ts';
import { type Step, toActor } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';
import { workflow as define } from '../workflow/define.ts';

/* Running one step by itself. */

/**
 * A workflow of one of `workflow`'s steps alone, under that workflow's name and budget. The run's input is the step's.
 * With `parsed`, it has been through the step's schema already, as in a log, and a transform must not apply twice.
 */
export function stepWorkflow(workflow: Workflow, step: Step, { parsed = false } = {}): Workflow {
  const actor = toActor(parsed ? { ...step, traits: { ...step.traits, input: undefined } } : step);
  const machine = setup({ actors: { step: actor } }).createMachine({
    initial: 'running',
    context: ({ input }: { input: unknown }) => ({ input }),
    states: {
      running: {
        invoke: {
          src: 'step',
          input: ({ context }: { context: { input?: Data } }) => context.input,
          onDone: 'done',
        },
      },
      done: { type: 'final' },
    },
  });
  return { ...define({ name: workflow.name, machine }), limits: workflow.limits };
}
