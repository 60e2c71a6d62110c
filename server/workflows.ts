import type { Engine } from '../src/core/engine.ts';
import { KeelsonError } from '../src/core/errors.ts';
import type { Place } from '../src/core/run.ts';
import type { Step } from '../src/core/step.ts';
import type { Invoke, Workflow } from '../src/core/workflow.ts';

/** The workflow of a stored run, which this server may not have loaded. */
export function loadedWorkflow(engine: Engine, name: string): Workflow | undefined {
  return engine.workflows.find((workflow) => workflow.name === name);
}

export function workflowNamed(engine: Engine, name: string): Workflow {
  const found = loadedWorkflow(engine, name);
  if (found) return found;
  const known = engine.workflows.map((workflow) => workflow.name).join(', ') || 'none';
  throw new KeelsonError('workflow_not_found', `There is no workflow "${name}". This server has: ${known}.`);
}

/** Every invoke of a workflow and its children. `scope` goes before its key and state, as in a run. */
export function invokesIn(workflow: Workflow, scope = ''): (Invoke & { readonly scope: string })[] {
  return [...workflow.invokes.values()].flatMap((invoke) => {
    const { child } = innermost(invoke.step).traits;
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
  return invoke && innermost(invoke.step);
}

/** What a fan-out runs for each item. Any other step is itself. */
export function innermost(step: Step): Step {
  return step.traits.fanOut ? innermost(step.traits.fanOut.each) : step;
}
