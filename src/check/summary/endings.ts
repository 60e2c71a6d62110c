import { formatDuration } from '../../core/duration.ts';
import type { Step } from '../../core/step.ts';
import { taggedOutcome } from '../../core/tags.ts';
import type { Graph, Move, Node } from '../graph/graph.ts';
import { allMoves, leadingTo, reach } from '../graph/search.ts';
import { completedBy, liesIn, type State } from '../graph/states.ts';
import {
  endsWell,
  gateOf,
  isModelWork,
  onward,
  resultMoves,
  toleratesFailures,
  vouchesFor,
} from '../onward.ts';
import { nameOf } from '../report.ts';
import { partsOf, type Scope, scopesIn, type Site } from '../scope.ts';

/** One final state of the workflow's own chart. */
export type EndingSummary = {
  readonly state: string;
  /** What its tag makes of the run. Without one, the evidence decides. */
  readonly outcome: 'failed' | 'incomplete' | null;
  /** The gates that every route to it has passed. An approval with `auto` may have been passed by its rule. */
  readonly checkedBy: readonly {
    readonly state: string;
    readonly step: string;
    readonly kind: 'check' | 'until' | 'judge' | 'approval';
    readonly auto: boolean;
  }[];
  /** The model steps whose output can get here with no evidence for it. */
  readonly unchecked: readonly string[];
  /** The limits on the way to it, besides the budget. */
  readonly stoppedBy: readonly { readonly state: string; readonly limit: string }[];
};

export function summarizeEndings(scope: Scope): EndingSummary[] {
  const { graph } = scope;
  const unchecked = uncheckedAt(scope);
  const finals = new Set(graph.nodes.filter((node) => node.ends).map((node) => node.leaf));
  return [...graph.states.values()]
    .filter((state) => finals.has(state))
    .map((state) => {
      const ends = graph.nodes.filter((node) => node.leaf === state);
      const tags = state.chain.flatMap((each) => each.tags);
      return {
        state: state.path,
        outcome: taggedOutcome(tags) ?? null,
        checkedBy: gatesBefore(scope, ends),
        unchecked: unchecked.get(state) ?? [],
        stoppedBy: limitsBefore(scope, ends),
      };
    });
}

function uncheckedAt(root: Scope): Map<State, string[]> {
  const unchecked = new Map<State, string[]>();
  for (const site of scopesIn(root).flatMap(({ sites }) => sites)) {
    const ends = partsOf(site.invoke.step)
      .filter(isModelWork)
      .flatMap((work) => {
        const passesBy = ({ signal }: Move): boolean =>
          signal.type !== 'done' ||
          toleratesFailures(signal.invoke.step) ||
          !vouchesFor(signal.invoke.step, work);
        return onward(site.scope, resultMoves(site, 'done'), passesBy);
      })
      .flatMap(({ scope, node }) => (scope === root && node.ends ? node.leaf : []));
    for (const end of new Set(ends))
      unchecked.set(end, [...(unchecked.get(end) ?? []), nameOf(site.scope, site.state)]);
  }
  return unchecked;
}

function gatesBefore(scope: Scope, ends: readonly Node[]): EndingSummary['checkedBy'] {
  return scope.sites.flatMap((site) => {
    if (toleratesFailures(site.invoke.step)) return [];
    const inner = site.children.flatMap((child) => gatesBefore(child, child.graph.nodes.filter(endsWell)));
    const gates = [...inner, ...ownGate(site)];
    if (gates.length === 0 || ends.length === 0) return [];
    const without = reachable(
      scope.graph,
      ({ signal }) => signal.type !== 'done' || signal.invoke !== site.invoke,
    );
    return ends.some((end) => without.has(end)) ? [] : gates;
  });
}

function ownGate({ scope, state, invoke }: Site): EndingSummary['checkedBy'] {
  const gate = gateOf(invoke.step);
  const workers = partsOf(invoke.step).filter(({ traits }) => !traits.fanOut);
  const kind = gate?.gate ?? (workers.every(({ traits }) => traits.model?.until) ? 'until' : undefined);
  return kind
    ? [{ state: nameOf(scope, state), step: invoke.name, kind, auto: gate?.approval?.auto ?? false }]
    : [];
}

/** As `reach`, but a parallel state is done only when each of its regions can be. */
function reachable(graph: Graph, allowed: (move: Move) => boolean): ReadonlyMap<Node, unknown> {
  let found: ReadonlyMap<Node, unknown> = new Map();
  const isDone = (state: State): boolean =>
    state.type === 'parallel'
      ? state.children.every(isDone)
      : [...found.keys()].some(
          ({ leaf }) => leaf.type === 'final' && (leaf === state || completedBy(leaf)[0] === state),
        );
  const isOpen = (move: Move): boolean => {
    const { signal, carried } = move;
    return (
      !carried &&
      allowed(move) &&
      (signal.type !== 'final' || signal.owner.type !== 'parallel' || isDone(signal.owner))
    );
  };
  for (;;) {
    const further = reach(graph.origins, isOpen);
    if (further.size === found.size) return found;
    found = further;
  }
}

function limitsBefore(scope: Scope, ends: readonly Node[]): EndingSummary['stoppedBy'] {
  const before = leadingTo(scope.graph, ends, () => true);
  const steps = scope.sites
    .filter(({ state }) => [...before].some((node) => liesIn(node.leaf, state)))
    .flatMap((site) => [
      ...partsOf(site.invoke.step)
        .flatMap(limitsOf)
        .map((limit) => ({ state: nameOf(scope, site.state), limit })),
      ...site.children.flatMap((child) => limitsBefore(child, child.graph.nodes)),
    ]);
  const timers = allMoves(scope.graph).flatMap(({ from, signal }) =>
    signal.type === 'after' && before.has(from)
      ? { state: nameOf(scope, signal.owner), limit: `after ${signal.delay}` }
      : [],
  );
  return [...new Map([...steps, ...timers].map((each) => [`${each.state} ${each.limit}`, each])).values()];
}

function limitsOf({ traits: { maxVisits, model, fanOut, timeout, approval } }: Step): string[] {
  return [
    maxVisits !== undefined && `at most ${maxVisits} visits`,
    model?.loops && `at most ${model.maxCalls} model calls a visit`,
    fanOut && `at most ${fanOut.max} items`,
    timeout !== undefined && `times out after ${formatDuration(timeout)}`,
    approval?.expires !== undefined && `expires after ${formatDuration(approval.expires)}`,
  ].filter((limit) => typeof limit === 'string');
}
