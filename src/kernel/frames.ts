import type { AnyEventObject } from 'xstate';
import { type Data, freeze, isRecord } from '../core/data.ts';
import { isKeelsonError, messageOf } from '../core/errors.ts';
import type { RunError } from '../core/run.ts';
import { parse } from '../core/schema.ts';
import { taggedOutcome } from '../core/tags.ts';
import type { Workflow } from '../core/workflow.ts';
import { clearWithin } from './failures.ts';
import { instrumented, type InvokeInput } from './instrument.ts';
import { scopeOf, stepOf, workflowAt } from './lookup.ts';
import { enterChart, handles, type Macrostep, type Recipient, type Request, takeEvent } from './machine.ts';
import { afterSchema, type Tainted } from './provenance/copies.ts';
import { markRecomputedSeen, recordUnseen } from './provenance/seen.ts';
import { nested, type Taint } from './provenance/taint.ts';
import type { Frame, Invocation, Job } from './state.ts';
import { endRun, stateOf, stopFrame, stopSteps } from './stop.ts';
import { addTask, dropTask } from './tasks.ts';
import type { Transaction } from './transaction.ts';
import { innermost } from './view.ts';

/** The chart's own code threw. No transition can catch that, so it unwinds to `advance`. */
export class ChartError extends Error {
  readonly error: RunError;

  constructor(frame: Frame, event: string, thrown: unknown) {
    const message = `The chart threw on "${event}": ${messageOf(thrown)}`;
    super(message, { cause: thrown });
    const details = isKeelsonError(thrown) && { details: { cause: thrown.code } };
    this.error = {
      code: 'chart_error',
      message,
      ...details,
      state: stateOf(frame),
      ...(frame.item && { item: frame.item }),
    };
  }
}

function inChart<Value>(frame: Frame, event: string, run: () => Value): Value {
  try {
    return run();
  } catch (thrown) {
    throw new ChartError(frame, event, thrown);
  }
}

/** Starts the run's own chart, or the chart of a child's invocation. */
export function openFrame(tx: Transaction, input: Data, child?: Invocation): void {
  const route = child?.route ?? [];
  const workflow = workflowAt(tx.workflow, route);
  const frame = tx.frames.set({
    id: child?.id ?? 0,
    route,
    lineage: child ? [...tx.frames.get(child.frame).lineage, child.id] : [0],
    position: { active: [], history: {}, context: undefined },
    version: workflow.version,
    invoked: {},
    timers: [],
    fired: [],
    visits: {},
    ...(child?.item && { item: child.item }),
  });
  const taints = {
    context: undefined,
    event: nested('input', child ? child.taint : tx.label('input')),
    newId: tx.newOrigin,
  };
  const step = inChart(frame, 'xstate.init', () => enterChart(workflow, input, child !== undefined, taints));
  applyMacrostep(tx, frame, workflow, 'xstate.init', step);
}

export function frameHandles(tx: Transaction, frame: Frame, event: AnyEventObject): boolean {
  return inChart(frame, event.type, () =>
    handles(workflowAt(tx.workflow, frame.route), frame.position, event),
  );
}

export function sendToFrame(
  tx: Transaction,
  id: number,
  event: AnyEventObject,
  taint?: Taint,
  cause?: 'timer',
): void {
  const frame = tx.frames.get(id);
  const workflow = workflowAt(tx.workflow, frame.route);
  const taints = { context: frame.taint, event: taint, newId: tx.newOrigin };
  const step = inChart(frame, event.type, () => takeEvent(workflow, frame.position, event, id !== 0, taints));
  applyMacrostep(tx, frame, workflow, event.type, step, cause);
}

/** Delivers a delayed event, or one from a parent or child. A finished chart ignores it. */
export function deliver(tx: Transaction, id: number, event: Data, taint: Taint, cause?: 'timer'): void {
  const frame = tx.frames.find(id);
  const closing = tx.jobs.some((job) => job.type === 'close' && job.frame === id);
  if (!frame || closing || !isRecord(event) || typeof event.type !== 'string') return;
  sendToFrame(tx, id, { ...event, type: event.type }, taint, cause);
}

