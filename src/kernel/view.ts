import { isoTime } from '../core/clock.ts';
import { listedRun } from '../core/omit.ts';
import {
  type Run,
  type RunError,
  type RunFailure,
  type RunSummary,
  type Status,
  type Wait,
  waitId,
} from '../core/run.ts';
import { awaitsClaims } from './claims.ts';
import type { Invocation, RunState, StoredFailure, Task } from './state.ts';

/** A function or a model call that a driver should be executing. */
export function isWork(task: Task): boolean {
  const { status, command, batch } = task;
  if (status !== 'active' || awaitsClaims(task)) return false;
  return command.type === 'function' || (command.type === 'model' && !batch?.pollAt);
}

/** Work that a closing driver should let finish: an effect, or the submission of a call to a batch. */
export function needsGrace({ effect, batch }: Task): boolean {
  return effect !== undefined || (batch !== undefined && !batch.sent);
}

/** Work that counts toward the time budget. */
export function isTimed(task: Task): boolean {
  return isWork(task) && !task.batch;
}

export function usesTime(run: RunState): boolean {
  return run.stranded === undefined && Object.values(run.tasks).some(isTimed);
}

/** Whether a driver should be executing any of the run's tasks. */
export function isWorking(run: RunState, tasks: readonly Task[] = Object.values(run.tasks)): boolean {
  return run.stranded === undefined && tasks.some(isWork);
}

/** An approval request that a person can decide now. */
export function isOpenAsk(task: Task): boolean {
  return task.status === 'active' && task.command.type === 'ask';
}

/** When an approval request expires, as users see it. */
export function expiryOf({ expiresAt }: { readonly expiresAt?: number }): string | null {
  return expiresAt === undefined ? null : isoTime(expiresAt);
}

export function idempotencyKey(run: Pick<RunState, 'id'>, invocation: Invocation): string {
  return `${run.id}-${invocation.id}`;
}

/** The active states that have no active state inside them. */
export function innermost(active: readonly string[]): string[] {
  if (active.length === 1) return [...active];
  return active.filter((path) => !active.some((other) => other.startsWith(`${path}.`))).sort();
}

export function summary(run: RunState): RunSummary {
  const states = innermost(run.frames[0]?.position.active ?? []);
  const tasks = Object.values(run.tasks);
  return {
    id: run.id,
    workflow: run.workflow,
    key: run.key,
    tenant: run.tenant ?? null,
    labels: labelsOf(run),
    status: statusOf(run, tasks),
    state: states.join(', '),
    states,
    outcome: run.ended?.outcome ?? null,
    ending: run.ended?.ending ?? null,
    offline: run.offline,
    error: run.stopped?.error ?? null,
    waitingFor: run.ended ? [] : waits(run, tasks),
    usage: usageOf(run, tasks),
    createdAt: isoTime(run.createdAt),
    updatedAt: isoTime(run.updatedAt),
    scheduledAt: run.scheduledAt === undefined ? null : isoTime(run.scheduledAt),
  };
}

export function labelsOf({
  labels,
  computedLabels,
}: Pick<RunState, 'labels' | 'computedLabels'>): readonly string[] {
  return labels && computedLabels
    ? [...new Set([...labels, ...computedLabels])]
    : (labels ?? computedLabels ?? []);
}

/** A run as lists show it. They have no `failures`, so `error` also says why it ended in a state tagged `failed`. */
export function listed(run: RunState): RunSummary {
  const shown = summary(run);
  const error = shown.error ? undefined : failedStateError(run);
  return listedRun(error ? { ...shown, error } : shown);
}

/** Why a run that nothing stopped has failed: the failure that led to the state, or else the state itself. */
function failedStateError({ ended, frames, failures }: RunState): RunError | null {
  const tagged = ended?.outcome === 'failed' ? frames[0]?.tagged : undefined;
  if (!tagged) return null;
  const cause = failures[tagged.failure ?? -1];
  if (cause) {
    const { step: _step, cleared: _cleared, ...error } = shownFailure(cause);
    const first = failures.find(({ cleared }) => !cleared);
    if (!first || first === cause) return error;
    return {
      ...error,
      message: `${error.message} (after ${first.code} in "${first.state}": ${first.message})`,
    };
  }
  const earlier = failures.findLast(({ cleared }) => !cleared);
  const after = earlier
    ? ` Its last failure was ${earlier.code} in "${earlier.state}": ${earlier.message}`
    : '';
  const message = `It entered "${tagged.state}", which is tagged failed.${after}`;
  return { code: 'failed_state', message, state: tagged.state };
}

