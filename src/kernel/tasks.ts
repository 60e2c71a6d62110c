import { waitId } from '../core/run.ts';
import { awaitBatch, isInBatch } from './batch.ts';
import { dropCall } from './budget.ts';
import { awaitsClaims } from './claims.ts';
import { findStep } from './lookup.ts';
import type { Task } from './state.ts';
import type { Transaction } from './transaction.ts';
import { expiryOf } from './view.ts';

type NewTask = Pick<Task, 'owner' | 'slot' | 'command'> & Partial<Omit<Task, 'id'>>;

/** A model call starts out held, until the budget has room for it. */
export function addTask(tx: Transaction, fields: NewTask): Task {
  const status = fields.command.type === 'model' ? 'held' : 'active';
  const failures = fields.command.type === 'ask' &&
    tx.run.failures.length > 0 && { failures: tx.run.failures.length };
  const task = tx.tasks.set({
    id: tx.nextId(),
    status,
    createdAt: tx.now,
    crashes: 0,
    ...failures,
    ...(awaitsLaunch(tx, fields) && { queued: true }),
    ...fields,
  });
  const { id, owner, command } = task;
  if (command.type === 'delay') {
    tx.frames.update(owner, { timers: [...tx.frames.get(owner).timers, id] });
    return task;
  }
  const invocation = tx.invocations.update(owner, { tasks: [...tx.invocations.get(owner).tasks, id] });
  if (command.type === 'ask' && task.status === 'active') {
    tx.logStep(invocation, {
      type: 'approval.requested',
      id: waitId(tx.run.id, id),
      input: command.edited ?? invocation.input,
      expiresAt: expiryOf(command),
    });
  }
  return task;
}

/** Recording a launch has a cost, so it is asked for only where a charge or a timeout depends on it. */
function awaitsLaunch(tx: Transaction, { owner, command }: NewTask): boolean {
  if (!tx.queues) return false;
  if (command.type !== 'function') return command.type === 'model';
  return findStep(tx.workflow, tx.invocations.get(owner))?.traits.timeout !== undefined;
}

/** Removes a task that has ended. */
export function removeTask(tx: Transaction, { id, owner, command }: Task): void {
  tx.tasks.delete(id);
  if (command.type === 'delay') {
    tx.frames.update(owner, { timers: tx.frames.get(owner).timers.filter((each) => each !== id) });
  } else {
    tx.invocations.update(owner, {
      tasks: tx.invocations.get(owner).tasks.filter((each) => each !== id),
    });
  }
}

/** Removes a task whose result will never be used. */
export function dropTask(tx: Transaction, task: Task): void {
  if (task.command.type === 'model' && task.status === 'active') dropCall(tx, task);
  removeTask(tx, task);
}

/** Replaces a task with one of a new id, so that a result of the old attempt is not taken for it. */
export function renewTask(tx: Transaction, task: Task, changes: Partial<Task> = {}): Task {
  dropTask(tx, task);
  const { owner, slot, command, crashes, effect } = task;
  const first = command.type === 'model' && { first: task.first ?? task.id };
  return addTask(tx, { owner, slot, command, crashes, ...(effect && { effect }), ...first, ...changes });
}

/** An effect that a driver may have started, and whose result is not known yet. */
export function isEffectInFlight(tx: Transaction, task: Task): boolean {
  if (!task.effect || task.result) return false;
  if (task.status === 'uncertain' || task.repeats) return true;
  const before = tx.base.tasks[task.id];
  const offered = task.status === 'active' && before?.status === 'active' && !awaitsClaims(before);
  return offered && (tx.started?.includes(task.id) ?? true);
}

/** Holds a task while the run is paused. An effect in flight is left to finish, and so is a call in a batch. */
export function holdTask(tx: Transaction, task: Task): void {
  if (task.status !== 'active' || isEffectInFlight(tx, task)) return;
  if (isInBatch(task)) {
    // No worker can poll for a stranded run.
    if (tx.run.stranded !== undefined && task.batch?.sent) awaitBatch(tx, task);
  } else if (task.command.type === 'delay' || task.command.type === 'timer')
    tx.tasks.update(task.id, { status: 'held' });
  else renewTask(tx, task, { status: 'held' });
}

/** Undoes `holdTask`. Model calls are released by budget.ts, and held results are delivered instead. */
export function releaseTasks(tx: Transaction): void {
  for (const task of tx.tasks.all()) {
    if (task.status !== 'held' || task.result || task.command.type === 'model') continue;
    if (task.command.type === 'ask') renewTask(tx, task);
    else activateTask(tx, task);
  }
}

/** The code that held the task may not have had its step, and so could not tell whether it awaits a launch. */
export function activateTask(tx: Transaction, task: Task): void {
  tx.tasks.update(task.id, { status: 'active', ...(awaitsLaunch(tx, task) && { queued: true }) });
}
