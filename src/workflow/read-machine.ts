import type { AnyStateMachine, AnyStateNode } from 'xstate';
import {
  type Chart,
  type ChartAction,
  type ChartGuard,
  type ChartState,
  chartStep,
  type ChartTransition,
} from '../core/chart.ts';
import { field, freeze, isRecord, own } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import { KeelsonError } from '../core/errors.ts';
import { codesOf } from '../core/failure.ts';
import type { Invoke, Workflow } from '../core/workflow.ts';
import { type AsWorkflow, readActor } from './read-actor.ts';
import { invokeKey, pathOf, stateNodes, transitionsOf } from './state-nodes.ts';

type Reader = { readonly machine: AnyStateMachine; readonly where: string };

/** Reads a machine into a chart, and refuses what could not run. */
export function readMachine(
  {
    name,
    machine,
    version,
    labelled,
  }: Pick<Workflow, 'name' | 'machine' | 'version'> & { labelled: boolean },
  asWorkflow: AsWorkflow,
): { chart: Chart; invokes: ReadonlyMap<string, Invoke> } {
  const { context } = machine.config;
  // Frozen, a static context cannot leak one run's changes into the next.
  if (typeof context === 'object') freeze(context, `Workflow "${name}": context`);

  const invokes = new Map<string, Invoke>();
  const states: ChartState[] = [];
  const transitions: ChartTransition[] = [];
  for (const node of stateNodes(machine)) {
    const reader = {
      machine,
      where: `Workflow "${name}", ${node.parent ? `state "${pathOf(node)}"` : 'root state'}`,
    };
    const own = readInvokes(reader, node, asWorkflow);
    for (const invoke of own) invokes.set(invoke.key, invoke);
    states.push(readState(reader, node, own));
    transitions.push(...readTransitions(reader, node));
  }
  // The round trip drops undefined fields, so a stored chart equals this one.
  const json = JSON.stringify({ name, states, transitions });
  // A new hash has the waiting runs upgraded, and so given their labels.
  const hash = digest(labelled ? [version, json, 'labels'] : [version, json]);
  return { chart: { ...JSON.parse(json), hash }, invokes };
}

function readInvokes({ machine, where }: Reader, node: AnyStateNode, asWorkflow: AsWorkflow): Invoke[] {
  const configs = [node.config.invoke ?? []].flat();
  return node.invoke.map(({ id, onSnapshot }, index) => {
    const { src, id: givenId } = configs[index] ?? {};
    const key = invokeKey(node, index);
    const name = typeof src === 'string' ? src : (givenId ?? key);
    if (onSnapshot) {
      throw new KeelsonError(
        'not_durable',
        `${where}: onSnapshot cannot be stored. Have the child use sendParent.`,
      );
    }
    const logic: unknown = typeof src === 'string' ? own(machine.implementations.actors, src) : src;
    return {
      key,
      state: pathOf(node),
      id,
      name,
      step: readActor(logic, `${where}: actor "${name}"`, asWorkflow),
    };
  });
}

function readState(reader: Reader, node: AnyStateNode, invokes: readonly Invoke[]): ChartState {
  const allow: unknown = node.meta?.allow;
  return {
    path: pathOf(node),
    key: node.key,
    parent: node.parent && pathOf(node.parent),
    type: node.type,
    history: node.type === 'history' ? node.history || 'shallow' : undefined,
    initial: initialOf(node).map(pathOf),
    tags: node.tags,
    description: node.description,
    allow: Object.fromEntries(
      Object.entries(isRecord(allow) ? allow : {}).map(([rule, why]) => [
        rule,
        typeof why === 'string' ? why : '',
      ]),
    ),
    entry: readActions(reader, [node.config.entry ?? []].flat()),
    exit: readActions(reader, [node.config.exit ?? []].flat()),
    invokes: invokes.map(({ key, step, name }) => ({ key, step: chartStep(step, name) })),
  };
}

