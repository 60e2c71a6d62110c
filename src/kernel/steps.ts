import type { AnyEventObject } from 'xstate';
import { isoTime } from '../core/clock.ts';
import { type Data, freeze, isList, isRecord, own, share } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import { validOutput } from '../core/function-step.ts';
import type { RunError } from '../core/run.ts';
import { parse } from '../core/schema.ts';
import {
  type Command,
  type Ended,
  failed,
  type Next,
  type Result,
  type Step,
  type StepEnv,
} from '../core/step.ts';
import type { Draft } from './draft.ts';
import { recordSuccess } from './evidence.ts';
import { recordFailure } from './failures.ts';
import { frameHandles, openFrame, sendToFrame } from './frames.ts';
import { addGrants, useGrant } from './grants.ts';
import { overBudget } from './ledger.ts';
import { scopeOf, stepOf, workflowAt } from './lookup.ts';
import type { Invocation, Job } from './state.ts';
import { endRun, stopInside, suspendRun } from './stop.ts';
import { addTask } from './tasks.ts';
import { placeOf } from './view.ts';

/** The slot of the pause between two attempts at a step. */
const RETRY_SLOT = 'keelson.retry';

const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 30_000;

/** Starts an attempt at a step. The first also counts it, and checks its input and its approval. */
export function begin(draft: Draft, id: number): void {
  const waiting = draft.invocations.find(id);
  if (!waiting) return;
  const step = stepOf(draft.workflow, waiting);
  const { timeout, child, effect } = step.traits;
  const refusal = waiting.admitted ? undefined : admit(draft, waiting, step);
  if (refusal) return fail(draft, id, refusal);

  let invocation = draft.invocations.get(id);
  if (effect?.irreversible && !effect.unattended && !invocation.granted) {
    const denied = useGrant(draft, invocation);
    if (denied) return fail(draft, id, denied);
    invocation = draft.invocations.update(id, { granted: true });
  }
  if (timeout !== undefined) invocation = draft.invocations.update(id, { deadline: draft.now + timeout });
  if (child) return openFrame(draft, invocation.input, invocation);
  proceed(
    draft,
    invocation,
    step,
    reduce(() => step.begin(envOf(draft, invocation))),
  );
}

function admit(draft: Draft, invocation: Invocation, { traits }: Step): Failure | undefined {
  const { run } = draft;
  const { step: name, input } = invocation;
  if (run.limits.steps !== null && run.steps >= run.limits.steps) {
    return overBudget('steps', `All ${run.limits.steps} steps are used.`);
  }
  run.steps++;
  const parsed = parse(traits.input, input, (value) => freeze(share(value, input), 'the input'));
  draft.logStep(invocation, {
    type: 'step.started',
    kind: traits.kind,
    input: parsed.ok ? parsed.value : input,
  });
  if (!parsed.ok) {
    const message = `The input of "${name}" is not valid: ${parsed.message}`;
    return { code: 'invalid_input', message, details: { issues: parsed.issues } };
  }
  if (traits.maxVisits !== undefined && !invocation.parent) {
    const { id, visits } = draft.frames.get(invocation.frame);
    const count = (own(visits, name) ?? 0) + 1;
    if (count > traits.maxVisits) {
      return {
        code: 'visit_limit',
        message: `"${name}" has had all its ${traits.maxVisits} visits (maxVisits).`,
      };
    }
    draft.frames.update(id, { visits: { ...visits, [name]: count } });
  }
  draft.invocations.update(invocation.id, { input: parsed.value, admitted: true });
  return undefined;
}

/** Gives a step the result of one of its commands. */
export function resume(draft: Draft, id: number, slot: string, result: Result): void {
  if (slot === RETRY_SLOT) return begin(draft, id);
  const invocation = draft.invocations.get(id);
  const step = stepOf(draft.workflow, invocation);
  proceed(
    draft,
    invocation,
    step,
    reduce(() => step.resume(invocation.memory, slot, result, envOf(draft, invocation))),
  );
}

function envOf({ run, now }: Draft, { input }: Invocation): StepEnv {
  return { input, now, offline: run.offline, stepsLeft: (run.limits.steps ?? Infinity) - run.steps };
}

/** A reducer runs the user's schemas, and one that throws must not wedge the run. */
function reduce(reducer: () => Next<Data>): Next<Data> {
  try {
    return reducer();
  } catch (error) {
    return failed('step_failed', messageOf(error));
  }
}

