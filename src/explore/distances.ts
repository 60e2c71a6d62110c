import { detourOf, type Node } from './node.ts';
import { once } from './once.ts';

const DETOUR = 25;
/** What it costs to end a run by injecting an error that nothing catches. */
export const GIVING_UP = 1e9;

/** For each `control`, by `Option.key`, the cost of the cheapest way to an end that begins with that choice. */
export type Distances = ReadonlyMap<string, ReadonlyMap<string, number>>;

/** `isExit` picks the nodes, besides a run's end, where a way may stop. */
export function distancesToEnd(
  nodes: readonly Node[],
  isExit: (node: Node) => boolean = () => false,
): Distances {
  const arrivals = new Map<string, Map<string, Node>>();
  const costs = new Map<string, Map<string, number>>();
  const best = new Map<string, number>();
  const changed = new Set<string>();

  const relax = ({ parent, move, key }: Node, rest: number): void => {
    if (!parent || !move) return;
    const cost = rest + 1 + DETOUR * detourOf(move);
    const byKey = once(costs, parent.control, () => new Map<string, number>());
    byKey.set(key, Math.min(cost, byKey.get(key) ?? Infinity));
    if (cost >= (best.get(parent.control) ?? Infinity)) return;
    best.set(parent.control, cost);
    changed.add(parent.control);
  };

  for (const node of nodes) {
    if (isExit(node)) relax(node, 0);
    else if (node.fault) continue;
    else if (node.end) relax(node, endCost(node));
    else once(arrivals, node.control, () => new Map()).set(`${node.parent?.control} ${node.key}`, node);
  }
  for (const control of changed) {
    changed.delete(control);
    for (const node of arrivals.get(control)?.values() ?? []) relax(node, best.get(control) ?? Infinity);
  }
  return costs;
}

function endCost({ end, move }: Node): number {
  if (end?.error === 'budget_exceeded' || (end?.error && end.error !== 'cancelled' && move?.type === 'error'))
    return GIVING_UP;
  return end?.outcome === 'failed' || end?.outcome === 'incomplete' ? DETOUR : 0;
}
