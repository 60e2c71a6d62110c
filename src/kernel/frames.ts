import type { AnyEventObject } from 'xstate';
import { type Data, freeze, isRecord } from '../core/data.ts';
import { isKeelsonError, messageOf } from '../core/errors.ts';
import type { RunError } from '../core/run.ts';
import { parse } from '../core/schema.ts';
import { taggedOutcome } from '../core/tags.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Draft } from './draft.ts';
import { clearWithin } from './failures.ts';
import { instrumented } from './instrument.ts';
import { scopeOf, stepOf, workflowAt } from './lookup.ts';
import { enterChart, handles, type Macrostep, type Recipient, type Request, takeEvent } from './machine.ts';
import type { Frame, Invocation, Job } from './state.ts';
import { endRun, stateOf, stopFrame, stopSteps } from './stop.ts';
import { addTask, dropTask } from './tasks.ts';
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
export function openFrame(draft: Draft, input: Data, child?: Invocation): void {
  const route = child?.route ?? [];
  const workflow = workflowAt(draft.workflow, route);
  const frame = draft.frames.set({
    id: child?.id ?? 0,
    route,
    lineage: child ? [...draft.frames.get(child.frame).lineage, child.id] : [0],
    position: { active: [], history: {}, context: undefined },
    version: workflow.version,
    invoked: {},
    timers: [],
    fired: [],
    visits: {},
    ...(child?.item && { item: child.item }),
  });
  const step = inChart(frame, 'xstate.init', () => enterChart(workflow, input, child !== undefined));
  apply(draft, frame, workflow, 'xstate.init', step);
}

export function frameHandles(draft: Draft, frame: Frame, event: AnyEventObject): boolean {
  return inChart(frame, event.type, () =>
    handles(workflowAt(draft.workflow, frame.route), frame.position, event),
  );
}

export function sendToFrame(draft: Draft, id: number, event: AnyEventObject): void {
  const frame = draft.frames.get(id);
  const workflow = workflowAt(draft.workflow, frame.route);
  const step = inChart(frame, event.type, () => takeEvent(workflow, frame.position, event, id !== 0));
  apply(draft, frame, workflow, event.type, step);
}

/** Hands a chart a delayed event, or one from its parent or child. A chart that is over takes none. */
export function deliver(draft: Draft, id: number, event: Data): void {
  const frame = draft.frames.find(id);
  const closing = draft.jobs.some((job) => job.type === 'close' && job.frame === id);
  if (!frame || closing || !isRecord(event) || typeof event.type !== 'string') return;
  sendToFrame(draft, id, { ...event, type: event.type });
}

function apply(draft: Draft, before: Frame, workflow: Workflow, event: string, step: Macrostep): void {
  const { id, route, item } = before;
  const { position, requests } = step;
  draft.frames.update(id, { position });
  const taken = requests.filter((request) => request.type === 'taken').map((request) => request.id);
  if (taken.length > 0 || event === 'xstate.init') {
    const states = innermost(position.active);
    draft.log({ type: 'transition', event, scope: scopeOf(route), taken, states, ...(item && { item }) });
  }

  // Sends come last: one may be for a child that the same macrostep starts.
  const sends: (() => Job | undefined)[] = [];
  inChart(before, event, () => {
    for (const request of requests) carryOut(draft, id, workflow, request, sends);
    draft.jobs.push(...sends.flatMap((send) => send() ?? []));
  });
  if (!step.done) return noteEndedSteps(draft, id, workflow);

  const frame = draft.frames.get(id);
  const output = inChart(frame, event, () => freeze(step.output, 'output'));
  if (id === 0) return finishRun(draft, frame, output);
  stopFrame(draft, frame);
  draft.jobs.push({ type: 'close', frame: id, output });
}

export function noteEndedSteps(draft: Draft, id: number, workflow: Workflow): void {
  const frame = draft.frames.get(id);
  let ended: Record<string, string> | undefined;
  for (const [key, each] of Object.entries(frame.invoked)) {
    const invocation = draft.invocations.find(each);
    if (!invocation || invocation.abandoned)
      ended = { ...ended, [key]: workflow.invokes.get(key)?.name ?? key };
  }
  if (ended || frame.ended) draft.frames.update(id, { ended });
}

function carryOut(
  draft: Draft,
  id: number,
  workflow: Workflow,
  request: Request,
  sends: (() => Job | undefined)[],
): void {
  const frame = draft.frames.get(id);
  switch (request.type) {
    case 'taken':
      return;
    case 'invoke':
      // By way of a history state, XState can enter a state that it has not left.
      stopSteps(draft, [frame.invoked[request.key] ?? 0]);
      return invoke(draft, frame, request.key, request.input);
    case 'leave': {
      const { [request.key]: invocation, ...invoked } = frame.invoked;
      draft.frames.update(id, { invoked });
      return stopSteps(draft, invocation ? [invocation] : []);
    }
    case 'stopChild':
      return stopSteps(draft, [childNamed(workflow, frame, request.child) ?? 0]);
    case 'tagged':
      return tag(draft, frame, request.tags, request.state);
    case 'send':
      return send(draft, frame, workflow, request, sends);
    case 'cancel':
      return cancelDelay(draft, frame, request.name);
    case 'emit':
      return draft.log({ type: 'event.emitted', event: freeze(request.event, 'event') });
    case 'action':
      draft.actions.push(request.run);
  }
}

