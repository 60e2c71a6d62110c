import type { ChartGuard } from '../core/chart.ts';
import { modelFamily } from '../core/model-name.ts';
import type { FailureCode } from '../core/failure.ts';
import type { Step, Traits } from '../core/step.ts';
import type { Move, Node } from './graph/graph.ts';
import { allMoves, movesOf, reach, type Trail } from './graph/search.ts';
import { isBad, liesIn } from './graph/states.ts';
import { describe } from './report.ts';
import { type Scope, type Site, sitesAround } from './scope.ts';

/** A place that a run can get to after some move, and how. */
export type Arrival = { readonly scope: Scope; readonly node: Node; readonly path: () => string[] };

/** The moves that a result of this site's step can make. */
export function resultMoves({ scope, invoke }: Site, type: 'done' | 'error'): Move[] {
  return allMoves(scope.graph).filter(({ signal }) => signal.type === type && signal.invoke === invoke);
}

/** Where a run can go after the `first` moves. When a child ends well, it goes on in the parent. */
export function onward(
  scope: Scope,
  first: readonly Move[],
  allowed: (move: Move) => boolean,
  before: () => string[] = () => [],
): Arrival[] {
  const isReal = (move: Move): boolean => move.certainty !== 'doubtful' && move.signal.type !== 'cancel';
  const starts = new Map<Node, Trail>();
  for (const move of first.filter(isReal)) {
    for (const node of move.to) if (!starts.has(node)) starts.set(node, { move });
  }
  const arrivals = [...reach(starts, (move) => isReal(move) && allowed(move))].map(([node, trail]) => ({
    scope,
    node,
    path: () => [...before(), ...describe(scope, movesOf(trail))],
  }));
  const end = arrivals.find(({ node }) => endsWell(node));
  if (!end || !scope.parent) return arrivals;
  const next = resultMoves(scope.parent, 'done').filter(allowed);
  return [...arrivals, ...onward(scope.parent.scope, next, allowed, end.path)];
}

/** Whether the site's step runs there. */
export function isAt({ scope, node }: Omit<Arrival, 'path'>, site: Site): boolean {
  return (
    scope === site.scope && liesIn(node.leaf, site.state) && !(node.transient && node.leaf === site.state)
  );
}

export function sitesAt(arrival: Omit<Arrival, 'path'>): Site[] {
  return arrival.scope.sites.filter((site) => isAt(arrival, site));
}

/** Whether a guard of the step's `onError`, or of a parent's, names this code, which shows that it is meant to fail so. */
export function catches(site: Site, code: FailureCode): boolean {
  const names = (guard: ChartGuard): boolean =>
    guard.operands
      ? guard.name !== 'not' && guard.operands.some(names)
      : JSON.stringify(guard).includes(code);
  return sitesAround(site).some(({ scope, invoke }) =>
    scope.workflow.chart.transitions.some(
      ({ trigger, guard }) =>
        trigger.type === 'error' && trigger.invoke === invoke.key && guard && names(guard),
    ),
  );
}

export function endsWell(node: Node): boolean {
  return node.ends && !node.leaf.chain.some(isBad);
}

/** The whole run ends here, neither failed nor incomplete. */
export function isGoodEnd({ scope, node }: Arrival): boolean {
  return !scope.parent && endsWell(node);
}

/** The gate that a step is, or runs on each item. */
export function gateOf({ traits }: Step): Traits | undefined {
  if (traits.fanOut) return gateOf(traits.fanOut.each);
  return traits.gate ? traits : undefined;
}

export function isSameModel(a: Traits, b: Traits): boolean {
  return !!a.model && !!b.model && modelFamily(a.model.name) === modelFamily(b.model.name);
}

/** A model's output that needs evidence: not a judge's verdict, and not one that its own `until` passed. */
export function isModelWork({ traits }: Step): boolean {
  return traits.model !== undefined && !traits.gate && !traits.model.until;
}

/** Whether it is a fan-out that can succeed though its items have failed. */
export function toleratesFailures({ traits: { fanOut } }: Step): boolean {
  return !!fanOut && (fanOut.tolerate > 0 || toleratesFailures(fanOut.each));
}

/** Whether passing this step is always evidence for that work. An `auto` rule may skip the person. */
export function vouchesFor(step: Step, work: Step): boolean {
  const gate = gateOf(step);
  return gate !== undefined && !gate.approval?.auto && !isSameModel(gate, work.traits);
}
