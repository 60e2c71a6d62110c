import { own } from '../src/core/data.ts';
import { withDates } from '../src/core/dates.ts';
import type { StartOptions } from '../src/core/engine.ts';
import type { OutsideEvent, Run } from '../src/core/run.ts';
import type { Workflow } from '../src/core/workflow.ts';
import type { Call } from './service.ts';
import { loadedWorkflow, workflowNamed } from './workflows.ts';

/* From a caller's JSON, over HTTP or MCP, to the engine's calls. */

export function startRun(
  { service, caller }: Call,
  name: string,
  input: unknown,
  options: StartOptions,
): Promise<Run> {
  const engine = service.engineFor(caller);
  const workflow = workflowNamed(engine, name);
  return engine.start(name, withDates(workflow.input, input), { ...options, by: caller.name });
}

export async function sendEvent(
  { service, caller }: Call,
  id: string,
  event: OutsideEvent,
  key: string | undefined,
): Promise<Run> {
  const engine = service.engineFor(caller);
  const hasPayload = Object.keys(event).length > 1;
  const workflow = hasPayload ? loadedWorkflow(engine, (await engine.get(id)).workflow) : undefined;
  return engine.send(id, withEventDates(workflow, event), { key, by: caller.name });
}

export function withEventDates(
  workflow: Workflow | undefined,
  { type, ...payload }: OutsideEvent,
): OutsideEvent {
  return { type, ...Object(withDates(own(workflow?.events ?? {}, type), payload)) };
}
