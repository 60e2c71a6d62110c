import { isoTime } from '../core/clock.ts';
import { waitId } from '../core/run.ts';
import { forfeit } from './ledger.ts';
import type { Draft } from './draft.ts';
import type { Task } from './state.ts';

type NewTask = Pick<Task, 'owner' | 'slot' | 'command'> & Partial<Omit<Task, 'id'>>;

/** A model call starts out held, until the ledger has room for it. */
export function addTask(draft: Draft, fields: NewTask): Task {
  const status = fields.command.type === 'model' ? 'held' : 'active';
  const task = draft.tasks.set({ id: draft.nextId(), status, createdAt: draft.now, crashes: 0, ...fields });
  const { id, owner, command } = task;
  if (command.type === 'delay') {
    draft.frames.update(owner, { timers: [...draft.frames.get(owner).timers, id] });
    return task;
  }
  const invocation = draft.invocations.update(owner, { tasks: [...draft.invocations.get(owner).tasks, id] });
  if (command.type === 'ask' && task.status === 'active') {
    const expiresAt = command.expiresAt === undefined ? null : isoTime(command.expiresAt);
    draft.logStep(invocation, {
      type: 'approval.requested',
      id: waitId(draft.run.id, id),
      input: invocation.input,
      expiresAt,
    });
  }
  return task;
}

/** Takes a task that has ended out of the run. */
export function removeTask(draft: Draft, { id, owner, command }: Task): void {
  draft.tasks.delete(id);
  if (command.type === 'delay') {
    draft.frames.update(owner, { timers: draft.frames.get(owner).timers.filter((each) => each !== id) });
  } else {
    draft.invocations.update(owner, {
      tasks: draft.invocations.get(owner).tasks.filter((each) => each !== id),
    });
  }
}

/** Takes out a task whose result will never be used. */
export function dropTask(draft: Draft, task: Task): void {
  if (task.command.type === 'model' && task.status === 'active') forfeit(draft, task);
  removeTask(draft, task);
}

/** Replaces a task with one of a new number, so that a result of the old attempt is not taken for it. */
export function renewTask(draft: Draft, task: Task, changes: Partial<Task> = {}): Task {
  dropTask(draft, task);
  const { owner, slot, command, crashes, effect } = task;
  return addTask(draft, { owner, slot, command, crashes, ...(effect && { effect }), ...changes });
}

/** An effect that a driver may have started, and whose result is not known yet. */
export function isEffectInFlight(draft: Draft, task: Task): boolean {
  if (!task.effect || task.result) return false;
  if (task.status === 'uncertain' || task.repeats) return true;
  const offered = task.status === 'active' && draft.base.tasks[task.id]?.status === 'active';
  return offered && (draft.started?.includes(task.id) ?? true);
}

/** Holds a task while the run cannot go on. An effect in flight is left to finish. */
export function holdTask(draft: Draft, task: Task): void {
  if (task.status !== 'active' || isEffectInFlight(draft, task)) return;
  if (task.command.type === 'delay' || task.command.type === 'timer')
    draft.tasks.update(task.id, { status: 'held' });
  else renewTask(draft, task, { status: 'held' });
}

/** Undoes `holdTask`. Model calls are the ledger's to release, and kept results are delivered instead. */
export function releaseTasks(draft: Draft): void {
  for (const task of draft.tasks.all()) {
    if (task.status !== 'held' || task.result || task.command.type === 'model') continue;
    if (task.command.type === 'ask') renewTask(draft, task);
    else draft.tasks.update(task.id, { status: 'active' });
  }
}
