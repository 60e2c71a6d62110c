import type { AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { field } from '../core/data.ts';
import { pathOf } from '../workflow/state-nodes.ts';
import type { ChartFunction } from './provenance/tracker.ts';

/*
 * Most transitions leave nothing to decide: one plain state hands over to the next, and some fields are assigned.
 * XState would work out the same exits and entries each time, for a sixth of a step's cost, so they are listed once.
 * Anything else is XState's to compute.
 */

/** An `assign`, or the `params` of one of the instrumentation's marks. */
type ShortcutAction = { readonly assign: ChartFunction } | { readonly mark: unknown };

/** A whole macrostep: its actions in order, and the active states after it. */
export type Shortcut = { readonly actions: readonly ShortcutAction[]; readonly active: readonly string[] };

/** By event type, the shortcuts out of a state of an instrumented machine. */
export function shortcutsFrom(source: AnyStateNode, markType: string): Map<string, Shortcut> {
  const shortcuts = new Map<string, Shortcut>();
  const around = ancestorsOf(source);
  if (source.type !== 'atomic' || around.some(({ type, always }) => type !== 'compound' || always))
    return shortcuts;
  for (const [event, [first]] of source.transitions) {
    const target = first && !event.includes('*') && siblingOf(source, first);
    if (!target) continue;
    const all = [...source.exit, ...first.actions, ...target.entry];
    const actions = all.flatMap((action) => toAction(action, markType) ?? []);
    const active = [...around.slice(1), target].map(pathOf);
    if (actions.length === all.length) shortcuts.set(event, { actions, active });
  }
  return shortcuts;
}

/** From the root down. */
function ancestorsOf({ parent }: AnyStateNode): AnyStateNode[] {
  return parent ? [...ancestorsOf(parent), parent] : [];
}

/** The other plain state that a transition always enters, if the macrostep ends there. */
function siblingOf(
  source: AnyStateNode,
  { guard, target = [] }: AnyTransitionDefinition,
): AnyStateNode | undefined {
  const [only] = target;
  if (guard !== undefined || target.length !== 1 || only === source) return undefined;
  return only?.type === 'atomic' && only.parent === source.parent && !only.always ? only : undefined;
}

function toAction(action: unknown, markType: string): ShortcutAction | undefined {
  const type = field(action, 'type');
  if (type === markType) return { mark: field(action, 'params') };
  // The instrumentation has made every assignment a function.
  if (type === 'xstate.assign' && field(action, 'resolve'))
    return { assign: field(action, 'assignment') as ChartFunction };
  return undefined;
}
