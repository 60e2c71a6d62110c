import type { RunError } from '../core/run.ts';
import type { Draft } from './draft.ts';
import { abandonResult } from './effects.ts';
import { handOverWork } from './evidence.ts';
import { scopeOf } from './lookup.ts';
import type { Frame, Invocation, Job } from './state.ts';
import { dropTask, holdTask, isEffectInFlight } from './tasks.ts';
import { innermost } from './view.ts';

// A stopped run waits for its effects. One that hangs must become uncertain, or nobody could end the run.
const EFFECT_GRACE = 10 * 60_000;

/** Ends a step that is no longer wanted, and all inside it. An effect in flight stays, abandoned. */
export function stopInvocation(draft: Draft, invocation: Invocation): void {
  stopInside(draft, invocation);
  if (draft.invocations.get(invocation.id).tasks.length > 0) {
    draft.invocations.update(invocation.id, { abandoned: true });
    return;
  }
  if (invocation.admitted) draft.logStep(invocation, { type: 'step.stopped' });
  draft.invocations.delete(invocation.id);
}

/** Ends a step's tasks, items and child, and leaves the step itself. */
export function stopInside(draft: Draft, invocation: Invocation): void {
  for (const id of invocation.tasks) {
    const task = draft.tasks.get(id);
    abandonResult(draft, task);
    if (!isEffectInFlight(draft, task)) dropTask(draft, task);
  }
  const frame = draft.frames.find(invocation.id);
  if (frame) {
    stopFrame(draft, frame);
    handOverWork(draft, frame);
    draft.frames.delete(frame.id);
  } else if (invocation.memory !== undefined) {
    for (const item of draft.invocations.all()) {
      if (item.parent?.id === invocation.id && !item.abandoned) stopInvocation(draft, item);
    }
  }
}

/** Ends all that a chart has going. Its position stays. */
export function stopFrame(draft: Draft, frame: Frame): void {
  stopSteps(draft, Object.values(frame.invoked));
  for (const id of frame.timers) dropTask(draft, draft.tasks.get(id));
  draft.frames.update(frame.id, { invoked: {} });
}

export function stopSteps(draft: Draft, ids: readonly number[]): void {
  for (const id of ids) {
    const invocation = draft.invocations.find(id);
    if (invocation && !invocation.abandoned) stopInvocation(draft, invocation);
  }
}

/** Stops the run for good: at its end, or with an error that `retry` cannot get past. */
export function endRun(draft: Draft, error: RunError | null): void {
  const root = draft.frames.find(0);
  if (root) stopFrame(draft, root);
  stop(draft, { error: error ?? draft.run.cancelled ?? null });
}

/** Stops the run with everything in place, so that `retry` can go on with `first`. */
export function suspendRun(draft: Draft, error: RunError, first: readonly Job[] = []): void {
  for (const task of draft.tasks.all()) holdTask(draft, task);
  stop(draft, { error, pending: [...first, ...draft.jobs] });
}

function stop(draft: Draft, stopped: Draft['run']['stopped']): void {
  draft.run.stopped = stopped;
  draft.run.accepts = [];
  draft.jobs.length = 0;
  for (const { id, tasks, deadline } of draft.invocations.all()) {
    const running = tasks.some((task) => draft.tasks.get(task).status === 'active');
    if (running) draft.invocations.update(id, { deadline: deadline ?? draft.now + EFFECT_GRACE });
    else if (deadline !== undefined) draft.invocations.update(id, { deadline: undefined });
  }
}

/** Where a chart stands, for an error that belongs to no step. */
export function stateOf(frame: Pick<Frame, 'route' | 'position'> | undefined): string {
  return frame
    ? innermost(frame.position.active)
        .map((path) => scopeOf(frame.route) + path)
        .join(', ')
    : '';
}
