import { KeelsonError } from '../src/core/errors.ts';
import type { Workflow } from '../src/core/workflow.ts';
import type { RouteEngine } from './tenant.ts';

/** The workflow of a stored run, which this server may not have loaded. */
export function loadedWorkflow(engine: RouteEngine, name: string): Workflow | undefined {
  return engine.workflows.find((workflow) => workflow.name === name);
}

export function workflowNamed(engine: RouteEngine, name: string): Workflow {
  const found = loadedWorkflow(engine, name);
  if (found) return found;
  const known = engine.workflows.map((workflow) => workflow.name).join(', ') || 'none';
  throw new KeelsonError('workflow_not_found', `There is no workflow "${name}". This server has: ${known}.`);
}
