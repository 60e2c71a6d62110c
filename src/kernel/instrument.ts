import type { AnyMachineSnapshot, AnyStateMachine, AnyStateNode } from 'xstate';
import { parseDuration } from '../core/duration.ts';
import { OUTCOME_TAGS } from '../core/tags.ts';
import type { Workflow } from '../core/workflow.ts';
import { invokeKey, pathOf, stateNodes, transitionsOf } from '../workflow/state-nodes.ts';
import { traced, tracedAction } from './provenance/actions.ts';
import type { Taint } from './provenance/taint.ts';
import { activeTracker } from './provenance/tracker.ts';
import { type Shortcut, shortcutsFrom } from './shortcuts.ts';

/*
 * This file, machine.ts, shortcuts.ts and provenance/actions.ts are the only ones that depend on how XState runs a machine.
 * test/kernel/differential.test.ts checks them against `createActor`.
 */

/** What the instrumentation reports from inside a macrostep. */
export type Mark =
  | { readonly type: 'taken'; readonly id: string }
  | { readonly type: 'tagged'; readonly tags: readonly string[]; readonly state: string }
  | { readonly type: 'invoke'; readonly key: string; readonly input: unknown; readonly taint: Taint }
  | { readonly type: 'leave'; readonly key: string };

export const MARK = 'keelson.mark';

type MapperArgs = { readonly context: unknown; readonly event: unknown };

export type InvokeInput = { readonly input: unknown; readonly taint: Taint };

/** A private copy of a workflow's machine that starts no actors, and reports through actions instead. */
export type Instrumented = {
  readonly machine: AnyStateMachine;
  readonly nodes: ReadonlyMap<string, AnyStateNode>;
  readonly paths: ReadonlyMap<AnyStateNode, string>;
  /** Stand-ins for the actors that `sendTo` and `stopChild` can name. */
  readonly children: Readonly<Record<string, { readonly id: string }>>;
  /** The state that each `after` timer belongs to, by the timer's name. */
  readonly afterStates: ReadonlyMap<string, string>;
  /** By invoke key. */
  readonly inputs: ReadonlyMap<string, (args: MapperArgs) => InvokeInput>;
  /** By state, and then by event type. */
  readonly shortcuts: ReadonlyMap<string, ReadonlyMap<string, Shortcut>>;
  /** A snapshot for each set of active states met so far. To resolve one costs more than a transition does. */
  readonly snapshots: Map<string, AnyMachineSnapshot>;
};

const MAX_MICROSTEPS = 10_000;

const cache = new WeakMap<AnyStateMachine, Instrumented>();

export function instrumented(workflow: Workflow): Instrumented {
  let found = cache.get(workflow.machine);
  if (!found) cache.set(workflow.machine, (found = instrument(workflow)));
  return found;
}

function instrument(workflow: Workflow): Instrumented {
  const named = Object.entries(workflow.machine.implementations.actions);
  const actions = Object.fromEntries(named.map(([name, action]) => [name, tracedAction(action)]));
  const machine = workflow.machine.provide({ actions, delays: durationDelays(workflow) });
  const { config } = machine;
  if (typeof config.context === 'function') {
    const context = traced(config.context, (tracker, value, taint) => tracker.assigned(value, taint));
    Reflect.set(machine, 'config', { ...config, context });
  }
  machine.options.maxIterations = Math.min(machine.options.maxIterations ?? Infinity, MAX_MICROSTEPS);
  const nodes = new Map(stateNodes(machine).map((node) => [pathOf(node), node]));
  const children: Record<string, { id: string }> = {};
  const inputs = new Map<string, (args: MapperArgs) => InvokeInput>();

  for (const [state, node] of nodes) {
    traceState(node);
    for (const { id, definition } of transitionsOf(node)) {
      definition.actions = [
        mark({ type: 'taken', id }),
        ...definition.actions.map((each) => tracedAction(each)),
      ];
    }
    const tags = OUTCOME_TAGS.filter((tag) => node.tags.includes(tag));
    if (tags.length > 0) node.entry.push(mark({ type: 'tagged', tags, state }));

    for (const [index, { id, input }] of node.invoke.entries()) {
      const key = invokeKey(node, index);
      const inputOf = (args: MapperArgs): InvokeInput => {
        const value: unknown = typeof input === 'function' ? Reflect.apply(input, undefined, [args]) : input;
        return { input: value, taint: activeTracker()?.trace(input, args, undefined, value) };
      };
      inputs.set(key, inputOf);
      node.entry.push(mark((args) => ({ type: 'invoke', key, ...inputOf(args) })));
      node.exit.push(mark({ type: 'leave', key }));
      if (id !== `${index}.${node.id}`) children[id] = { id };
    }
    // XState would build an actor for each invoke, and run a child's context factory for nothing.
    Object.defineProperty(node, 'invoke', { value: [] });
  }
  // An entry action of the initial state may already send to a child.
  const blank = Reflect.get(machine, '_getPreInitialState').bind(machine);
  Reflect.set(machine, '_getPreInitialState', (...args: unknown[]) => ({ ...blank(...args), children }));

  const paths = new Map([...nodes].map(([path, node]) => [node, path]));
  const afterStates = new Map(
    [...nodes].flatMap(([path, node]) => node.after.map(({ eventType }) => [eventType, path])),
  );
  const shortcuts = new Map([...nodes].map(([path, node]) => [path, shortcutsFrom(node, MARK)]));
  return { machine, nodes, paths, children, afterStates, inputs, shortcuts, snapshots: new Map() };
}

function traceState(node: AnyStateNode): void {
  node.entry = node.entry.map((action) => tracedAction(action));
  node.exit = node.exit.map((action) => tracedAction(action));
  if (node.type === 'compound')
    node.initial.actions = node.initial.actions.map((action) => tracedAction(action));
  if (typeof node.output !== 'function') return;
  node.output = traced(node.output, (tracker, value, taint) => {
    if (node.parent) tracker.completed(value, taint);
    else tracker.output = taint;
  });
}

function mark(params: Mark | ((args: MapperArgs) => Mark)): { type: string; params: typeof params } {
  return { type: MARK, params };
}

/** To XState, `'3d'` is the name of a delay, and one that it does not know fires at once. */
function durationDelays({ machine }: Workflow): Record<string, number> {
  const named: Record<string, unknown> = machine.implementations.delays;
  const actions = stateNodes(machine).flatMap((node) => [
    ...node.entry,
    ...node.exit,
    ...transitionsOf(node).flatMap(({ definition }) => definition.actions),
  ]);
  const delays: Record<string, number> = {};
  for (const action of [...actions, ...Object.values(machine.implementations.actions)]) {
    const name: unknown = typeof action === 'function' ? Reflect.get(action, 'delay') : undefined;
    if (typeof name !== 'string') continue;
    const ms = parseDuration(named[name] ?? name);
    if (ms !== undefined) delays[name] = ms;
  }
  return delays;
}