function proceed(draft: Draft, invocation: Invocation, step: Step, next: Next<Data>): void {
  for (const note of next.notes ?? []) draft.logStep(invocation, { type: 'step.note', ...note });
  if (next.type === 'value') return succeed(draft, invocation, step, freeze(next.value, 'output'));
  if (next.type === 'failure') return fail(draft, invocation.id, next.failure);
  if (next.state !== invocation.memory) draft.invocations.update(invocation.id, { memory: next.state });
  for (const [slot, command] of Object.entries(next.start ?? {}))
    start(draft, invocation, step, slot, command);
}

function start(draft: Draft, invocation: Invocation, { traits }: Step, slot: string, command: Command): void {
  const { id: owner, frame, route, state, step, input } = invocation;
  if (command.type !== 'item') {
    const effect = traits.effect && {
      effect: traits.effect.idempotent ? ('idempotent' as const) : ('once' as const),
    };
    addTask(draft, { owner, slot, command, ...effect });
    return;
  }
  const within = [...invocation.within, 'each' as const];
  const { id } = draft.invocations.set({
    id: draft.nextId(),
    state,
    item: [...(invocation.item ?? []), command.index],
    frame,
    route,
    within,
    step,
    kind: stepOf(draft.workflow, { route, within }).traits.kind,
    parent: { id: owner, slot },
    input: isList(input) ? input[command.index] : undefined,
    admitted: false,
    startedAt: draft.now,
    tasks: [],
    retries: 0,
  });
  draft.jobs.push({ type: 'begin', invocation: id });
}

/** A child's chart has reached a final state. */
export function closeChild(draft: Draft, id: number, output: Data): void {
  const invocation = draft.invocations.find(id);
  if (!invocation) return;
  const step = stepOf(draft.workflow, invocation);
  const { tagged, route } = draft.frames.get(id);
  if (!tagged) return proceed(draft, invocation, step, validOutput(step.traits.output, output));
  const state = scopeOf(route) + tagged.state;
  const message = `"${invocation.step}" entered "${state}", which is tagged ${tagged.tag}.`;
  fail(draft, id, { code: `child_${tagged.tag}`, message, details: { state, output } });
}

function succeed(draft: Draft, invocation: Invocation, { traits }: Step, output: Data): void {
  draft.logStep(invocation, { type: 'step.finished', output, ms: draft.now - invocation.startedAt });
  recordSuccess(draft, invocation, traits, output);
  if (traits.approval && isRecord(output))
    addGrants(draft, invocation.frame, traits.approval.covers, output.value);
  report(draft, invocation, { type: 'value', value: output });
}

/** Retries the step, falls back, hands the failure to whoever catches it, or stops the run. */
export function fail(draft: Draft, id: number, failure: Failure): void {
  const invocation = draft.invocations.get(id);
  const error = { ...failure, ...placeOf(invocation) };
  if (failure.code === 'budget_exceeded')
    return suspendRun(draft, error, [{ type: 'begin', invocation: id }]);
  const step = stepOf(draft.workflow, invocation);
  if (tryAgain(draft, invocation, step, failure) || fallBack(draft, invocation, step, failure)) return;

  draft.logStep(invocation, { type: 'step.failed', error: failure, ms: draft.now - invocation.startedAt });
  const fatal = uncaught(draft, invocation, error);
  if (fatal) return stopAt(draft, invocation, step, failure, fatal);
  const caughtHere =
    invocation.parent ||
    frameHandles(draft, draft.frames.get(invocation.frame), errorEvent(draft, invocation, failure));
  if (!caughtHere) return fail(draft, invocation.frame, failure);
  recordFailure(draft, invocation, failure, { gate: step.traits.gate !== undefined, clearable: true });
  report(draft, invocation, { type: 'failure', failure });
}

function tryAgain(draft: Draft, invocation: Invocation, { traits }: Step, failure: Failure): boolean {
  const passing = failure.code === 'step_failed' || failure.code === 'step_timeout';
  // Crashes have had their own tries.
  const crashed = isRecord(failure.details) && failure.details.crashes !== undefined;
  if (!passing || crashed || invocation.retries >= traits.retries) return false;
  const at = draft.now + Math.min(FIRST_PAUSE * 2 ** invocation.retries, LONGEST_PAUSE);
  draft.logStep(invocation, { type: 'step.retrying', error: failure, retryAt: isoTime(at) });
  reset(draft, invocation, { retries: invocation.retries + 1 });
  addTask(draft, { owner: invocation.id, slot: RETRY_SLOT, command: { type: 'timer', at } });
  return true;
}

