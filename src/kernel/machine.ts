import type { AnyActorScope, AnyEventObject, AnyMachineSnapshot, AnyStateNode, StateValue } from 'xstate';
import { type Data, freeze } from '../core/data.ts';
import { parseDuration } from '../core/duration.ts';
import { KeelsonError } from '../core/errors.ts';
import { memoize } from '../core/memoize.ts';
import type { Workflow } from '../core/workflow.ts';
import { type Instrumented, instrumented, type InvokeInput, MARK, type Mark } from './instrument.ts';
import type { Taint } from './provenance/taint.ts';
import { activeTracker, type TaintInput, Tracker, tracking } from './provenance/tracker.ts';
import type { Shortcut } from './shortcuts.ts';
import type { Position } from './state.ts';

/** An event's target: the chart itself, its parent, or the child with this invoke id. */
export type Recipient = 'self' | 'parent' | { readonly child: string };

/** What a chart asked for in one macrostep, in order. */
export type Request =
  | Mark
  | {
      readonly type: 'send';
      readonly to: Recipient;
      readonly event: unknown;
      readonly taint: Taint;
      readonly delay?: number;
      readonly name?: string;
    }
  | { readonly type: 'cancel'; readonly name: string }
  | { readonly type: 'stopChild'; readonly child: string }
  | { readonly type: 'emit'; readonly event: unknown }
  | { readonly type: 'action'; readonly run: () => unknown };

export type Macrostep = {
  readonly position: Position;
  readonly requests: readonly Request[];
  readonly done: boolean;
  readonly output: unknown;
  readonly taints: { readonly context: Taint; readonly output: Taint };
};

const UNTAINTED = { context: undefined, output: undefined };

/** Parallel regions multiply the sets of active states. */
const MAX_SNAPSHOTS = 1000;

/** Throws whatever the chart's code throws, as does `takeEvent`. */
export function enterChart(workflow: Workflow, input: Data, isChild: boolean, taints: TaintInput): Macrostep {
  const copy = instrumented(workflow);
  const requests: Request[] = [];
  const tracker = trackerFor(taints);
  const snapshot = tracking(tracker, () =>
    copy.machine.getInitialSnapshot(actorScope(requests, isChild), input),
  );
  if (snapshot.status === 'error') throw snapshot.error;
  return macrostep(copy, snapshot, requests, undefined, tracker);
}

export function takeEvent(
  workflow: Workflow,
  position: Position,
  event: AnyEventObject,
  isChild: boolean,
  taints: TaintInput,
): Macrostep {
  const copy = instrumented(workflow);
  const requests: Request[] = [];
  const tracker = trackerFor(taints, event);
  const shortcut = copy.shortcuts.get(position.active.at(-1) ?? '')?.get(event.type);
  // A history state can leave more states active than the chart allows, and XState refuses to assign to no context.
  if (shortcut?.active.length === position.active.length && position.context)
    return tracking(tracker, () => takeShortcut(shortcut, position, event, isChild, tracker));
  const before = snapshotAt(copy, position);
  const after = tracking(tracker, () =>
    copy.machine.transition(before, event, actorScope(requests, isChild)),
  );
  if (after.status === 'error') throw after.error;
  return macrostep(
    copy,
    after,
    requests,
    after.historyValue === before.historyValue ? position : undefined,
    tracker,
  );
}

/** Calls each function with the arguments that XState would give it. */
function takeShortcut(
  { actions, active }: Shortcut,
  before: Position,
  event: AnyEventObject,
  isChild: boolean,
  tracker: Tracker | undefined,
): Macrostep {
  const requests: Request[] = [];
  let context: unknown = before.context;
  for (const action of actions) {
    if ('assign' in action) {
      const args = { context, event, spawn: system._bookId, self: isChild ? CHILD : ROOT, system };
      context = Object.assign({}, context, action.assign(args, undefined));
    } else requests.push(typeof action.mark === 'function' ? action.mark({ context, event }) : action.mark);
  }
  const position = { active, history: before.history, context: freeze(context, 'context') };
  return { position, requests, done: false, output: undefined, taints: tracker ?? UNTAINTED };
}

