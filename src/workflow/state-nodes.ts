import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import type { Trigger } from '../core/chart.ts';
import { parseDuration } from '../core/duration.ts';

/** A transition of XState's, with the id that the chart and the log know it by. */
type NodeTransition = {
  readonly id: string;
  readonly trigger: Trigger;
  readonly definition: AnyTransitionDefinition;
};

/** Every state, parents first. */
export function stateNodes(machine: AnyStateMachine): AnyStateNode[] {
  const within = (node: AnyStateNode): AnyStateNode[] => [
    node,
    ...Object.values(node.states).flatMap(within),
  ];
  return within(machine.root);
}

export function pathOf(node: AnyStateNode): string {
  return node.path.map((key) => key.replace(/[./\\]/g, '\\$&')).join('.');
}

export function invokeKey(node: AnyStateNode, index: number): string {
  return index === 0 ? pathOf(node) : `${pathOf(node)}[${index}]`;
}

/** Leaves out forbidden transitions (`on: { X: undefined }`), which stop an event and do nothing. */
export function transitionsOf(node: AnyStateNode): NodeTransition[] {
  const groups: [string, AnyTransitionDefinition[]][] = [...node.transitions, ['', node.always ?? []]];
  return groups.flatMap(([event, definitions]) =>
    definitions.flatMap((definition, index) => {
      if (!definition.target && definition.actions.length === 0 && !event.startsWith('xstate.')) return [];
      const trigger = triggerOf(node, event, definition);
      return [{ id: `${labelOf(pathOf(node), trigger)}:${index}`, trigger, definition }];
    }),
  );
}

function triggerOf(node: AnyStateNode, event: string, definition: AnyTransitionDefinition): Trigger {
  if (event === '') return { type: 'always' };
  if (event === `xstate.done.state.${node.id}`) return { type: 'final' };
  if ('delay' in definition && event.startsWith('xstate.after.')) {
    const delay = String(definition.delay);
    const named: unknown = node.machine.implementations.delays[delay];
    return { type: 'after', delay, ms: parseDuration(named ?? definition.delay) };
  }
  for (const [index, { id }] of node.invoke.entries()) {
    if (event === `xstate.done.actor.${id}`) return { type: 'done', invoke: invokeKey(node, index) };
    if (event === `xstate.error.actor.${id}`) return { type: 'error', invoke: invokeKey(node, index) };
  }
  return { type: 'event', event };
}

function labelOf(path: string, trigger: Trigger): string {
  if (trigger.type === 'event') return `${path}:on ${trigger.event}`;
  if (trigger.type === 'after') return `${path}:after ${trigger.delay}`;
  return `${'invoke' in trigger ? trigger.invoke : path}:${trigger.type}`;
}
