import { adjacencyMapToArray, getAdjacencyMap } from '@xstate/graph';
import type { ActorLogic, Snapshot } from 'xstate';
import { Expander, type Successor } from './expand.ts';
import type { Node } from './node.ts';
import { type Kept, Sieve, type SieveLimits } from './sieve.ts';
import type { Stepper } from './stepper.ts';

export type SearchLimits = SieveLimits & { readonly switches: number; readonly moves: number };

export type Search = {
  /** Every node that was reached, nearest first. */
  readonly nodes: readonly Node[];
  /** The nodes that it would have gone on from, had it not run out of moves. */
  readonly unfinished: readonly Node[];
  readonly narrow: boolean;
  readonly looping: Node | undefined;
};

/** A node as the graph library sees it. The origin, which comes before every start, has none. */
type Vertex = Snapshot<undefined> & { readonly node?: Node };
type Edge = { readonly type: string; readonly to: Vertex };

const vertex = (node?: Node): Vertex => ({ status: 'active', output: undefined, error: undefined, node });

const logic: ActorLogic<Vertex, Edge> = {
  transition: (_from, { to }) => to,
  getInitialSnapshot: () => vertex(),
  getPersistedSnapshot: (snapshot) => snapshot,
};

/** Goes breadth first over the kernel's states, so the first node to show something is a nearest one. */
export function search(stepper: Stepper, limits: SearchLimits): Search {
  const sieve = new Sieve(stepper, limits);
  const expander = new Expander(stepper, limits.switches);
  const lastMove = stepper.moves + limits.moves;
  const kept = new Map<Node, Kept & { readonly id: string }>();
  const unfinished: Node[] = [];
  let layer: Successor[] = [];

  // A layer is sifted as a whole, leads first, so that the nodes that are kept differ in many fields at once.
  const sift = (): void => {
    for (const { node } of layer.toSorted((a, b) => Number(b.lead) - Number(a.lead))) {
      const verdict = sieve.keep(node);
      if (verdict) kept.set(node, { ...verdict, id: String(kept.size) });
      else node.run = undefined;
    }
    layer = [];
  };

  const successors = (node: Node | undefined): Successor[] => {
    if (!node) return stepper.starts().map((start) => ({ node: start, lead: true }));
    const verdict = kept.get(node);
    if (verdict && stepper.moves < lastMove) return expander.successors(node, verdict);
    unfinished.push(node);
    return [];
  };

  const graph = getAdjacencyMap(logic, {
    // A node that the sieve drops counts as the origin, which has been visited.
    serializeState({ node }) {
      if (node && node.depth === layer[0]?.node.depth) sift();
      return `at ${node && kept.get(node)?.id}`;
    },
    serializeEvent: ({ type }) => type,
    events({ node }) {
      const next = successors(node);
      layer.push(...next);
      return next.map((each, index) => ({ type: `move ${index}`, to: vertex(each.node) }));
    },
  });
  const nodes = adjacencyMapToArray(graph).flatMap(({ nextState }) => nextState.node ?? []);
  return { nodes, unfinished, narrow: sieve.narrow, looping: sieve.looping };
}