function trackerFor(taints: TaintInput, event?: object): Tracker | undefined {
  return (taints.context ?? taints.event) && new Tracker(taints, event);
}

/** Whether the event would take a transition that does something. */
export function handles(workflow: Workflow, position: Position, event: AnyEventObject): boolean {
  const copy = instrumented(workflow);
  return snapshotAt(copy, position).can(event);
}

export function stateValue(workflow: Workflow, position: Position): StateValue {
  return snapshotAt(instrumented(workflow), position).value;
}

/** The position that a state value stands for, with initial states filled in. Throws if there is none. */
export function positionAt(workflow: Workflow, value: StateValue, rest: Omit<Position, 'active'>): Position {
  const copy = instrumented(workflow);
  const { _nodes: nodes } = copy.machine.resolveState({ value, context: {} });
  return { ...rest, active: pathsOf(copy, nodes) };
}

/** Evaluates an invoke's `input` during an upgrade. There is no event, so one that reads it may throw. */
export function invokeInput(
  workflow: Workflow,
  key: string,
  context: Data,
  taints?: TaintInput,
): InvokeInput | undefined {
  const args = { context, event: { type: 'keelson.upgrade' } };
  return tracking(taints && trackerFor(taints), () => instrumented(workflow).inputs.get(key)?.(args));
}

/** The `after` timers that entering this position would have set. */
export function afterTimers(
  workflow: Workflow,
  position: Position,
): { name: string; state: string; delay: number }[] {
  const { machine, nodes } = instrumented(workflow);
  const timers = ['', ...position.active].flatMap((state) =>
    (nodes.get(state)?.after ?? []).map(({ eventType: name, delay }) => {
      const given: unknown = typeof delay === 'string' ? machine.implementations.delays[delay] : delay;
      const args = { context: position.context, event: { type: 'keelson.upgrade' } };
      return { name, state, delay: toDelay(typeof given === 'function' ? given(args) : given) };
    }),
  );
  return [...new Map(timers.map((timer) => [timer.name, timer])).values()];
}

function macrostep(
  copy: Instrumented,
  snapshot: AnyMachineSnapshot,
  requests: Request[],
  sameHistory: Position | undefined,
  tracker: Tracker | undefined,
): Macrostep {
  const position = {
    active: pathsOf(copy, snapshot._nodes),
    history: sameHistory?.history ?? historyOf(copy, snapshot),
    context: freeze(snapshot.context, 'context'),
  };
  const done = snapshot.status === 'done';
  return { position, requests, done, output: snapshot.output, taints: tracker ?? UNTAINTED };
}

function pathsOf({ paths }: Instrumented, nodes: readonly AnyStateNode[]): string[] {
  return nodes.map((node) => paths.get(node) ?? '').filter((path) => path !== '');
}

function historyOf(copy: Instrumented, snapshot: AnyMachineSnapshot): Position['history'] {
  const history = Object.entries(snapshot.historyValue).map(([id, nodes]) => {
    const node = [...copy.paths.keys()].find((each) => each.id === id);
    return [node && copy.paths.get(node), pathsOf(copy, nodes)];
  });
  return Object.fromEntries(history);
}

function snapshotAt(copy: Instrumented, position: Position): AnyMachineSnapshot {
  const { machine, nodes, children, snapshots } = copy;
  const find = (paths: readonly string[]): AnyStateNode[] => paths.flatMap((path) => nodes.get(path) ?? []);
  if (snapshots.size >= MAX_SNAPSHOTS) snapshots.clear();
  const resolved = memoize(snapshots, JSON.stringify(position.active), () => {
    const active = find(position.active);
    const value = valueOf(machine.root, withAncestors(active));
    return { ...machine.resolveState({ value, context: {} }), _nodes: [machine.root, ...active], children };
  });
  // History that names a state which is gone is forgotten, so the default target applies.
  const history = Object.entries(position.history)
    .filter(([path, paths]) => nodes.has(path) && paths.every((each) => nodes.has(each)))
    .map(([path, paths]) => [nodes.get(path)?.id, find(paths)]);
  return { ...resolved, context: position.context || {}, historyValue: Object.fromEntries(history) };
}