/** A run as users see it. It needs no workflow, so a run can be read where its code is not loaded. */
export function view(run: RunState): Run {
  const shown = summary(run);
  const { usd, modelCalls, inputTokens, outputTokens } = shown.usage;
  const used = { usd, modelCalls, steps: run.steps, time: run.time, tokens: inputTokens + outputTokens };
  // Spreading the summary into a larger object takes several times as long.
  return Object.assign(shown, {
    startedBy: run.startedBy ?? null,
    forkedFrom: run.forkedFrom ?? null,
    forkedBy: run.forkedBy ?? null,
    input: run.input,
    context: run.frames[0]?.position.context,
    output: run.output ?? null,
    evidence: run.evidence,
    failures: run.failures.map(shownFailure),
    unseen: unseenIn(run),
    budget: { limits: run.limits, used },
    retryable: run.ended !== undefined && run.stopped?.pending !== undefined,
    version: run.version,
    seq: run.seq,
  });
}

export function shownFailure(failure: StoredFailure): RunFailure {
  const { lineage: _lineage, after: _after, gate: _gate, attempt: _attempt, ...shown } = failure;
  return shown;
}

export function unseenIn({ trackedTo, seq, unseen = [] }: RunState): Run['unseen'] {
  // What was recorded before an earlier Keelson advanced the run is still true.
  return trackedTo === seq || unseen.length > 0 ? unseen : null;
}

/** Calls that are still queued are reserved, not made. */
function usageOf({ usage }: RunState, tasks: readonly Task[]): RunState['usage'] {
  const unsent = tasks.filter(({ queued, reserved }) => queued && reserved).length;
  return unsent === 0 ? usage : { ...usage, modelCalls: usage.modelCalls - unsent };
}

function statusOf(run: RunState, tasks: readonly Task[]): Status {
  if (run.ended) return 'done';
  return isWorking(run, tasks) ? 'running' : 'waiting';
}

function waits(run: RunState, tasks: readonly Task[]): Wait[] {
  if (run.stranded !== undefined) return [{ type: 'migration', reason: run.stranded }];
  const found: Wait[] = run.stopped?.awaitsTurn ? [{ type: 'turn' }] : [];
  for (const task of tasks) {
    const wait = waitOf(run, task);
    if (wait) found.push(wait);
  }
  for (const event of run.accepts) found.push({ type: 'event', event });
  return found;
}

function waitOf(run: RunState, task: Task): Wait | undefined {
  const { command, status } = task;
  if (status !== 'uncertain' && (status !== 'active' || isWork(task))) return undefined;
  if (command.type === 'delay') {
    return { type: 'timer', state: task.slot, at: isoTime(command.at), retry: false };
  }
  const invocation = run.invocations[task.owner];
  if (!invocation) return undefined;
  const place = placeOf(invocation);
  if (status === 'active' && awaitsClaims(task))
    return { type: 'turn', for: task.effect ? 'once' : 'spend', ...place };
  if (command.type === 'timer') return { type: 'timer', ...place, at: isoTime(command.at), retry: true };
  if (task.batch?.pollAt)
    return { type: 'timer', ...place, at: isoTime(task.batch.pollAt), retry: false, batch: true };
  const id = waitId(run.id, task.id);
  if (command.type === 'ask') return { type: 'approval', ...place, id, expiresAt: expiryOf(command) };
  const resumes = invocation.abandoned
    ? 'never'
    : run.stopped && (run.stopped.pending ? 'on_retry' : 'never');
  return {
    type: 'settlement',
    ...place,
    id,
    step: invocation.step,
    idempotencyKey: idempotencyKey(run, invocation),
    ...(resumes && { resumes }),
  };
}

export function placeOf({ state, item }: Invocation): Pick<Invocation, 'state' | 'item'> {
  return item ? { state, item } : { state };
}