/** Records a visit to an invoke's step, and queues its beginning. */
export function invoke(draft: Draft, frame: Frame, key: string, given: unknown): void {
  const route = [...frame.route, key];
  const definition = workflowAt(draft.workflow, frame.route).invokes.get(key);
  const { traits } = stepOf(draft.workflow, { route, within: [] });
  const { id } = draft.invocations.set({
    id: draft.nextId(),
    state: scopeOf(frame.route) + (definition?.state ?? key),
    frame: frame.id,
    route,
    within: [],
    step: definition?.name ?? key,
    kind: traits.kind,
    input: freeze(given, `the input of "${definition?.name}"`),
    admitted: false,
    startedAt: draft.now,
    tasks: [],
    retries: 0,
    ...(frame.item && { item: frame.item }),
  });
  draft.frames.update(frame.id, { invoked: { ...frame.invoked, [key]: id } });
  draft.jobs.push({ type: 'begin', invocation: id });
}

function childNamed(workflow: Workflow, frame: Frame, id: string): number | undefined {
  return (
    Object.entries(frame.invoked).find(([key]) => workflow.invokes.get(key)?.id === id)?.[1] || undefined
  );
}

function tag(draft: Draft, frame: Frame, tags: readonly string[], state: string): void {
  if (tags.includes('recovered')) clearWithin(draft, frame.id);
  const worst = taggedOutcome(tags);
  if (worst && frame.tagged?.tag !== 'incomplete' && frame.tagged?.tag !== worst) {
    draft.frames.update(frame.id, { tagged: { tag: worst, state } });
  }
}

function send(
  draft: Draft,
  frame: Frame,
  workflow: Workflow,
  { to, delay, name, ...request }: Extract<Request, { type: 'send' }>,
  sends: (() => Job | undefined)[],
): void {
  const event = freeze(request.event, 'event');
  const recipient = (): number | undefined => frameOf(draft, draft.frames.get(frame.id), workflow, to);
  const known = recipient();
  const post = (target: number | undefined): Job | undefined => {
    if (target === undefined)
      throw new RangeError(`sendTo found no running child "${typeof to === 'object' ? to.child : to}".`);
    if (delay === undefined) return { type: 'send', frame: target, event };
    const command = { type: 'delay', at: draft.appliedAt + delay, event, to: target, name } as const;
    addTask(draft, {
      owner: frame.id,
      slot: timerState(draft.frames.get(frame.id), workflow, name),
      command,
    });
    return undefined;
  };
  // A delay is stored at once, so that a `cancel` later in the same macrostep finds it.
  if (known !== undefined && delay !== undefined) post(known);
  else sends.push(() => post(known ?? recipient()));
}

function frameOf(draft: Draft, frame: Frame, workflow: Workflow, to: Recipient): number | undefined {
  if (to === 'self') return frame.id;
  return to === 'parent' ? draft.invocations.find(frame.id)?.frame : childNamed(workflow, frame, to.child);
}

/** The state that an `after` timer belongs to; for any other delay, where the chart stood. */
function timerState(frame: Frame, workflow: Workflow, name: string | undefined): string {
  const state = name === undefined ? undefined : instrumented(workflow).afterStates.get(name);
  return state === undefined ? stateOf(frame) : scopeOf(frame.route) + state;
}

function cancelDelay(draft: Draft, frame: Frame, name: string): void {
  if (frame.fired.includes(name))
    draft.frames.update(frame.id, { fired: frame.fired.filter((each) => each !== name) });
  for (const id of frame.timers) {
    const task = draft.tasks.get(id);
    if (task.command.type === 'delay' && task.command.name === name) dropTask(draft, task);
  }
}

function finishRun(draft: Draft, frame: Frame, output: Data): void {
  const parsed = parse(draft.workflow.output, output);
  if (parsed.ok) draft.run.output = parsed.value;
  // A run that gave up, or was cancelled, owes no output.
  if (parsed.ok || frame.tagged || draft.run.cancelled) return endRun(draft, null);
  const fix = output === undefined ? '. Give the machine an `output` function, beside its `states`.' : '';
  const message = `The workflow's output is not valid: ${parsed.message}${fix}`;
  endRun(draft, {
    code: 'invalid_output',
    message,
    details: { issues: parsed.issues },
    state: stateOf(frame),
  });
}