/** Stores a macrostep's position, logs it, and does what its actions asked for. */
function applyMacrostep(
  tx: Transaction,
  before: Frame,
  workflow: Workflow,
  event: string,
  step: Macrostep,
  cause?: 'timer',
): void {
  const { id, route, item } = before;
  const { position, requests, taints } = step;
  tx.frames.update(id, taints.context === before.taint ? { position } : { position, taint: taints.context });
  const taken = requests.filter((request) => request.type === 'taken').map((request) => request.id);
  if (taken.length > 0 || event === 'xstate.init') {
    const states = innermost(position.active);
    tx.log({
      type: 'transition',
      event,
      scope: scopeOf(route),
      taken,
      states,
      ...(item && { item }),
      ...(cause && { cause }),
    });
  }

  // Sends come last: one may be for a child that the same macrostep starts.
  const sends: (() => Job | undefined)[] = [];
  inChart(before, event, () => {
    const { tagged } = tx.frames.get(id);
    for (const request of requests) applyRequest(tx, id, workflow, request, sends);
    if (event.startsWith('xstate.error.actor.')) blameLastFailure(tx, id, tagged);
    tx.jobs.push(...sends.flatMap((send) => send() ?? []));
  });
  if (!step.done) return recordEndedSteps(tx, id, workflow);

  const frame = tx.frames.get(id);
  const output = inChart(frame, event, () => freeze(step.output, 'output'));
  if (id === 0) return finishRun(tx, frame, { value: output, taint: taints.output });
  stopFrame(tx, frame);
  tx.jobs.push({ type: 'close', frame: id, output, taint: taints.output });
}

export function recordEndedSteps(tx: Transaction, id: number, workflow: Workflow): void {
  const frame = tx.frames.get(id);
  let ended: Record<string, string> | undefined;
  for (const [key, each] of Object.entries(frame.invoked)) {
    const invocation = tx.invocations.find(each);
    if (!invocation || invocation.abandoned)
      ended = { ...ended, [key]: workflow.invokes.get(key)?.name ?? key };
  }
  if (ended || frame.ended) tx.frames.update(id, { ended });
}

function applyRequest(
  tx: Transaction,
  id: number,
  workflow: Workflow,
  request: Request,
  sends: (() => Job | undefined)[],
): void {
  const frame = tx.frames.get(id);
  switch (request.type) {
    case 'taken':
      return;
    case 'invoke':
      // Through a history state, XState can enter a state that it has not exited.
      stopSteps(tx, [frame.invoked[request.key] ?? 0]);
      return invoke(tx, frame, request.key, request);
    case 'leave': {
      const { [request.key]: invocation, ...invoked } = frame.invoked;
      tx.frames.update(id, { invoked });
      return stopSteps(tx, invocation ? [invocation] : []);
    }
    case 'stopChild':
      return stopSteps(tx, [childNamed(workflow, frame, request.child) ?? 0]);
    case 'tagged':
      return tag(tx, frame, request.tags, request.state);
    case 'send':
      return send(tx, frame, workflow, request, sends);
    case 'cancel':
      return cancelDelay(tx, frame, request.name);
    case 'emit':
      return tx.log({ type: 'event.emitted', event: freeze(request.event, 'event') });
    case 'action':
      tx.actions.push(request.run);
  }
}

/** Creates the invocation of an invoke's step, and queues its first attempt. */
export function invoke(tx: Transaction, frame: Frame, key: string, given: InvokeInput): void {
  const route = [...frame.route, key];
  const definition = workflowAt(tx.workflow, frame.route).invokes.get(key);
  const { traits } = stepOf(tx.workflow, { route, within: [] });
  const { id } = tx.invocations.set({
    id: tx.nextId(),
    state: scopeOf(frame.route) + (definition?.state ?? key),
    frame: frame.id,
    route,
    within: [],
    step: definition?.name ?? key,
    kind: traits.kind,
    input: freeze(given.input, `the input of "${definition?.name}"`),
    admitted: false,
    startedAt: tx.now,
    tasks: [],
    retries: 0,
    ...(given.taint && { taint: given.taint }),
    ...(frame.item && { item: frame.item }),
  });
  tx.frames.update(frame.id, { invoked: { ...frame.invoked, [key]: id } });
  tx.jobs.push({ type: 'begin', invocation: id });
}

