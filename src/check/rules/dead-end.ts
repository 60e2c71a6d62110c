import { stepsIn } from '../../core/chart.ts';
import type { Move, Node } from '../graph/graph.ts';
import { type Component, components, leadingTo, reach } from '../graph/search.ts';
import { areConcurrent, isBad, isInRegion, liesIn, type State } from '../graph/states.ts';
import { error, nameOf, type Proof, quoted, warning } from '../report.ts';
import type { Scope, Site } from '../scope.ts';
import { mayWait } from '../waits.ts';

/** Places from which a chart can never finish. One that goes on waiting for the outside may be meant to. */
export function deadEnds(scope: Scope): Proof[] {
  if (!scope.graph.complete || !isAwaited(scope)) return [];
  const live = [...reach(scope.graph.origins, goesOn).keys()];
  const trapped = traps(scope, live);
  const started = scope.sites.filter(({ state }) => live.some((node) => liesIn(node.leaf, state)));
  const stalled = started.filter(isStuckOnSuccess).map(({ state, invoke }) => {
    const message = `When "${invoke.name}" succeeds, nothing leaves ${quoted(scope, state)} and the run is stuck. Give the invoke an onDone with a target.`;
    return error('dead-end', { scope, state, message });
  });
  return [...stalled, ...trapped.filter(({ state }) => !stalled.some((each) => each.state === state))];
}

// A cancel is no way to finish, and a cancelled run ends wherever its chart comes to rest.
const goesOn = (move: Move): boolean => move.signal.type !== 'cancel';

/** A child may idle, if its parent has another way to move on. */
function isAwaited({ parent }: Scope): boolean {
  return !parent || (hasNothingElse(parent) && isAwaited(parent.scope));
}

function nodesOf({ scope, state }: Site): Node[] {
  return scope.graph.nodes.filter((node) => liesIn(node.leaf, state) && !node.transient);
}

/** While this step runs, only its own result can move the chart. */
function hasNothingElse(site: Site): boolean {
  const isOwn = ({ signal }: Move): boolean => 'invoke' in signal && signal.invoke === site.invoke;
  return !isInRegion(site.state) && nodesOf(site).every((node) => node.moves.filter(goesOn).every(isOwn));
}

function isStuckOnSuccess(site: Site): boolean {
  const nodes = nodesOf(site);
  const leaves = (move: Move): boolean => move.signal.type === 'done' && move.exits(move.from.leaf);
  // A child that never finishes never succeeds.
  const succeeds = site.children.every((child) => child.graph.nodes.some((node) => node.ends));
  return (
    succeeds && nodes.length > 0 && hasNothingElse(site) && !nodes.some((node) => node.moves.some(leaves))
  );
}

function traps(scope: Scope, live: readonly Node[]): Proof[] {
  const { graph } = scope;
  const ends = graph.nodes.filter((node) => node.ends);
  const finishing = new Set([...leadingTo(graph, ends, goesOn)].map((node) => node.leaf));
  const groups = components(graph, goesOn);
  const lasting = groups.filter(({ moves }) => moves.some(mayWait));
  const meantToFinish = ends.some((node) => !node.leaf.chain.some(isBad));

  const findings = new Map<State, Proof>();
  for (const group of groups.filter(isClosed)) {
    const leaves = live.filter((node) => group.nodes.has(node)).map((node) => node.leaf);
    const [state] = leaves;
    if (!state || leaves.some((leaf) => finishing.has(leaf))) continue;
    const waits =
      lasting.includes(group) ||
      runsLastingChild(leaves) ||
      lasting.some(({ nodes }) => [...nodes].some((node) => areConcurrent(node.leaf, state)));
    if (waits && !meantToFinish) continue;
    const loop = group.moves.length > 0 ? [...new Set(leaves), state].map((leaf) => nameOf(scope, leaf)) : [];
    const message = explain(scope, state, loop);
    findings.set(state, { ...(waits ? warning : error)('dead-end', { scope, state, message }), loop });
  }
  // A finished region that only waits for a stuck one is not the place to mend.
  const states = [...findings.keys()];
  const isVictim = (state: State): boolean =>
    state.type === 'final' && states.some((other) => other.type !== 'final' && areConcurrent(state, other));
  return [...findings].filter(([state]) => !isVictim(state)).map(([, finding]) => finding);
}

function isClosed({ nodes }: Component): boolean {
  return [...nodes].every((node) =>
    node.moves.filter(goesOn).every(({ to }) => to.every((next) => nodes.has(next))),
  );
}

function runsLastingChild(leaves: readonly State[]): boolean {
  return leaves
    .flatMap((leaf) => leaf.chain.flatMap((state) => state.invokes.flatMap(({ step }) => stepsIn(step))))
    .some(({ traits }) => traits.child && !traits.child.chart.states.some(({ type }) => type === 'final'));
}

function explain(scope: Scope, state: State, loop: readonly string[]): string {
  const name = quoted(scope, state);
  if (loop.length > 0) {
    return `A run that enters ${name} stays in the loop ${loop.join(' → ')}, which can never reach a final state. Add a transition that leads out.`;
  }
  const parent = state.chain[1];
  if (state.type === 'final' && parent) {
    return `${name} ends only ${quoted(scope, parent)}, and nothing follows, so the run is stuck. Add an onDone to the state around it, and a final state to each of its regions.`;
  }
  return `Nothing leaves ${name}, so a run is stuck there. Add a transition that can be taken, or give it type: 'final'.`;
}
