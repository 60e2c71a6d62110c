import { memoize } from '../../core/memoize.ts';
import type { Pausable } from '../pausable.ts';
import { type Node, penaltyOf } from './node.ts';

const PENALTY_WEIGHT = 25;
const PAUSE_EVERY = 2000;
/** What it costs to end a run by injecting an error that nothing catches. */
export const UNCAUGHT_ERROR = 1e9;

/** By control state and `Candidate.key`, the cost of the cheapest path to an end that begins with that choice. */
export type Distances = ReadonlyMap<number, ReadonlyMap<string, number>>;

/**
 * Bellman-Ford, backwards over the control states: moves have weights, which @xstate/graph does not support.
 * `isExit` picks further nodes that count as ends.
 */
export function* distancesToEnd(
  nodes: readonly Node[],
  isExit: (node: Node) => boolean = () => false,
): Pausable<Distances> {
  /** By control, one node for each move that leads there. */
  const incoming = new Map<number, Map<string, Node>>();
  const costs = new Map<number, Map<string, number>>();
  const best = new Map<number, number>();
  const changed = new Set<number>();

  const relax = ({ parent, move, key }: Node, rest: number): void => {
    if (!parent || !move) return;
    const cost = rest + 1 + PENALTY_WEIGHT * penaltyOf(move);
    const byKey = memoize(costs, parent.control, () => new Map<string, number>());
    byKey.set(key, Math.min(cost, byKey.get(key) ?? Infinity));
    if (cost >= (best.get(parent.control) ?? Infinity)) return;
    best.set(parent.control, cost);
    changed.add(parent.control);
  };

  const ends: [Node, number][] = [];
  let done = 0;
  for (const node of nodes) {
    if (++done % PAUSE_EVERY === 0) yield;
    if (isExit(node)) ends.push([node, 0]);
    else if (node.fault) continue;
    else if (node.end) ends.push([node, endCost(node)]);
    else if (node.parent)
      memoize(incoming, node.control, () => new Map()).set(`${node.parent.control} ${node.key}`, node);
  }
  // Cheap ends spread first, so that few costs are lowered twice.
  for (const tier of [0, PENALTY_WEIGHT, UNCAUGHT_ERROR]) {
    yield;
    for (const [node, cost] of ends) if (cost === tier) relax(node, cost);
    for (const control of changed) {
      if (++done % PAUSE_EVERY === 0) yield;
      changed.delete(control);
      for (const node of incoming.get(control)?.values() ?? []) relax(node, best.get(control) ?? Infinity);
    }
  }
  return costs;
}

function endCost({ end, move }: Node): number {
  if (end?.error === 'budget_exceeded' || (end?.error && end.error !== 'cancelled' && move?.type === 'error'))
    return UNCAUGHT_ERROR;
  return end?.outcome === 'failed' || end?.outcome === 'incomplete' ? PENALTY_WEIGHT : 0;
}
