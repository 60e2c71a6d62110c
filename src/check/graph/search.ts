import type { Graph, Move, Node } from './graph.ts';

/** A way through the graph, from its last move back. */
export type Trail = { readonly move: Move; readonly before?: Trail } | undefined;

export function movesOf(trail: Trail): Move[] {
  const moves: Move[] = [];
  for (let link = trail; link; link = link.before) moves.push(link.move);
  return moves.reverse();
}

/** Every node that allowed moves lead to from `starts`, nearest first, with the shortest trail to it. */
export function reach(
  starts: readonly Node[] | Map<Node, Trail>,
  allowed: (move: Move) => boolean,
): Map<Node, Trail> {
  const trails = new Map<Node, Trail>(
    starts instanceof Map ? starts : starts.map((node) => [node, undefined]),
  );
  for (const [node, before] of trails) {
    for (const move of node.moves) {
      if (!allowed(move)) continue;
      for (const next of move.to) if (!trails.has(next)) trails.set(next, { move, before });
    }
  }
  return trails;
}

/** The shortest way from the start to a node that `wanted` accepts, without doubtful moves if there is one. */
export function wayTo(graph: Graph, wanted: (node: Node) => boolean): Move[] {
  for (const allowed of [(move: Move): boolean => move.certainty !== 'doubtful', (): boolean => true]) {
    for (const [node, trail] of reach(graph.start.to, allowed)) if (wanted(node)) return movesOf(trail);
  }
  return [];
}

/** The nodes from which allowed moves lead to one of `goals`. */
export function leadingTo(graph: Graph, goals: readonly Node[], allowed: (move: Move) => boolean): Set<Node> {
  const sources = new Map<Node, Node[]>(graph.nodes.map((node) => [node, []]));
  for (const move of allMoves(graph).filter(allowed)) {
    for (const next of move.to) sources.get(next)?.push(move.from);
  }
  const found = new Set(goals);
  for (const node of found) for (const source of sources.get(node) ?? []) found.add(source);
  return found;
}

export function allMoves(graph: Graph): Move[] {
  return graph.nodes.flatMap((node) => node.moves);
}

/** Nodes that lead to each other, and the moves between them. Without moves it is one node on no cycle. */
export type Component = { readonly nodes: ReadonlySet<Node>; readonly moves: readonly Move[] };

/** The strongly connected components, each before those that it leads to. Kosaraju's way, without recursion. */
export function components(graph: Graph, allowed: (move: Move) => boolean): Component[] {
  const sources = new Map<Node, Node[]>(graph.nodes.map((node) => [node, []]));
  const finished: Node[] = [];
  const seen = new Set<Node>();
  const stack = graph.nodes.toReversed().map((node) => ({ node, leaving: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { node, leaving } = top;
    if (leaving) finished.push(node);
    if (seen.has(node)) continue;
    seen.add(node);
    stack.push({ node, leaving: true });
    for (const next of new Set(node.moves.filter(allowed).flatMap((move) => move.to))) {
      sources.get(next)?.push(node);
      stack.push({ node: next, leaving: false });
    }
  }

  const found: Component[] = [];
  for (const first of finished.reverse()) {
    if (!seen.delete(first)) continue;
    const nodes = new Set([first]);
    for (const node of nodes) {
      for (const source of sources.get(node) ?? []) if (seen.delete(source)) nodes.add(source);
    }
    const moves = [...nodes].flatMap((node) =>
      node.moves.filter((move) => allowed(move) && move.to.some((next) => nodes.has(next))),
    );
    found.push({ nodes, moves });
  }
  return found;
}
