import { memoize } from '../core/memoize.ts';
import type { Graph, GraphEdge, GraphNode } from './graph.ts';

/** The part of an edge that lies directly in one frame, running down. An absent end is the frame's border. */
export type Leg = { readonly edge: GraphEdge; readonly upper?: GraphNode; readonly lower?: GraphNode };

export type Flow = {
  /** By the frame that they lie in. */
  readonly legs: ReadonlyMap<GraphNode, readonly Leg[]>;
  /** Each edge's legs, from the top down. */
  readonly routes: ReadonlyMap<GraphEdge, readonly Leg[]>;
  /** The edges that close a loop, and so point up. */
  readonly back: ReadonlySet<GraphEdge>;
  readonly main: ReadonlySet<GraphEdge>;
  /** The legs that share a line, each with the one below it. The last carries them all from there on. */
  readonly trunks: ReadonlyMap<Leg, Leg | undefined>;
  /** The chart is small enough for the slower, neater placement. */
  readonly small: boolean;
};

/** An edge, seen in the innermost frame that holds both its ends: each list leads from there to an end. */
type Span = { readonly edge: GraphEdge; readonly from: GraphNode[]; readonly to: GraphNode[] };

const PREFERENCE = { initial: 0, normal: 0, timer: 1, error: 2 } as const;
const SMALL = 100;
/** This many error edges to one state share a line. */
const BUNDLE = 3;

/** Decides which way is down, and cuts edges at the borders of frames, so that each frame is laid out alone. */
export function flowOf({ canvas, nodes, edges }: Graph): Flow {
  const spans = edges.map(spanOf);
  const leaving = new Map<GraphNode | undefined, Span[]>();
  for (const span of spans.toSorted((a, b) => PREFERENCE[a.edge.kind] - PREFERENCE[b.edge.kind])) {
    if (span.to.length > 0) append(leaving, span.from[0], span);
  }

  const back = new Set<GraphEdge>();
  /** How good the best way on from a node is, and how it starts. Undefined while the search is inside it. */
  const best = new Map<GraphNode, { score: number; span?: Span } | undefined>();
  /** Nodes come after all that lies below them. */
  const finished: GraphNode[] = [];
  const search = (node: GraphNode): number | undefined => {
    if (best.has(node)) return best.get(node)?.score;
    best.set(node, undefined);
    const end = node.ending ? -nodes.length : node.role === 'final' ? nodes.length : 0;
    let way: { score: number; span?: Span } = { score: end };
    for (const span of leaving.get(node) ?? []) {
      const onward = span.to[0] && search(span.to[0]);
      if (onward === undefined) back.add(span.edge);
      if (onward === undefined || span.edge.kind === 'error') continue;
      // Of two ways as long as each other, the one that needs no condition is the usual one.
      const usual = span.edge.caption?.guard === 'else' ? 0.01 : 0;
      const score = onward + (span.edge.kind === 'timer' ? 0.5 : 1) + usual;
      if (!way.span || score > way.score) way = { score, span };
    }
    best.set(node, way);
    finished.push(node);
    return way.score;
  };
  const starts = nodes.filter(({ role }) => role === 'initial');
  for (const node of [...starts, ...nodes]) search(node);

  const main = new Set<GraphEdge>();
  for (const start of starts) {
    for (let span = best.get(start)?.span; span; span = span.to[0] && best.get(span.to[0])?.span)
      main.add(span.edge);
  }

  const legs = new Map<GraphNode, Leg[]>();
  const routes = new Map<GraphEdge, Leg[]>();
  for (const { edge, from, to } of spans) {
    const [above, below] = back.has(edge) ? [to, from] : [from, to];
    const route: Leg[] = [
      ...above
        .slice(1)
        .toReversed()
        .map((upper) => ({ edge, upper })),
      { edge, upper: above[0], lower: below[0] },
      ...below.slice(1).map((lower) => ({ edge, lower })),
    ];
    routes.set(edge, route);
    for (const leg of route) append(legs, (leg.upper ?? leg.lower)?.parent ?? canvas, leg);
  }
  const depths = new Map<GraphNode | undefined, number>();
  for (const node of finished.toReversed()) {
    for (const { edge, to } of leaving.get(node) ?? []) {
      if (!back.has(edge)) depths.set(to[0], Math.max(depths.get(to[0]) ?? 0, (depths.get(node) ?? 0) + 1));
    }
  }
  const flow = { legs, routes, back, main, small: edges.length <= SMALL };
  return { ...flow, ...bundle([canvas, ...nodes], flow, depths) };
}

/** A line from every step to the same failed state would fill the page, and take quadratic time to lay out. */
function bundle(
  frames: readonly GraphNode[],
  flow: Pick<Flow, 'legs' | 'routes' | 'back'>,
  depths: ReadonlyMap<GraphNode | undefined, number>,
): Pick<Flow, 'legs' | 'trunks'> {
  const legs = new Map<GraphNode, Leg[]>();
  const trunks = new Map<Leg, Leg | undefined>();
  const carried = new Set<Leg>();
  const own = (frame: GraphNode): Leg[] => flow.legs.get(frame)?.filter((leg) => !carried.has(leg)) ?? [];
  // Inner frames first, as a line that leaves one may join another outside.
  for (const frame of frames.toReversed()) {
    const groups = new Map<GraphNode, Leg[]>();
    for (const leg of own(frame)) {
      if (leg.upper && leg.edge.kind === 'error' && !flow.back.has(leg.edge))
        append(groups, leg.edge.to, leg);
    }
    for (const group of [...groups.values()].filter(({ length }) => length >= BUNDLE)) {
      group.sort((a, b) => (depths.get(a.upper) ?? 0) - (depths.get(b.upper) ?? 0));
      for (const [index, leg] of group.entries()) trunks.set(leg, group[index + 1]);
      for (const leg of group.slice(0, -1).flatMap((each) => legsAfter(each, flow))) carried.add(leg);
    }
  }
  for (const frame of frames) legs.set(frame, own(frame));
  return { legs, trunks };
}

export function legsAfter(leg: Leg, { routes }: Pick<Flow, 'routes'>): Leg[] {
  const route = routes.get(leg.edge) ?? [];
  return route.slice(route.indexOf(leg) + 1);
}

function spanOf(edge: GraphEdge): Span {
  if (edge.from === edge.to) return { edge, from: [edge.from], to: [edge.to] };
  const [from, to] = [lineage(edge.from), lineage(edge.to)];
  const shared = from.filter((node, depth) => node === to[depth]).length;
  return { edge, from: from.slice(shared), to: to.slice(shared) };
}

function lineage(node: GraphNode): GraphNode[] {
  return node.parent ? [...lineage(node.parent), node] : [];
}

function append<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  memoize(lists, key, () => []).push(value);
}
