import { formatDuration } from '../core/duration.ts';
import { failed, succeeded } from '../core/step.ts';
import { pollBatch } from './batch.ts';
import { overBudget } from './budget.ts';
import { expectLateResult, markUncertain, recordEffectResult, restartEffect } from './effects.ts';
import { deliver } from './frames.ts';
import { drain } from './jobs.ts';
import { isInLine } from './launch.ts';
import { workflowAt } from './lookup.ts';
import { afterTimers } from './machine.ts';
import type { Frame, Invocation, RunState, Task } from './state.ts';
import { fail, resume } from './steps.ts';
import { stateOf, suspendRun } from './stop.ts';
import { isEffectInFlight, removeTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { isTimed, isWork } from './view.ts';

type Timer =
  | { readonly at: number; readonly type: 'task' | 'deadline'; readonly id: number }
  | { readonly at: number; readonly type: 'budget' };

/** When the run next needs a `tick`, if ever. */
export function wakeAt(run: RunState): number | null {
  if (run.ended || run.stranded !== undefined) return null;
  const tasks = Object.values(run.tasks);
  if (!run.stopped && hasStalledTask(tasks)) return run.updatedAt;
  const earliest = timersOf(run, tasks).reduce((least, { at }) => Math.min(least, at), Infinity);
  return earliest === Infinity ? null : earliest;
}

/** An outdated worker can leave a held result, or a held call that no call in flight will release. */
function hasStalledTask(tasks: readonly Task[]): boolean {
  if (tasks.some((task) => task.result)) return true;
  const isCall = ({ command }: Task): boolean => command.type === 'model';
  return tasks.some(isCall) && !tasks.some((task) => isCall(task) && task.status === 'active');
}

function timersOf(run: RunState, tasks: readonly Task[] = Object.values(run.tasks)): Timer[] {
  const found: Timer[] = [];
  let working = false;
  for (const task of tasks) {
    working ||= isTimed(task);
    const at = dueAt(task);
    if (at !== undefined) found.push({ at, type: 'task', id: task.id });
  }
  for (const invocation of Object.values(run.invocations)) {
    const { id, deadline } = invocation;
    if (deadline !== undefined && !isInLine(invocation, run.tasks))
      found.push({ at: deadline, type: 'deadline', id });
  }
  if (working && !run.stopped && run.limits.time !== null) {
    found.push({ at: run.updatedAt + run.limits.time - run.time, type: 'budget' });
  }
  return found;
}

function dueAt({ command, status, batch }: Task): number | undefined {
  if (status !== 'active') return undefined;
  if (command.type === 'ask') return command.expiresAt;
  return command.type === 'timer' || command.type === 'delay' ? command.at : batch?.pollAt;
}

/**
 * Applies, earliest first, what was due in `run`. A timer that this sets waits for the next change, so a
 * cycle of `after: 0` cannot block the process.
 */
export function fireTimers(tx: Transaction, run: RunState): void {
  const { timers, now } = tx;
  if (timers?.length === 0) return;
  const due = timersOf(run).filter((timer) =>
    timers ? 'id' in timer && timers.includes(timer.id) : timer.at <= now,
  );
  for (const timer of due.sort((a, b) => a.at - b.at)) {
    if (timer.type === 'budget') outOfTime(tx);
    else if (timer.type === 'task') {
      const task = tx.tasks.find(timer.id);
      if (task?.status === 'active') fire(tx, task);
    } else {
      const invocation = tx.invocations.find(timer.id);
      if (invocation?.deadline === timer.at) timeOut(tx, invocation);
    }
    drain(tx);
  }
}

function outOfTime(tx: Transaction): void {
  if (tx.run.stopped || !tx.tasks.all().some(isTimed)) return;
  const failure = overBudget('time', `Steps have run for ${formatDuration(tx.run.limits.time ?? 0)}.`);
  suspendRun(tx, { ...failure, state: stateOf(tx.frames.find(0)) });
}

function fire(tx: Transaction, task: Task): void {
  const { command, owner, slot } = task;
  if (task.batch) return pollBatch(tx, task);
  removeTask(tx, task);
  if (command.type === 'ask') {
    return resume(tx, owner, slot, failed('approval_expired', 'Nobody decided before the approval expired.'));
  }
  if (command.type !== 'delay') return resume(tx, owner, slot, succeeded(undefined));
  if (command.name?.startsWith('xstate.after.')) {
    tx.frames.update(owner, { fired: [...tx.frames.get(owner).fired, command.name] });
  }
  deliver(tx, command.to, command.event, command.taint, 'timer');
}

function timeOut(tx: Transaction, invocation: Invocation): void {
  const failure = {
    code: 'step_timeout',
    message: `"${invocation.step}" did not finish within its timeout.`,
  } as const;
  const effect = invocation.tasks.map((id) => tx.tasks.get(id)).find((task) => task.effect && isWork(task));
  if (!effect) return fail(tx, invocation.id, failure);
  if (effect.effect === 'once') {
    // An effect that is still queued cannot have been applied.
    return isEffectInFlight(tx, effect) ? markUncertain(tx, effect, 'timeout') : restartEffect(tx, effect);
  }

  expectLateResult(tx, effect);
  recordEffectResult(tx, effect, { type: 'failure', failure });
}

/**
 * Makes the charts' timers count from now, at a fork or at a run's turn. An `after` is computed anew, since it may
 * count to a fixed time. Any other delay is as long as it was.
 */
export function restartTimers(tx: Transaction): void {
  for (const frame of tx.frames.all()) {
    const afters = frame.timers.length > 0 ? aftersOf(tx, frame) : [];
    for (const id of frame.timers) {
      const { command, createdAt } = tx.tasks.get(id);
      if (command.type !== 'delay') continue;
      const delay = afters.find(({ name }) => name === command.name)?.delay ?? command.at - createdAt;
      tx.tasks.update(id, { createdAt: tx.appliedAt, command: { ...command, at: tx.appliedAt + delay } });
    }
  }
}

function aftersOf({ workflow }: Transaction, { route, position }: Frame): ReturnType<typeof afterTimers> {
  try {
    return afterTimers(workflowAt(workflow, route), position);
  } catch {
    // A delay reads the event that entered its state.
    return [];
  }
}
