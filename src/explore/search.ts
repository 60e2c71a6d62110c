import { getAdjacencyMap } from '@xstate/graph';
import type { ActorLogic, Snapshot } from 'xstate';
import { Expander, type Successor } from './expand.ts';
import type { Node } from './node.ts';
import { type Kept, Sieve, type SieveLimits } from './sieve.ts';
import type { Stepper } from './stepper.ts';
import type { Work } from './work.ts';

export type SearchLimits = SieveLimits & { readonly switches: number; readonly moves: number };

export type Search = {
  /** Every node that was reached, nearest first. */
  readonly nodes: readonly Node[];
  /** The nodes that it would have gone on from, had it not run out of moves. */
  readonly unfinished: readonly Node[];
  readonly narrow: boolean;
  readonly looping: Node | undefined;
};

/** A node as the graph library sees it. The origin, where each round begins, has none. */
type Vertex = Snapshot<undefined> & { readonly node?: Node };
type Edge = { readonly type: string; readonly to: Vertex };

const vertex = (node?: Node): Vertex => ({ status: 'active', output: undefined, error: undefined, node });

const logic: ActorLogic<Vertex, Edge> = {
  transition: (_from, { to }) => to,
  getInitialSnapshot: () => vertex(),
  getPersistedSnapshot: (snapshot) => snapshot,
};

const ORIGIN = 'origin';
const ROUND_MS = 10;
/** The most nodes that a round takes over from those before it. */
const TAKEN_OVER = 64;

/**
 * Goes breadth first over the kernel's states, so the first node to show something is a nearest one.
 * The library's traversal cannot pause, so it runs in short rounds, each going on where the last stopped.
 * Nodes are taken strictly in the order in which they were reached, so where a round stops changes nothing.
 */
export function* search(stepper: Stepper, limits: SearchLimits): Work<Search> {
  const sieve = new Sieve(stepper, limits);
  const expander = new Expander(stepper, limits.switches);
  const lastMove = stepper.moves + limits.moves;
  const kept = new Map<Node, Kept>();
  const unfinished: Node[] = [];
  const nodes = stepper.starts();
  let taken = 0;
  let layer: Successor[] = nodes.map((node) => ({ node, lead: true }));
  /** What is left to sift of the last whole layer, the next at the end. */
  let unsifted: Successor[] = [];
  let roundEnds = 0;
  let paused = false;

  // A layer is sifted as a whole, leads first, so that the nodes that are kept differ in many fields at once.
  const sift = ({ depth }: Node): void => {
    if (depth === layer[0]?.node.depth) {
      unsifted = layer.sort((a, b) => Number(b.lead) - Number(a.lead)).reverse();
      layer = [];
    }
    for (let each; !paused && (each = unsifted.pop());) {
      const verdict = sieve.keep(each.node);
      if (verdict) kept.set(each.node, verdict);
      else each.node.run = undefined;
      paused = performance.now() > roundEnds;
    }
  };

  /** A node that is dropped, or left to a later round, counts as the origin, which has been visited. */
  const serializeState = ({ node }: Vertex): string => {
    if (!node || node !== nodes[taken]) return ORIGIN;
    sift(node);
    if (paused) return ORIGIN;
    taken++;
    return kept.has(node) ? `node ${taken}` : ORIGIN;
  };

  const successors = (node: Node): Node[] => {
    const verdict = kept.get(node);
    if (!verdict || stepper.moves >= lastMove) {
      unfinished.push(node);
      return [];
    }
    const next = expander.successors(node, verdict);
    const reached = next.map((each) => each.node);
    layer.push(...next);
    nodes.push(...reached);
    paused = performance.now() > roundEnds;
    return reached;
  };

  const events = ({ node }: Vertex): Edge[] =>
    (node ? successors(node) : nodes.slice(taken, taken + TAKEN_OVER)).map((next, index) => ({
      type: `move ${index}`,
      to: vertex(next),
    }));

  while (taken < nodes.length) {
    yield;
    roundEnds = performance.now() + ROUND_MS;
    paused = false;
    getAdjacencyMap(logic, { serializeState, serializeEvent: ({ type }) => type, events });
  }
  return { nodes, unfinished, narrow: sieve.narrow, looping: sieve.looping };
}