function fallBack(draft: Draft, invocation: Invocation, { traits }: Step, failure: Failure): boolean {
  if (!traits.fallback || !invocation.admitted) return false;
  draft.logStep(invocation, { type: 'step.fallback', error: failure });
  recordFailure(draft, invocation, failure, { gate: false, clearable: true });
  const within = [...invocation.within, 'fallback' as const];
  reset(draft, invocation, { within, kind: traits.fallback.traits.kind, retries: 0 });
  draft.jobs.push({ type: 'begin', invocation: invocation.id });
  return true;
}

function reset(draft: Draft, invocation: Invocation, changes: Partial<Invocation>): void {
  stopInside(draft, invocation);
  const blank = { memory: undefined, deadline: undefined, logged: undefined, models: undefined };
  draft.invocations.update(invocation.id, { ...blank, ...changes });
}

/** Follows a failure outwards, changing nothing, to the error that would stop the run if none catches it. */
function uncaught(draft: Draft, invocation: Invocation, error: RunError): RunError | undefined {
  const { state: _state, item: _item, ...failure } = error;
  if (invocation.parent) {
    const { id, slot } = invocation.parent;
    const fanOut = draft.invocations.get(id);
    const next = stepOf(draft.workflow, fanOut).resume(
      fanOut.memory,
      slot,
      { type: 'failure', failure },
      envOf(draft, fanOut),
    );
    return next.type === 'failure'
      ? uncaught(draft, fanOut, { ...next.failure, ...placeOf(fanOut) })
      : undefined;
  }
  if (frameHandles(draft, draft.frames.get(invocation.frame), errorEvent(draft, invocation, failure)))
    return undefined;
  return invocation.frame === 0 ? error : uncaught(draft, draft.invocations.get(invocation.frame), error);
}

/** Stops the run so that `retry` repeats this step and nothing that has already succeeded. */
function stopAt(
  draft: Draft,
  invocation: Invocation,
  { traits }: Step,
  failure: Failure,
  fatal: RunError,
): void {
  // A child that ran to its end could only be run again whole, effects and all.
  if (traits.child && invocation.admitted) return endRun(draft, fatal);
  if (traits.fanOut && invocation.memory !== undefined) return suspendRun(draft, fatal);

  const within = invocation.within.filter((way) => way !== 'fallback');
  const { kind } = stepOf(draft.workflow, { route: invocation.route, within }).traits;
  reset(draft, invocation, { within, kind, retries: 0 });
  const applied = traits.effect?.idempotent === false && failure.code === 'invalid_output';
  const again: Job = { type: 'begin', invocation: invocation.id, ...(applied && { doubted: true }) };
  suspendRun(draft, fatal, [again]);
}

/** Removes a step that has ended, and tells the fan-out or the chart that started it. */
function report(draft: Draft, { id }: Invocation, ended: Ended): void {
  const invocation = draft.invocations.get(id);
  const { parent, frame, route } = invocation;
  stopInside(draft, invocation);
  draft.invocations.delete(id);
  if (parent) return resume(draft, parent.id, parent.slot, ended);

  draft.frames.update(frame, { invoked: { ...draft.frames.get(frame).invoked, [route.at(-1) ?? '']: 0 } });
  if (ended.type === 'failure')
    return sendToFrame(draft, frame, errorEvent(draft, invocation, ended.failure));
  const actorId = actorIdOf(draft, invocation);
  sendToFrame(draft, frame, { type: `xstate.done.actor.${actorId}`, output: ended.value, actorId });
}

function errorEvent(draft: Draft, invocation: Invocation, error: Failure): AnyEventObject {
  const actorId = actorIdOf(draft, invocation);
  return { type: `xstate.error.actor.${actorId}`, error: freeze(error, 'error'), actorId };
}

function actorIdOf(draft: Draft, { route }: Invocation): string | undefined {
  return workflowAt(draft.workflow, route.slice(0, -1)).invokes.get(route.at(-1) ?? '')?.id;
}
