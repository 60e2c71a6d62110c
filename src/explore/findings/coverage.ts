import { silencer } from '../../check/silence.ts';
import { isCode, itemStep } from '../../core/chart.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { Finding } from '../../core/finding.ts';
import { invokesIn } from '../../core/invokes.ts';
import { memoize } from '../../core/memoize.ts';
import type { Workflow } from '../../core/workflow.ts';
import { isInside, transitionsIn } from '../charts.ts';
import { AUTO_APPROVAL_PENALTY, itemOf, type Node, progressAt, simplestBy } from '../graph/node.ts';
import { clausesOf } from '../samples/clues.ts';
import type { Coverage } from '../types.ts';
import { counterexample } from './faults.ts';

type Transition = ReturnType<typeof transitionsIn>[number];

/** By coverage item (see `covers`), the nodes that cover it. */
export type Witnesses = ReadonlyMap<string, readonly Node[]>;

/** A transition that no path takes. `nearest` is a node in its state, if any got there. */
export type Miss = { readonly transition: Transition; readonly nearest: Node | undefined };

/**
 * The coverage items of a node's move: its transitions, and how its step ended. Without the latter,
 * an empty list would cover a fan-out and no item would ever run.
 */
export function covers(node: Node): readonly string[] {
  const { move, fault, penalty } = node;
  const { taken } = progressAt(node);
  if (!move || !('step' in move) || move.type === 'auto' || fault || penalty >= AUTO_APPROVAL_PENALTY)
    return taken;
  const edited = move.type === 'approve' && move.value !== undefined;
  const several = itemOf(move) > 0 && move.type === 'output' ? [`${move.state.split('/')[0]} several`] : [];
  return [...taken, `${move.state} ${move.step} ${move.type} ${edited}`, ...several];
}

/** For each coverage item, the simplest nodes that cover it. Of the faults, only the `failing` get a path. */
export function witnessesIn(nodes: readonly Node[], failing: readonly Node[]): Witnesses {
  const found = simplestBy(nodes, (node) => (node.fault ? [] : covers(node)));
  for (const node of failing) for (const id of covers(node)) memoize(found, id, () => [node]);
  return found;
}

export function missesIn(workflow: Workflow, nodes: readonly Node[], witnesses: Witnesses): Miss[] {
  const all = transitionsIn(workflow);
  const missed = all.filter(({ id }) => !witnesses.has(id));
  const reached = new Map<string, Node>();
  const reach = (state: string, node: Node | undefined): void => {
    if (node && !reached.has(state)) reached.set(state, node);
  };
  for (const node of missed.length > 0 ? nodes : []) {
    if (!node.fault) for (const state of progressAt(node).states) reach(state, node);
  }
  // A transient state is never active between moves, so it counts as reached once a transition leaves it.
  for (const { id, source } of all)
    reach(
      source,
      witnesses.get(id)?.find(({ fault }) => !fault),
    );
  return missed.map((transition) => ({
    transition,
    nearest: [...reached].find(([state]) => isInside(state, transition.source))?.[1],
  }));
}

/** Why a transition may have been missed, and what to add. */
export function hintFor(workflow: Workflow, { transition, nearest }: Miss): string {
  const { trigger, source, scope, guard } = transition;
  if (!nearest) return `No path reaches "${source}". Cover the transitions that lead to it first.`;
  // A guess that misses says nothing about the branch.
  const dead = nearest.guessed
    ? 'A value on the way has no schema and was guessed, so a real one may take it.'
    : 'If there is none, the branch is dead: remove it.';
  const guessed = 'so its values were guessed, and a real one may take it.';
  const clauses = clausesOf(guard).join();
  switch (trigger.type) {
    case 'done': {
      const invoke = invokesIn(workflow).find((each) => each.scope === scope && each.key === trigger.invoke);
      const traits = invoke && itemStep(invoke.step).traits;
      if (traits && isCode(traits) && !traits.output)
        return `The output of "${invoke?.name}" has no schema, ${guessed} Make it a code() step, with an output schema or samples.`;
      const step = traits?.child ? 'the steps inside' : 'the step';
      return `Add an output that takes it to the samples of ${step} "${invoke?.name}", or of the step that sets what its guard reads. ${dead}`;
    }
    case 'error':
      if (clauses.includes('visit_limit'))
        return 'No path used up the visits of its step. Check that the step has maxVisits, and that the loop can go round so often.';
      if (/\berror\??\.(?!(code|message|details)\b)\w|\berror instanceof\b/.test(clauses))
        return 'Its guard expects the error that was thrown, but onError gets { code, message, details }. Read those instead.';
      if (/\b(message|details)\b/.test(clauses))
        return "Its guard reads a failure's message or details. No sample of those took it, but a real failure may.";
      return `No failure of its step took it. Check that the step can fail that way, or add samples that set what its guard reads. ${dead}`;
    case 'event': {
      const declare =
        "Declare it in the workflow's events, with a schema that shows the values its guard wants.";
      // Only the run's own chart takes events from outside, and without a guard no payload is needed.
      return workflow.events || scope !== '' || !guard
        ? `No "${trigger.event}" event took it. ${declare} ${dead}`
        : `The event "${trigger.event}" has no schema, ${guessed} ${declare}`;
    }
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
  const fault = { rule: 'uncovered-transition', state: transition.source, message } as const;
  return [counterexample(nearest, fault, '').finding];
}

/** The missed transitions that neither `allow`, a list of their ids, nor a state's `meta.allow` permits. */
export function disallowedMisses(
  workflow: Workflow,
  { missed }: Coverage,
  allow: readonly string[] = [],
): Coverage['missed'] {
  const refuse = (problem: string): never => {
    const ids = missed.map(({ id }) => `"${id}"`).join(', ') || 'none';
    throw new KeelsonError('invalid_request', `${problem} Uncovered: ${ids}.`);
  };
  if (!Array.isArray(allow)) refuse('allow is a list of the ids of transitions.');
  const sources = new Map(transitionsIn(workflow).map(({ id, source }) => [id, source]));
  const unknown = allow.find((id) => !sources.has(id));
  if (unknown !== undefined)
    refuse(`allow names "${unknown}", which is no transition of "${workflow.name}".`);
  const isSilenced = silencer(workflow);
  return missed.filter(
    ({ id }) => !allow.includes(id) && !isSilenced('uncovered-transition', sources.get(id) ?? ''),
  );
}
