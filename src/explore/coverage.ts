import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { chartsOf, isInside, itemStep, transitionsIn } from './charts.ts';
import { AUTOMATIC, isPlainer, itemOf, labelsTo, type Node, progressAt } from './node.ts';
import { clausesOf } from './samples/clues.ts';

type Transition = ReturnType<typeof transitionsIn>[number];

/** A transition that no path takes. `nearest` is a node in its state, if any got there. */
export type Miss = { readonly transition: Transition; readonly nearest: Node | undefined };

/**
 * What a path that comes this way covers: its transitions, and how its step ended. Without the latter,
 * an empty list would cover a fan-out and no item would ever run.
 */
export function covers(node: Node): readonly string[] {
  const { move, fault, detours } = node;
  const { taken } = progressAt(node);
  if (!move || !('step' in move) || move.type === 'auto' || fault || detours >= AUTOMATIC) return taken;
  const edited = move.type === 'approve' && move.value !== undefined;
  const several = itemOf(move) > 0 && move.type === 'output' ? [`${move.state.split('/')[0]} several`] : [];
  return [...taken, `${move.state} ${move.step} ${move.type} ${edited}`, ...several];
}

/** For each thing that was covered, the node that covered it by the plainest way. */
export function witnessesIn(nodes: readonly Node[]): Map<string, Node> {
  const witnesses = new Map<string, Node>();

  for (const node of nodes) {
    for (const id of covers(node)) {
      const known = witnesses.get(id);
      if (!known || (!node.fault && isPlainer(node, known))) witnesses.set(id, node);
    }
  }
  return witnesses;
}

export function missesIn(
  workflow: Workflow,
  nodes: readonly Node[],
  taken: ReadonlyMap<string, Node>,
): Miss[] {
  const all = transitionsIn(workflow);
  const missed = all.filter(({ id }) => !taken.has(id));
  const reached = new Map<string, Node>();
  const reach = (state: string, node: Node | undefined): void => {
    if (node && !reached.has(state)) reached.set(state, node);
  };
  for (const node of missed.length > 0 ? nodes : []) {
    if (!node.fault) for (const state of progressAt(node).states) reach(state, node);
  }
  // A state that `always` leaves at once is never where a run stands.
  for (const { id, source } of all) if (!taken.get(id)?.fault) reach(source, taken.get(id));
  return missed.map((transition) => ({
    transition,
    nearest: [...reached].find(([state]) => isInside(state, transition.source))?.[1],
  }));
}

/** Why a transition may have been missed, and what to add. */
export function hintFor(workflow: Workflow, { transition, nearest }: Miss): string {
  const { trigger, source, scope, guard } = transition;
  if (!nearest) return `No path reaches "${source}". Cover the transitions that lead to it first.`;
  const dead = 'If there is none, the branch is dead: remove it.';
  switch (trigger.type) {
    case 'done': {
      const invoke = chartsOf(workflow)
        .find((each) => each.scope === scope)
        ?.workflow.invokes.get(trigger.invoke);
      const step = invoke && itemStep(invoke.step).traits.child ? 'the steps inside' : 'the step';
      return `Add an output that takes it to the samples of ${step} "${invoke?.name}", or of the step that sets what its guard reads. ${dead}`;
    }
    case 'error':
      return clausesOf(guard).join().includes('visit_limit')
        ? 'No path used up the visits of its step. Check that the step has maxVisits, and that the loop can go round so often.'
        : `No failure of its step took it. Check that the step can fail that way, or add samples that set what its guard reads. ${dead}`;
    case 'event':
      return `No "${trigger.event}" event took it. Declare it in the workflow's events, with a schema that shows the values its guard wants. ${dead}`;
    case 'after':
      return 'Its timer never took it: an earlier one leaves the state first, or its guard never held.';
    default:
      return `Add samples that take it, to the workflow or to the step that sets what its guard reads. ${dead}`;
  }
}

/** Only a miss in a state that was reached is a finding: the others follow from those. */
export function uncovered(workflow: Workflow, miss: Miss): Finding[] {
  const { transition, nearest } = miss;
  if (!nearest) return [];
  const message = `No path takes "${transition.id}". ${hintFor(workflow, miss)}`;
  return [
    {
      rule: 'uncovered-transition',
      severity: 'warning',
      state: transition.source,
      message,
      path: labelsTo(nearest),
      basis: 'samples',
    },
  ];
}
