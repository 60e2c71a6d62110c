import type { AnyEventObject } from 'xstate';
import { type Data, freeze, isList, isRecord, own, share } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import { validOutput } from '../core/function-step.ts';
import { reparse } from '../core/reparse.ts';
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
  type Succeeded,
  succeeded,
} from '../core/step.ts';
import { fallBack, RETRY_SLOT, tryAgain } from './attempts.ts';
import { overBudget } from './budget.ts';
import { noteEffect } from './droppable.ts';
import { recordSuccess } from './evidence.ts';
import { recordFailure } from './failures.ts';
import { frameHandles, openFrame, sendToFrame } from './frames.ts';
import { addGrants, earlierGrants, voidGrants } from './grants.ts';
import { asModelStep, scopeOf, stepOf, workflowAt } from './lookup.ts';
import { nameOnceKey } from './once.ts';
import { modelEnv } from './patience.ts';
import { afterSchema, type Tainted } from './provenance/copies.ts';
import { addItem, elementTaint } from './provenance/fan-out.ts';
import { failureTaint, inputTaint, outputTaint } from './provenance/flow.ts';
import { markRecomputedSeen, recordUnseen, refuseUnseen } from './provenance/seen.ts';
import { nested, type Taint, unseenParts, type OriginPart } from './provenance/taint.ts';
import type { Invocation } from './state.ts';
import { stopInside, suspendRun } from './stop.ts';
import { suspendAt, suspendMidway } from './suspend.ts';
import { addTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { readingOf } from './transform-once.ts';
import { useGrant } from './use-grant.ts';
import { placeOf } from './view.ts';

/** Starts an attempt at a step. The first also counts against the budget, validates the input and consumes a grant. */
export function begin(tx: Transaction, id: number, given?: { readonly value: Data }): void {
  const waiting = tx.invocations.find(id);
  if (!waiting) return;
  const step = stepOf(tx.workflow, waiting);
  const { timeout, child, effect } = step.traits;
  const refusal = waiting.admitted ? undefined : admit(tx, waiting, step);
  if (refusal) return fail(tx, id, refusal);

  let invocation = tx.invocations.get(id);
  if (given) return endWithGiven(tx, invocation, step, given.value);
  if (effect)
    tx.departures?.push({ state: invocation.state, value: invocation.input, taint: invocation.taint });
  // Once it has its grant it has started, and a further attempt sends nothing new.
  const unseen = effect && !invocation.granted ? refuseUnseen(tx, invocation, step.traits) : undefined;
  if (unseen) return fail(tx, id, unseen);
  const keyless = effect && nameOnceKey(tx, invocation, step.traits);
  if (keyless) return fail(tx, id, keyless);
  if (effect?.irreversible && !effect.unattended && !invocation.granted) {
    const denied = useGrant(tx, invocation);
    if (denied) return fail(tx, id, denied);
    invocation = tx.invocations.update(id, { granted: true });
  }
  if (effect) {
    recordUnseen(tx, invocation.state, { value: invocation.input, taint: invocation.taint });
    noteEffect(tx, invocation);
  }
  if (timeout !== undefined) invocation = tx.invocations.update(id, { deadline: tx.now + timeout });
  if (child) return openFrame(tx, invocation.input, invocation);
  applyNext(
    tx,
    invocation,
    step,
    reduce(() => step.begin(envOf(tx, invocation, step))),
  );
}

/** A fork's output was valid when it was given, but a deploy may have come before the fork's turn. */
function endWithGiven(tx: Transaction, invocation: Invocation, step: Step, given: Data): void {
  const parsed = reparse(step.traits.output, given);
  if (parsed.ok) return succeed(tx, invocation, asModelStep(step), { type: 'value', value: parsed.value });
  const message = `The output that this fork was given for "${invocation.step}" is no longer valid: ${parsed.message}`;
  fail(tx, invocation.id, { code: 'invalid_output', message, details: { issues: parsed.issues } });
}

/** Counts and validates a new invocation. Gives the failure if it may not run. */
function admit(tx: Transaction, invocation: Invocation, { traits }: Step): Failure | undefined {
  const { run } = tx;
  const { step: name, input } = invocation;
  if (run.limits.steps !== null && run.steps >= run.limits.steps) {
    return overBudget('steps', `All ${run.limits.steps} steps are used.`);
  }
  run.steps++;
  const { schema, refusal } = readingOf(tx, invocation, traits);
  const parsed = parse(schema, input, (value) => freeze(share(value, input), 'the input'));
  const parent = invocation.parent?.id ?? invocation.frame;
  tx.logStep(invocation, {
    type: 'step.started',
    kind: traits.kind,
    input: parsed.ok ? parsed.value : input,
    ...(parent !== 0 && { parent }),
  });
  if (refusal) return refusal;
  if (!parsed.ok) {
    const message = `The input of "${name}" is not valid: ${parsed.message}`;
    return { code: 'invalid_input', message, details: { issues: parsed.issues } };
  }
  if (traits.maxVisits !== undefined && !invocation.parent) {
    const { id, visits } = tx.frames.get(invocation.frame);
    const count = (own(visits, name) ?? 0) + 1;
    if (count > traits.maxVisits) {
      return {
        code: 'visit_limit',
        message: `"${name}" has had all its ${traits.maxVisits} visits (maxVisits).`,
      };
    }
    tx.frames.update(id, { visits: { ...visits, [name]: count } });
  }
  const { value } = parsed;
  const taints = invocation.taint && { taint: inputTaint(tx, invocation, schema, value) };
  tx.invocations.update(invocation.id, { input: value, admitted: true, ...taints });
  if (traits.approval && !earlierGrants(tx, invocation, traits).next().done)
    tx.invocations.update(invocation.id, { followsGrant: true });
  return undefined;
}

/** Gives a step the result of one of its commands. */
export function resume(tx: Transaction, id: number, slot: string, result: Result): void {
  if (slot === RETRY_SLOT) return begin(tx, id);
  const invocation = tx.invocations.get(id);
  const step = stepOf(tx.workflow, invocation);
  applyNext(
    tx,
    invocation,
    step,
    reduce(() => step.resume(invocation.memory, slot, result, envOf(tx, invocation, step))),
  );
}

function envOf(tx: Transaction, invocation: Invocation, step?: Step): StepEnv {
  const [{ run, now }, { input, taint }] = [tx, invocation];
  return {
    input,
    now,
    offline: run.offline,
    tainted: taint !== undefined,
    stepsLeft: (run.limits.steps ?? Infinity) - run.steps,
    model:
      step?.traits.model &&
      modelEnv(tx, invocation, step.traits, (error) => !uncaught(tx, invocation, error)),
  };
}

/** A reducer runs the user's schemas, and one that throws must not wedge the run. */
function reduce(reducer: () => Next<Data>): Next<Data> {
  try {
    return reducer();
  } catch (error) {
    return failed('step_failed', messageOf(error));
  }
}

function applyNext(tx: Transaction, invocation: Invocation, step: Step, next: Next<Data>): void {
  for (const note of next.notes ?? []) tx.logStep(invocation, { type: 'step.note', ...note });
  if (next.type === 'value')
    return succeed(tx, invocation, step, { ...next, value: freeze(next.value, 'output') });
  if (next.type === 'failure') return fail(tx, invocation.id, next.failure, [], next);
  if (next.state !== invocation.memory) tx.invocations.update(invocation.id, { memory: next.state });
  for (const [slot, command] of Object.entries(next.start ?? {})) start(tx, invocation, step, slot, command);
}

function start(
  tx: Transaction,
  invocation: Invocation,
  { traits }: Step,
  slot: string,
  command: Command,
): void {
  const { id: owner, frame, route, state, step, input } = invocation;
  if (command.type !== 'item') {
    const effect = traits.effect && {
      effect: traits.effect.idempotent ? ('idempotent' as const) : ('once' as const),
    };
    addTask(tx, { owner, slot, command, ...effect });
    return;
  }
  const within = [...invocation.within, 'each' as const];
  const taint = elementTaint(invocation.taint, command.index);
  const { id } = tx.invocations.set({
    id: tx.nextId(),
    state,
    item: [...(invocation.item ?? []), command.index],
    frame,
    route,
    within,
    step,
    kind: stepOf(tx.workflow, { route, within }).traits.kind,
    parent: { id: owner, slot },
    input: isList(input) ? input[command.index] : undefined,
    admitted: false,
    startedAt: tx.now,
    tasks: [],
    retries: 0,
    ...(taint && { taint }),
  });
  tx.jobs.push({ type: 'begin', invocation: id });
}

/** A child's chart has reached a final state. */
export function closeChild(tx: Transaction, id: number, given: Tainted): void {
  const invocation = tx.invocations.find(id);
  if (!invocation) return;
  const step = stepOf(tx.workflow, invocation);
  const { tagged, route } = tx.frames.get(id);
  const output = given.value;
  const quoted = unseenParts(output, given.taint);
  if (!tagged) {
    const ended = validOutput(step.traits.output, output);
    if (ended.type === 'failure') return fail(tx, id, ended.failure, quoted);
    const { value } = ended;
    const taint = afterSchema(step.traits.output, given, value, tx.newOrigin);
    return succeed(tx, invocation, step, ended, markRecomputedSeen(tx, id, { value, taint }));
  }
  const state = scopeOf(route) + tagged.state;
  const message = `"${invocation.step}" entered "${state}", which is tagged ${tagged.tag}.`;
  fail(tx, id, { code: `child_${tagged.tag}`, message, details: { state, output } }, quoted);
}

function succeed(
  tx: Transaction,
  invocation: Invocation,
  { traits }: Step,
  ended: Succeeded,
  childTaint?: Taint,
): void {
  const output = ended.value;
  const once = invocation.once && { once: invocation.once.key };
  tx.logStep(invocation, { type: 'step.finished', output, ms: tx.now - invocation.startedAt, ...once });
  recordSuccess(tx, invocation, traits, ended);
  if (traits.approval && isRecord(output)) addGrants(tx, invocation, traits, output.value);
  // A gate has just marked its own input as seen.
  const taint = traits.child
    ? childTaint
    : outputTaint(tx, tx.invocations.get(invocation.id), traits, output);
  complete(tx, invocation, succeeded(output), taint);
}

/**
 * Retries the step, falls back, hands the failure to whoever catches it, or stops the run.
 * `quoted` are the unseen values from inside a child that the failure may hold.
 */
export function fail(
  tx: Transaction,
  id: number,
  failure: Failure,
  quoted: readonly OriginPart[] = [],
  { advice, resume: point }: Partial<Extract<Next<Data>, { type: 'failure' }>> = {},
): void {
  const invocation = tx.invocations.get(id);
  const error = { ...failure, ...placeOf(invocation) };
  if (failure.code === 'budget_exceeded') return suspendRun(tx, error, [{ type: 'begin', invocation: id }]);
  const step = stepOf(tx.workflow, invocation);
  if (tryAgain(tx, invocation, step, failure, advice) || fallBack(tx, invocation, step, failure)) return;

  tx.logStep(invocation, { type: 'step.failed', error: failure, ms: tx.now - invocation.startedAt });
  if (failure.code === 'approval_rejected') voidGrants(tx, invocation, step.traits);
  const fatal = uncaught(tx, invocation, error);
  if (fatal && point && invocation.within.at(-1) !== 'fallback')
    return suspendMidway(tx, invocation, point, fatal);
  if (fatal) return suspendAt(tx, invocation, step, failure, fatal);
  const caughtHere =
    invocation.parent ||
    frameHandles(tx, tx.frames.get(invocation.frame), errorEvent(tx, invocation, failure));
  const taint = failureTaint(tx, invocation, step.traits, failure, quoted);
  if (!caughtHere) return fail(tx, invocation.frame, failure, unseenParts(failure, taint));
  const gate = step.traits.gate !== undefined || failure.code === 'not_seen';
  recordFailure(tx, invocation, failure, { gate, clearable: true });
  complete(tx, invocation, { type: 'failure', failure }, taint);
}

/** A dry run of bubbling a failure up. Gives the error that would stop the run, if nothing catches it. */
function uncaught(tx: Transaction, invocation: Invocation, error: RunError): RunError | undefined {
  const { state: _state, item: _item, ...failure } = error;
  if (invocation.parent) {
    const { id, slot } = invocation.parent;
    const fanOut = tx.invocations.get(id);
    const next = stepOf(tx.workflow, fanOut).resume(
      fanOut.memory,
      slot,
      { type: 'failure', failure },
      envOf(tx, fanOut),
    );
    return next.type === 'failure'
      ? uncaught(tx, fanOut, { ...next.failure, ...placeOf(fanOut) })
      : undefined;
  }
  if (frameHandles(tx, tx.frames.get(invocation.frame), errorEvent(tx, invocation, failure)))
    return undefined;
  return invocation.frame === 0 ? error : uncaught(tx, tx.invocations.get(invocation.frame), error);
}

/** Removes a step that has ended, and tells the fan-out or the chart that started it. */
function complete(tx: Transaction, { id }: Invocation, ended: Ended, taint: Taint): void {
  const invocation = tx.invocations.get(id);
  const { parent, frame, route } = invocation;
  stopInside(tx, invocation);
  tx.invocations.delete(id);
  if (parent) {
    addItem(tx, invocation, ended, taint);
    return resume(tx, parent.id, parent.slot, ended);
  }

  tx.frames.update(frame, { invoked: { ...tx.frames.get(frame).invoked, [route.at(-1) ?? '']: 0 } });
  if (ended.type === 'failure')
    return sendToFrame(tx, frame, errorEvent(tx, invocation, ended.failure), nested('error', taint));
  const actorId = actorIdOf(tx, invocation);
  sendToFrame(
    tx,
    frame,
    { type: `xstate.done.actor.${actorId}`, output: ended.value, actorId },
    nested('output', taint),
  );
}

function errorEvent(tx: Transaction, invocation: Invocation, error: Failure): AnyEventObject {
  const actorId = actorIdOf(tx, invocation);
  return { type: `xstate.error.actor.${actorId}`, error: freeze(error, 'error'), actorId };
}

function actorIdOf(tx: Transaction, { route }: Invocation): string | undefined {
  return workflowAt(tx.workflow, route.slice(0, -1)).invokes.get(route.at(-1) ?? '')?.id;
}
