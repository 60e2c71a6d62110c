import type { Settlement } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import type { StepEntry } from '../core/log.ts';
import { waitId } from '../core/run.ts';
import { parse } from '../core/schema.ts';
import { type Ended, succeeded } from '../core/step.ts';
import { recordAbandoned } from './abandoned.ts';
import { findOwnStep, findStep } from './lookup.ts';
import { freeOnceKey, useOnceKey } from './once.ts';
import type { StepName, Task } from './state.ts';
import { resume } from './steps.ts';
import { removeTask, renewTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';

type UncertainReason = Extract<StepEntry, { type: 'effect.uncertain' }>['reason'];

/** An effect that cannot safely run again now waits for its late result, or for a person. */
export function markUncertain(tx: Transaction, task: Task, reason: UncertainReason, error?: Failure): void {
  tx.tasks.update(task.id, { status: 'uncertain' });
  const invocation = tx.invocations.update(task.owner, { deadline: undefined });
  tx.logStep(invocation, {
    type: 'effect.uncertain',
    id: waitId(tx.run.id, task.id),
    reason,
    ...(error && { error }),
  });
}

/** Records an effect's result, whether or not the chart still wants it. */
export function recordEffectResult(tx: Transaction, task: Task, ended: Ended): void {
  if (ended.type === 'failure' && ended.advice?.uncertain)
    return markUncertain(tx, task, 'thrown', ended.failure);
  // Only a throw says that it was not applied: a timeout or an invalid output does not.
  if (ended.type === 'value' || ended.failure.code !== 'step_failed') useOnceKey(tx, task);
  const invocation = tx.invocations.get(task.owner);
  if (invocation.abandoned) {
    const ms = tx.now - invocation.startedAt;
    if (ended.type === 'value') tx.logStep(invocation, { type: 'step.finished', output: ended.value, ms });
    else tx.logStep(invocation, { type: 'step.failed', error: ended.failure, ms });
    recordAbandoned(tx, invocation, ended);
    return removeAbandoned(tx, task);
  }
  if (!tx.paused) {
    removeTask(tx, task);
    return resume(tx, invocation.id, task.slot, ended);
  }
  tx.tasks.update(task.id, { status: 'held', result: ended });
  tx.invocations.update(invocation.id, { deadline: undefined });
  logLateResult(tx, invocation, ended);
  if (tx.run.stopped) recordAbandoned(tx, invocation, ended);
}

/** An attempt that was given up may still complete, and the log should then say so. */
export function expectLateResult(tx: Transaction, task: Task): void {
  const { state, item, step, id } = tx.invocations.get(task.owner);
  tx.run.overdue = { ...tx.run.overdue, [task.id]: { id, state, item, step } };
}

export function logLateResult(tx: Transaction, invocation: StepName, ended: Ended): void {
  const result = ended.type === 'value' ? { output: ended.value } : { error: ended.failure };
  tx.logStep(invocation, { type: 'effect.late', ...result });
}

function removeAbandoned(tx: Transaction, task: Task): void {
  removeTask(tx, task);
  tx.invocations.delete(task.owner);
}

/** A person says whether an uncertain effect was applied. */
export function settle(tx: Transaction, { applied, output, id, by }: Settlement): void {
  if (typeof applied !== 'boolean')
    throw new KeelsonError('invalid_request', 'applied must be true or false.');
  const task = uncertainTask(tx, id);
  const invocation = tx.invocations.get(task.owner);
  // The step of an abandoned effect may be gone.
  const traits = findOwnStep(tx.workflow, invocation)?.traits;
  const parsed = applied ? parse(traits?.output, output) : undefined;
  if (parsed && !parsed.ok) {
    const message = `Give the output that "${invocation.step}" would have returned: ${parsed.message}`;
    throw new KeelsonError('invalid_input', message, { details: { issues: parsed.issues } });
  }
  tx.logStep(invocation, { type: 'effect.settled', id: waitId(tx.run.id, task.id), applied, by });
  if (parsed) return recordEffectResult(tx, task, succeeded(parsed.value));
  // The person may be wrong, and the attempt still running.
  expectLateResult(tx, task);
  freeOnceKey(tx, task);
  restartEffect(tx, task);
}

/** Replaces an attempt that was not applied with a new one, if the chart still wants the effect. */
export function restartEffect(tx: Transaction, task: Task): void {
  const invocation = tx.invocations.get(task.owner);
  if (invocation.abandoned) {
    tx.logStep(invocation, { type: 'step.stopped' });
    return removeAbandoned(tx, task);
  }
  const traits = findStep(tx.workflow, invocation)?.traits;
  const effect = traits?.effect?.idempotent ? 'idempotent' : 'once';
  const { claims } = task;
  renewTask(tx, task, {
    status: tx.paused ? 'held' : 'active',
    crashes: 0,
    effect,
    ...(claims && { claims }),
  });
  const deadline = traits?.timeout === undefined || tx.paused ? undefined : tx.now + traits.timeout;
  tx.invocations.update(invocation.id, { deadline });
}

function uncertainTask(tx: Transaction, id: string | undefined): Task {
  const runId = tx.run.id;
  const uncertain = tx.tasks.all().filter((task) => task.status === 'uncertain');
  const ids = uncertain.map((task) => waitId(runId, task.id));
  if (id === undefined && uncertain.length > 1) {
    throw new KeelsonError(
      'invalid_request',
      `Several effects are uncertain. Give the id of one: ${ids.join(', ')}.`,
    );
  }
  const task = uncertain[id === undefined ? 0 : ids.indexOf(id)];
  if (task) return task;
  const others = ids.length > 0 ? ` "${id}". It has: ${ids.join(', ')}` : '';
  throw new KeelsonError('nothing_to_settle', `Run ${runId} has no uncertain effect${others}.`);
}
