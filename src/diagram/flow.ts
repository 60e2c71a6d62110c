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
};

/** An edge, seen in the innermost frame that holds both its ends: each list leads from there to an end. */
type Span = { readonly edge: GraphEdge; readonly from: GraphNode[]; readonly to: GraphNode[] };

const PREFERENCE = { initial: 0, normal: 0, timer: 1, error: 2 } as const;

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
  const search = (node: GraphNode): number | undefined => {
    if (best.has(node)) return best.get(node)?.score;
    best.set(node, undefined);
    const end = node.ending ? -nodes.length : node.role === 'final' ? nodes.length : 0;
    let way: { score: number; span?: Span } = { score: end };
    for (const span of leaving.get(node) ?? []) {
      const onward = span.to[0] && search(span.to[0]);
      if (onward === undefined) back.add(span.edge);
      if (onward === undefined || span.edge.kind === 'error') continue;
      const score = onward + (span.edge.kind === 'timer' ? 0.5 : 1);
      if (!way.span || score > way.score) way = { score, span };
    }
    best.set(node, way);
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
  return { legs, routes, back, main };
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
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}
