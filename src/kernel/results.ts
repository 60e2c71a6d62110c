import { KeelsonError } from '../core/errors.ts';
import { asEnded } from '../core/function-step.ts';
import { failed, type Result } from '../core/step.ts';
import type { Draft } from './draft.ts';
import { doubt, landEffect, logLate } from './effects.ts';
import { drain } from './jobs.ts';
import { charge, forfeit } from './ledger.ts';
import { findStep } from './lookup.ts';
import type { Task } from './state.ts';
import { resume } from './steps.ts';
import { removeTask, renewTask } from './tasks.ts';
import { isWork } from './view.ts';

const MAX_CRASHES = 3;

/** Takes a task's result, once. */
export function takeResult(draft: Draft, id: number, result: Result): void {
  const task = draft.tasks.find(id);
  const overdue = draft.run.overdue?.[id];
  if (overdue) {
    const { [id]: _answered, ...others } = draft.run.overdue ?? {};
    draft.run.overdue = others;
    return logLate(draft, overdue, asEnded(result));
  }
  if (task?.status === 'uncertain') {
    // An error proves nothing here: it may be only the abort that the timeout sent.
    if (result.type === 'value') return landEffect(draft, task, result);
    return logLate(draft, draft.invocations.get(task.owner), asEnded(result));
  }
  if (!task || !isWork(task)) {
    // This same change ended it, as a timeout that was due does. A refusal would undo that too.
    if (draft.tasks.touched.has(id) && draft.run.stranded === undefined) return;
    throw new KeelsonError('stale_result', `Task ${id} of run ${draft.run.id} is over.`);
  }
  if (result.type !== 'value' && result.type !== 'failure') charge(draft, task, result);
  land(draft, task, result);
}

function land(draft: Draft, task: Task, result: Result): void {
  if (task.effect) landEffect(draft, task, asEnded(result));
  else if (draft.paused) draft.tasks.update(task.id, { status: 'held', result });
  else {
    removeTask(draft, task);
    resume(draft, task.owner, task.slot, result);
  }
}

/** Hands on the results that came while the run could not go on. */
export function deliverKeptResults(draft: Draft): void {
  for (const { id, result } of draft.tasks.all()) {
    const task = draft.tasks.find(id);
    if (!task || !result || draft.paused) continue;
    land(draft, task, result);
    drain(draft);
  }
}

/** Decides what follows for tasks that were lost with their worker. */
export function interrupt(draft: Draft, ids: readonly number[], crashed: boolean): void {
  const blamed: number[] = [];
  for (const id of ids) {
    const task = draft.tasks.find(id);
    if (!task || !isWork(task)) continue;
    const invocation = draft.invocations.get(task.owner);
    draft.logStep(invocation, { type: 'step.interrupted', crashed });
    const crashes = task.crashes + (crashed ? 1 : 0);
    if (task.effect === 'once') doubt(draft, task, 'crash');
    else if (crashes >= MAX_CRASHES) blamed.push(id);
    else {
      // An effect that has started is seen through, even in a stopped run. A stranded one has no code for it.
      const held = draft.run.stranded !== undefined && ({ status: 'held' } as const);
      renewTask(draft, task, { crashes, ...(task.effect && { repeats: true }), ...held });
    }
  }
  restartDeadlines(draft);
  for (const id of blamed) {
    const task = draft.tasks.find(id);
    if (task && isWork(task)) blame(draft, task);
    drain(draft);
  }
}

function blame(draft: Draft, task: Task): void {
  const message = `The process died ${MAX_CRASHES} times during this step, the last time with nothing else running.`;
  if (task.command.type !== 'model')
    return land(draft, task, failed('step_failed', message, { crashes: MAX_CRASHES }));
  forfeit(draft, task);
  land(draft, task, { type: 'rejected', message });
}

/** Time without a worker does not count against the timeout of a step that needs one. */
export function restartDeadlines(draft: Draft, all = false): void {
  for (const invocation of draft.invocations.all()) {
    const tasks = invocation.tasks.map((id) => draft.tasks.get(id));
    const waits = tasks.some(
      ({ command, status }) => status === 'uncertain' || (!all && command.type === 'ask'),
    );
    if (waits || !invocation.admitted || (!all && invocation.deadline === undefined)) continue;
    const timeout = findStep(draft.workflow, invocation)?.traits.timeout;
    if (timeout !== undefined) draft.invocations.update(invocation.id, { deadline: draft.now + timeout });
    else if (all && invocation.deadline !== undefined)
      draft.invocations.update(invocation.id, { deadline: undefined });
  }
}