function initialOf(node: AnyStateNode): readonly AnyStateNode[] {
  if (node.type === 'compound') return node.initial.target;
  const { target } = node.config;
  if (node.type !== 'history' || typeof target !== 'string' || !node.parent) return [];
  return [
    node.machine.getStateNodeById(
      target.startsWith('#') ? target : `#${node.parent.id.replaceAll('.', '\\.')}.${target}`,
    ),
  ];
}

function readTransitions(reader: Reader, node: AnyStateNode): ChartTransition[] {
  return transitionsOf(node).map(({ id, trigger, definition }) => {
    if (
      trigger.type === 'after' &&
      trigger.ms === undefined &&
      !own(reader.machine.implementations.delays, trigger.delay)
    ) {
      throw new KeelsonError(
        'invalid_workflow',
        `${reader.where}: after "${trigger.delay}" is no duration and no named delay. Write it like '30s' or '3d', or add it to the delays of chart() or setup().`,
      );
    }
    if (trigger.type === 'event' && /^keelson\.(?!(cancel|\*)$)/.test(trigger.event)) {
      throw new KeelsonError(
        'invalid_workflow',
        `${reader.where}: nothing sends "${trigger.event}". Keelson's only event is "keelson.cancel".`,
      );
    }
    return {
      id,
      source: pathOf(node),
      targets: definition.target?.map(pathOf) ?? [],
      trigger,
      guard: definition.guard ? readGuard(reader, definition.guard) : undefined,
      actions: readActions(reader, definition.actions),
      reenter: definition.reenter,
      description: definition.description,
    };
  });
}

function readGuard(reader: Reader, guard: unknown): ChartGuard {
  if (typeof guard === 'function') {
    const operands = field(guard, 'guards');
    if (Array.isArray(operands)) {
      return {
        name: combinator(field(guard, 'check')),
        operands: operands.map((each) => readGuard(reader, each)),
      };
    }
    if ('stateValue' in guard) return { name: 'stateIn', params: JSON.stringify(guard.stateValue) };
    const failedWith = codesOf(guard);
    return failedWith ? { failedWith } : { source: String(guard) };
  }
  const name = String(typeof guard === 'string' ? guard : field(guard, 'type'));
  const named: unknown = own(reader.machine.implementations.guards, name);
  if (!named) {
    throw new KeelsonError(
      'invalid_workflow',
      `${reader.where}: guard "${name}" is not defined. Add it to the guards of chart() or setup().`,
    );
  }
  const inner = readGuard(reader, named);
  const params = field(guard, 'params');
  return {
    ...(inner.name ? { operands: [inner] } : inner),
    name,
    params: typeof params === 'function' ? String(params) : JSON.stringify(params),
  };
}

/** XState keeps no name for `and`, `or` and `not`, so ask the combinator itself. */
function combinator(check: unknown): string {
  const holds = (...values: boolean[]): unknown =>
    typeof check === 'function' && check({ machine: {} }, {}, { guards: values.map((value) => () => value) });
  if (holds(false)) return 'not';
  return holds(true, false) ? 'or' : 'and';
}

function readActions({ machine, where }: Reader, actions: readonly unknown[]): ChartAction[] {
  return actions.map((action) => {
    const name =
      typeof action === 'function'
        ? undefined
        : String(typeof action === 'string' ? action : field(action, 'type'));
    const implementation: unknown = name === undefined ? action : own(machine.implementations.actions, name);
    const builtin = field(implementation, 'resolve') ? String(field(implementation, 'type')) : undefined;
    if (builtin === 'xstate.spawnChild') {
      throw new KeelsonError(
        'not_durable',
        `${where}: spawnChild cannot be stored. Use invoke, or fanOut for a list.`,
      );
    }
    const event = field(field(implementation, 'event'), 'type');
    return {
      type: name ?? builtin ?? 'inline',
      builtin: name === undefined ? undefined : builtin,
      event: typeof event === 'string' ? event : undefined,
    };
  });
}
