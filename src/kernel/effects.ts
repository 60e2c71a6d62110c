import { equal } from '../core/data.ts';
import type { Settlement } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { asEnded } from '../core/function-step.ts';
import type { StepEntry } from '../core/log.ts';
import { waitId } from '../core/run.ts';
import { parse } from '../core/schema.ts';
import { type Ended, succeeded } from '../core/step.ts';
import type { Draft } from './draft.ts';
import { recordFailure } from './failures.ts';
import { findStep } from './lookup.ts';
import type { Invocation, StepName, Task } from './state.ts';
import { resume } from './steps.ts';
import { removeTask, renewTask } from './tasks.ts';

type Doubt = Extract<StepEntry, { type: 'effect.uncertain' }>['reason'];

/** An effect that cannot safely run again now waits for its late result, or for a person. */
export function doubt(draft: Draft, task: Task, reason: Doubt): void {
  draft.tasks.update(task.id, { status: 'uncertain' });
  const invocation = draft.invocations.update(task.owner, { deadline: undefined });
  draft.logStep(invocation, { type: 'effect.uncertain', id: waitId(draft.run.id, task.id), reason });
}

/** Records an effect's result, whether or not the chart still wants it. */
export function landEffect(draft: Draft, task: Task, ended: Ended): void {
  const invocation = draft.invocations.get(task.owner);
  if (invocation.abandoned) {
    const ms = draft.now - invocation.startedAt;
    if (ended.type === 'value') draft.logStep(invocation, { type: 'step.finished', output: ended.value, ms });
    else draft.logStep(invocation, { type: 'step.failed', error: ended.failure, ms });
    recordAbandoned(draft, invocation, ended);
    return forget(draft, task);
  }
  if (!draft.paused) {
    removeTask(draft, task);
    return resume(draft, invocation.id, task.slot, ended);
  }
  draft.tasks.update(task.id, { status: 'held', result: ended });
  draft.invocations.update(invocation.id, { deadline: undefined });
  logLate(draft, invocation, ended);
  if (draft.run.stopped) recordAbandoned(draft, invocation, ended);
}

/** An attempt that is given up may still land, and the log should then say so. */
export function expectLate(draft: Draft, task: Task): void {
  const { state, item, step, id } = draft.invocations.get(task.owner);
  draft.run.overdue = { ...draft.run.overdue, [task.id]: { id, state, item, step } };
}

export function logLate(draft: Draft, invocation: StepName, ended: Ended): void {
  const result = ended.type === 'value' ? { output: ended.value } : { error: ended.failure };
  draft.logStep(invocation, { type: 'effect.late', ...result });
}

/** Lists an effect's kept result that the chart will now never take, unless the run's stop has listed it. */
export function abandonResult(draft: Draft, { id, owner, effect, result }: Task): void {
  if (!effect || !result) return;
  const invocation = draft.invocations.get(owner);
  const listed = draft.run.failures.some(
    ({ code, step, after, attempt }) =>
      code === 'effect_abandoned' &&
      step === invocation.step &&
      after >= id &&
      equal(attempt?.input, invocation.input),
  );
  if (!listed) recordAbandoned(draft, { ...invocation, abandoned: true }, asEnded(result));
}

function recordAbandoned(draft: Draft, invocation: Invocation, ended: Ended): void {
  const what = ended.type === 'value' ? 'was applied' : `failed (${ended.failure.message})`;
  const failure = {
    code: 'effect_abandoned',
    message: `"${invocation.step}" ${what} after ${invocation.abandoned ? 'its state was left' : 'the run was stopped'}.`,
    details: ended.type === 'value' ? { output: ended.value } : { error: ended.failure },
  } as const;
  // After a retry the chart takes a kept result. But a second success of an abandoned effect is a second effect.
  recordFailure(draft, invocation, failure, { gate: false, clearable: !invocation.abandoned });
}

function forget(draft: Draft, task: Task): void {
  removeTask(draft, task);
  draft.invocations.delete(task.owner);
}

/** A person says whether an uncertain effect was applied. */
export function settle(draft: Draft, { applied, output, id, by }: Settlement): void {
  if (typeof applied !== 'boolean')
    throw new KeelsonError('invalid_request', 'applied must be true or false.');
  const task = uncertainTask(draft, id);
  const invocation = draft.invocations.get(task.owner);
  // The step of an abandoned effect may be gone.
  const traits = findStep(draft.workflow, invocation)?.traits;
  const parsed = applied ? parse(traits?.output, output) : undefined;
  if (parsed && !parsed.ok) {
    const message = `Give the output that "${invocation.step}" would have returned: ${parsed.message}`;
    throw new KeelsonError('invalid_input', message, { details: { issues: parsed.issues } });
  }
  draft.logStep(invocation, { type: 'effect.settled', id: waitId(draft.run.id, task.id), applied, by });
  if (parsed) return landEffect(draft, task, succeeded(parsed.value));
  // The person may be wrong.
  expectLate(draft, task);
  startOver(draft, task);
}

/** Replaces an attempt that was not applied with a new one, if the chart still wants the effect. */
export function startOver(draft: Draft, task: Task): void {
  const invocation = draft.invocations.get(task.owner);
  if (invocation.abandoned) {
    draft.logStep(invocation, { type: 'step.stopped' });
    return forget(draft, task);
  }
  const traits = findStep(draft.workflow, invocation)?.traits;
  const effect = traits?.effect?.idempotent ? 'idempotent' : 'once';
  renewTask(draft, task, { status: draft.paused ? 'held' : 'active', crashes: 0, effect });
  const deadline = traits?.timeout === undefined || draft.paused ? undefined : draft.now + traits.timeout;
  draft.invocations.update(invocation.id, { deadline });
}

function uncertainTask(draft: Draft, id: string | undefined): Task {
  const runId = draft.run.id;
  const uncertain = draft.tasks.all().filter((task) => task.status === 'uncertain');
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
