import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { parseDuration } from '../core/duration.ts';
import { OUTCOME_TAGS } from '../core/tags.ts';
import type { Workflow } from '../core/workflow.ts';
import { invokeKey, pathOf, stateNodes, transitionsOf } from '../workflow/state-nodes.ts';

/*
 * This file and machine.ts are the only ones that depend on how XState runs a machine.
 * test/kernel/differential.test.ts checks them against `createActor`.
 */

/** What the instrumentation reports from inside a macrostep. */
export type Mark =
  | { readonly type: 'taken'; readonly id: string }
  | { readonly type: 'tagged'; readonly tags: readonly string[]; readonly state: string }
  | { readonly type: 'invoke'; readonly key: string; readonly input: unknown }
  | { readonly type: 'leave'; readonly key: string };

export const MARK = 'keelson.mark';

type MapperArgs = { readonly context: unknown; readonly event: unknown };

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
  readonly inputs: ReadonlyMap<string, (args: MapperArgs) => unknown>;
};

const MAX_MICROSTEPS = 10_000;

const cache = new WeakMap<AnyStateMachine, Instrumented>();

export function instrumented(workflow: Workflow): Instrumented {
  let found = cache.get(workflow.machine);
  if (!found) cache.set(workflow.machine, (found = instrument(workflow)));
  return found;
}

function instrument(workflow: Workflow): Instrumented {
  const machine = workflow.machine.provide({ delays: durationDelays(workflow) });
  machine.options.maxIterations = Math.min(machine.options.maxIterations ?? Infinity, MAX_MICROSTEPS);
  const nodes = new Map(stateNodes(machine).map((node) => [pathOf(node), node]));
  const children: Record<string, { id: string }> = {};
  const inputs = new Map<string, (args: MapperArgs) => unknown>();

  for (const [state, node] of nodes) {
    for (const { id, definition } of transitionsOf(node)) {
      definition.actions = [mark({ type: 'taken', id }), ...definition.actions];
    }
    const tags = OUTCOME_TAGS.filter((tag) => node.tags.includes(tag));
    if (tags.length > 0) node.entry.push(mark({ type: 'tagged', tags, state }));

    for (const [index, { id, input }] of node.invoke.entries()) {
      const key = invokeKey(node, index);
      const inputOf = (args: MapperArgs): unknown =>
        typeof input === 'function' ? Reflect.apply(input, undefined, [args]) : input;
      inputs.set(key, inputOf);
      node.entry.push(mark((args) => ({ type: 'invoke', key, input: inputOf(args) })));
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
  return { machine, nodes, paths, children, afterStates, inputs };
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
