import { stepsIn } from '../../core/chart.ts';
import type { FailureCode } from '../../core/failure.ts';
import type { Finding } from '../../core/finding.ts';
import type { Step } from '../../core/step.ts';
import type { Graph, Move, Node } from '../graph/graph.ts';
import { allMoves, type Component, components, movesOf, reach, wayTo } from '../graph/search.ts';
import { completedBy, liesIn, type State } from '../graph/states.ts';
import { error, nameOf, pathThrough, type Proof, warning } from '../report.ts';
import type { Scope } from '../scope.ts';
import { mayWait } from '../waits.ts';

// The chart's own data decides these, so the chart may be counting.
const CHART_CODES: readonly FailureCode[] = ['invalid_input', 'too_many_items', 'not_approved'];

/**
 * Cycles through a model step or an effect that the steps' results alone can keep going. Any guard on the
 * way may be a counter, so such a cycle is left to the samples.
 */
export function unboundedLoops(scope: Scope): Proof[] {
  const findings = new Map<State, Proof>();
  for (const { moves } of endlessComponents(scope.graph)) {
    const move = moves.find(({ signal }) => 'invoke' in signal && isCostly(signal.invoke.step));
    if (!move || !('invoke' in move.signal)) continue;
    const { owner: state, invoke } = move.signal;
    if (findings.has(state)) continue;
    const inside = new Set(moves);
    const cycle = [move, ...movesOf(reach(move.to, (each) => inside.has(each)).get(move.from))];
    const loop = [...cycle, move].map(({ from }) => nameOf(scope, from.leaf));
    const limited = cycle.some(isOverLimit);
    const fix = limited
      ? "An onError catches visit_limit and goes round again. Put a branch with failedWith('visit_limit') first, and let it leave the loop."
      : `Give "${invoke.name}" maxVisits, or count the rounds in a guard.`;
    const message = `Nothing bounds the loop ${loop.join(' → ')}, which runs "${invoke.name}" each time. ${fix}`;
    const path = pathThrough(scope, [...wayTo(scope.graph, (node) => node === move.from), ...cycle]);
    findings.set(state, { ...error('unbounded-loop', { scope, state, message, path }), loop });
  }
  return [...findings.values()];
}

/**
 * A warning for a loop through these states that samples could not bring to an end, unless it is paced, has
 * `maxVisits`, or runs neither a model nor an effect. Its guard may only count very high.
 */
export function runawayLoop(scope: Scope, states: readonly string[], seen: string): Finding[] {
  const isFree = (move: Move): boolean =>
    !mayWait(move) &&
    (!('invoke' in move.signal) ||
      move.signal.invoke.step.traits.maxVisits === undefined ||
      isOverLimit(move));
  for (const { signal } of components(scope.graph, isFree).flatMap(({ moves }) => moves)) {
    if (!('invoke' in signal) || !isCostly(signal.invoke.step)) continue;
    const name = nameOf(scope, signal.owner);
    if (!states.some((state) => state === name || state.startsWith(`${name}/`))) continue;
    const message = `${seen} Give "${signal.invoke.name}" maxVisits, or check the guard that should end it.`;
    return [warning('unbounded-loop', { scope, state: signal.owner, message })];
  }
  return [];
}

function isOverLimit({ signal }: Move): boolean {
  return signal.type === 'error' && signal.code === 'visit_limit';
}

function isCostly(step: Step): boolean {
  return stepsIn(step).some(({ traits }) => traits.model ?? traits.effect);
}

/** Dropping a move can split a component and so expose more, hence the rounds. */
function endlessComponents(graph: Graph): Component[] {
  const calm = new Set(
    [...reach(graph.origins, (move) => move.certainty !== 'doubtful').keys()].filter(isCalm),
  );
  const exhaustible = new Set(
    components(graph, (move) => move.certainty === 'sure' && !isOverLimit(move))
      .flatMap(({ moves }) => moves)
      .map(({ from }) => from.leaf),
  );
  const isOpen = (move: Move): boolean =>
    calm.has(move.from) &&
    // What a history state restores depends on how the run came.
    !move.transition.targets.some((path) => graph.states.get(path)?.type === 'history') &&
    canRepeat(move) &&
    (!isOverLimit(move) || exhaustible.has(move.from.leaf));
  let open = new Set(allMoves(graph).filter(isOpen));
  for (;;) {
    const loops = components(graph, (move) => open.has(move)).filter(({ moves }) => moves.length > 0);
    const kept = loops.flatMap((loop) => loop.moves.filter((move) => lasts(move, loop)));
    if (kept.length === open.size) return loops;
    open = new Set(kept);
  }
}

/** Nothing but the result of its one step, or the outside, decides what happens here. */
function isCalm({ leaf, moves }: Node): boolean {
  if (leaf.chain.flatMap((state) => state.invokes).length > 1) return false;
  return moves.every(({ signal, certainty, carried }) => {
    if (signal.type === 'outside' || signal.type === 'cancel') return true;
    if (carried) return signal.type === 'error' && signal.invoke.step.traits.maxVisits === undefined;
    if (signal.type === 'always') return certainty === 'sure';
    return signal.type !== 'raised' && signal.type !== 'overheard';
  });
}

/** The move can be made again and again, with no wait. In the end a step with `maxVisits` only fails. */
function canRepeat(move: Move): boolean {
  const { signal, from, exits } = move;
  if (move.certainty !== 'sure' || mayWait(move)) return false;
  if (signal.type !== 'always' && !('owner' in signal && (signal.type === 'final' || exits(signal.owner)))) {
    return false;
  }
  if (restartsOtherRegions(move)) return false;
  if (!('invoke' in signal)) return exits(from.leaf);

  const { step } = signal.invoke;
  const code = signal.type === 'error' ? signal.code : undefined;
  if (step.traits.maxVisits !== undefined) return code === 'visit_limit';
  if (code === 'visit_limit' || (code && CHART_CODES.includes(code))) return false;
  return stepsIn(step).every((part) => !mayCount(part));
}

/** Leaving a parallel state early restarts its other regions, whose bounds this leaf does not see. */
function restartsOtherRegions({ signal, from, exits }: Move): boolean {
  const joined = signal.type === 'final' ? signal.owner : from.leaf;
  return joined.chain
    .slice(1)
    .flatMap((state) => (state.type === 'parallel' ? state.children : []))
    .some((region) => !liesIn(joined, region) && exits(region));
}

/** A child's guard may read a counter from its input, and a fallback may have a bound of its own. */
function mayCount({ traits }: Step): boolean {
  if (traits.child) return traits.child.chart.transitions.some(({ guard }) => guard && !guard.failedWith);
  return traits.fallback?.traits.maxVisits !== undefined;
}

/** No timer outlives the rounds and ends them, and every region that the move joins comes round too. */
function lasts({ from, signal }: Move, { nodes, moves }: Component): boolean {
  const outlives = ({ signal: other }: Move): boolean =>
    other.type === 'after' &&
    !moves.some((move) => liesIn(move.from.leaf, other.owner) && move.exits(other.owner));
  if (from.moves.some(outlives)) return false;
  if (signal.type !== 'final') return true;
  const done = new Set(
    [...nodes].flatMap(({ leaf }) => (leaf.type === 'final' ? [leaf, ...completedBy(leaf)] : [])),
  );
  const isDone = (state: State): boolean =>
    state.type === 'parallel' ? state.children.every(isDone) : done.has(state);
  return isDone(signal.owner);
}