function childNamed(workflow: Workflow, frame: Frame, id: string): number | undefined {
  return (
    Object.entries(frame.invoked).find(([key]) => workflow.invokes.get(key)?.id === id)?.[1] || undefined
  );
}

function tag(tx: Transaction, frame: Frame, tags: readonly string[], state: string): void {
  if (tags.includes('recovered')) clearWithin(tx, frame.id);
  const worst = taggedOutcome(tags);
  if (worst && frame.tagged?.tag !== 'incomplete' && frame.tagged?.tag !== worst) {
    tx.frames.update(frame.id, { tagged: { tag: worst, state } });
  }
}

/** A failure is recorded just before its event is sent, so a state that this event has entered was entered for it. */
function blameLastFailure(tx: Transaction, id: number, before: Frame['tagged']): void {
  const { tagged } = tx.frames.get(id);
  if (tagged && tagged !== before)
    tx.frames.update(id, { tagged: { ...tagged, failure: tx.run.failures.length - 1 } });
}

function send(
  tx: Transaction,
  frame: Frame,
  workflow: Workflow,
  { to, delay, name, taint, ...request }: Extract<Request, { type: 'send' }>,
  sends: (() => Job | undefined)[],
): void {
  const event = freeze(request.event, 'event');
  const recipient = (): number | undefined => frameOf(tx, tx.frames.get(frame.id), workflow, to);
  const known = recipient();
  const post = (target: number | undefined): Job | undefined => {
    if (target === undefined)
      throw new RangeError(`sendTo found no running child "${typeof to === 'object' ? to.child : to}".`);
    if (delay === undefined) return { type: 'send', frame: target, event, taint };
    const command = {
      type: 'delay',
      at: tx.appliedAt + delay,
      event,
      to: target,
      name,
      ...(taint && { taint }),
    } as const;
    addTask(tx, {
      owner: frame.id,
      slot: timerState(tx.frames.get(frame.id), workflow, name),
      command,
    });
    return undefined;
  };
  // A delay is stored at once, so that a `cancel` later in the same macrostep finds it.
  if (known !== undefined && delay !== undefined) post(known);
  else sends.push(() => post(known ?? recipient()));
}

function frameOf(tx: Transaction, frame: Frame, workflow: Workflow, to: Recipient): number | undefined {
  if (to === 'self') return frame.id;
  return to === 'parent' ? tx.invocations.find(frame.id)?.frame : childNamed(workflow, frame, to.child);
}

/** The state that an `after` timer belongs to; for any other delay, the active states. */
function timerState(frame: Frame, workflow: Workflow, name: string | undefined): string {
  const state = name === undefined ? undefined : instrumented(workflow).afterStates.get(name);
  return state === undefined ? stateOf(frame) : scopeOf(frame.route) + state;
}

function cancelDelay(tx: Transaction, frame: Frame, name: string): void {
  if (frame.fired.includes(name))
    tx.frames.update(frame.id, { fired: frame.fired.filter((each) => each !== name) });
  for (const id of frame.timers) {
    const task = tx.tasks.get(id);
    if (task.command.type === 'delay' && task.command.name === name) dropTask(tx, task);
  }
}

function finishRun(tx: Transaction, frame: Frame, given: Tainted): void {
  const output = given.value;
  const parsed = parse(tx.workflow.output, output);
  if (parsed.ok) {
    const { value } = parsed;
    const taint = afterSchema(tx.workflow.output, given, value, tx.newOrigin);
    tx.run.output = value;
    const leaving = { value, taint: markRecomputedSeen(tx, 0, { value, taint }) };
    tx.departures?.push({ state: null, ...leaving });
    recordUnseen(tx, null, leaving);
  }
  // A run that is tagged failed or incomplete, or was cancelled, needs no valid output.
  if (parsed.ok || frame.tagged || tx.run.cancelled) return endRun(tx, null);
  const fix = output === undefined ? '. Give the machine an `output` function, beside its `states`.' : '';
  const message = `The workflow's output is not valid: ${parsed.message}${fix}`;
  endRun(tx, {
    code: 'invalid_output',
    message,
    details: { issues: parsed.issues },
    state: stateOf(frame),
  });
}
