import { isKeelsonError, messageOf } from '../core/errors.ts';
import type { ModelCall, ModelRequest, ModelResult } from '../core/model.ts';
import { type Providers, type Route, routeOf } from '../core/providers.ts';
import { placeOf } from '../kernel/view.ts';
import type { ResolvedTask, TaskIO } from './execute.ts';

/** Makes a task's call through the client that serves its model. Never rejects. */
export async function callModel(
  work: ResolvedTask,
  request: ModelRequest,
  providers: Providers,
  io: TaskIO,
): Promise<ModelResult> {
  const { invocation, task } = work;
  const where = { ...placeOf(invocation), step: invocation.step, invocation: invocation.id, task: task.id };
  const onText = (text: string): void => io.onText?.({ type: 'text', ...where, text });
  const route = routeOf(providers, request.model);
  try {
    const options = { signal: io.signal, onText, call: identityOf(work) };
    return prefixed(route, await route.client.call(unprefixed(route, request), options));
  } catch (thrown) {
    // A `Model` should not throw. A `KeelsonError` means bad configuration, which no retry would fix.
    return { type: isKeelsonError(thrown) ? 'rejected' : 'unavailable', message: messageOf(thrown) };
  }
}

export function identityOf({ workflow, runId, invocation, task }: ResolvedTask): ModelCall {
  return { id: `${runId}-${task.first ?? task.id}`, runId, workflow: workflow.name, state: invocation.state };
}

export function unprefixed({ prefix, name }: Route, request: ModelRequest): ModelRequest {
  return prefix ? { ...request, model: name } : request;
}

/** The model that answered is named as steps name it, or it could be given another provider's price. */
export function prefixed({ prefix }: Route, result: ModelResult): ModelResult {
  return prefix && result.type === 'answer' ? { ...result, model: prefix + result.model } : result;
}