/** After a transition to a history state, XState can list a state without those around it. They come last in its order. */
function withAncestors(active: readonly AnyStateNode[]): AnyStateNode[] {
  const all = new Set(active);
  for (const node of active) for (let { parent } = node; parent; parent = parent.parent) all.add(parent);
  return [...all];
}

function valueOf(node: AnyStateNode, active: readonly AnyStateNode[]): StateValue {
  const inside = active.filter((each) => each.parent === node);
  return Object.fromEntries(inside.map((each) => [each.key, valueOf(each, active)]));
}

const ignore = (): void => {};

const refuse = (what: string, instead: string) => (): never => {
  throw new KeelsonError('not_durable', `${what} cannot be stored. ${instead}`);
};

const system = {
  _sendInspectionEvent: ignore,
  // The first thing that a new actor asks of its system.
  _bookId: refuse('An actor from spawn()', 'Use invoke, or fanOut for a list.'),
  get: refuse('A reference from system.get()', "Give the invoke an id, and use sendTo('id') and sendParent."),
};
const send = refuse('An event from self.send()', 'Use raise().');
const PARENT = { id: 'parent' };
const ROOT = { id: 'self', system, send };
const CHILD = { ...ROOT, _parent: PARENT };

type Executable = Parameters<AnyActorScope['actionExecutor']>[0];

function actorScope(requests: Request[], isChild: boolean): AnyActorScope {
  const scope = {
    self: isChild ? CHILD : ROOT,
    id: 'self',
    sessionId: 'self',
    system,
    logger: console.log,
    defer: ignore,
    emit: ignore,
    stopChild: ignore,
    actionExecutor(action: Executable): void {
      const request = requestOf(action);
      if (request) requests.push(request);
    },
  };
  // A transition only computes, so it uses no more of a scope than this.
  return scope as unknown as AnyActorScope;
}

type Params = {
  readonly id?: string;
  readonly sendId: string;
  readonly event: unknown;
  readonly delay?: unknown;
  readonly to?: { readonly id: string };
};

function requestOf({ type, params, info, exec }: Executable): Request | undefined {
  // XState types `params` as unknown. Each case reads what the built-in of that type resolves to.
  const given = params as Params;
  switch (type) {
    case MARK:
      return params as Mark;
    case 'xstate.raise':
      // Without a delay, XState has already handled it.
      return given.delay === undefined ? undefined : sendRequest('self', given);
    case 'xstate.sendTo':
      return sendRequest(recipientOf(given.to), given);
    case 'xstate.cancel':
      return { type: 'cancel', name: given.sendId };
    case 'xstate.stopChild':
      return params && given.id ? { type: 'stopChild', child: given.id } : undefined;
    case 'xstate.emit':
      return { type: 'emit', event: given.event };
    case 'xstate.spawnChild':
      return system._bookId();
    default:
      return exec && { type: 'action', run: () => exec(info, params) };
  }
}

function recipientOf(actor: Params['to']): Recipient {
  if (actor === PARENT) return 'parent';
  return !actor || actor === ROOT || actor === CHILD ? 'self' : { child: actor.id };
}

function sendRequest(to: Recipient, { event, delay, id }: Params): Request {
  const taint = activeTracker()?.eventTaint(event);
  return {
    type: 'send',
    to,
    event,
    taint,
    name: id,
    delay: delay === undefined ? undefined : toDelay(delay),
  };
}

// Far enough to mean never, and near enough that the time it gives is still a valid Date.
const MAX_DELAY = 1000 * 365 * 86_400_000;

function toDelay(delay: unknown): number {
  // A time that has already passed, as in `dueAt - Date.now()`, is due at once.
  const ms = typeof delay === 'number' ? parseDuration(Math.min(Math.max(delay, 0), MAX_DELAY)) : undefined;
  if (ms === undefined) throw new TypeError(`A computed delay must be milliseconds, not ${String(delay)}.`);
  return Math.round(ms);
}
