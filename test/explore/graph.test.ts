import { expect, test } from 'vitest';
import { StateGraph } from '../../src/explore/graph/graph.ts';

/** A node's id is the choices that led to it. The choice `x` is always refused. */
const system = {
  choices: () => ['a', 'x', 'b'],
  move: (parent, choice) =>
    choice === 'x' ? undefined : { id: parent.id + choice, depth: parent.depth + 1, parent },
};
const ids = (nodes) => nodes.map(({ id }) => id);

function firstLayer() {
  const graph = new StateGraph();
  const start = { id: 's', depth: 0 };
  graph.starts.push(start);
  graph.expand([start], system, () => false);
  return { graph, layer: graph.successors(start) };
}

test('a batch is expanded by one move, and a refused choice makes no edge', () => {
  const { graph, layer } = firstLayer();
  expect(graph.expand(layer, system, () => false)).toBe(2);
  const next = layer.flatMap((node) => graph.successors(node));
  expect(ids(next)).toEqual(['saa', 'sab', 'sba', 'sbb']);
  expect(next.flatMap((node) => graph.successors(node))).toEqual([]);
});

test('a batch that must stop still expands its first node', () => {
  const { graph, layer } = firstLayer();
  expect(graph.expand(layer, system, () => true)).toBe(1);
  expect(layer.map((node) => ids(graph.successors(node)))).toEqual([['saa', 'sab'], []]);
});

test('a node with no successor counts as expanded, so its moves are not made again', () => {
  const { graph, layer } = firstLayer();
  expect(graph.expand(layer, { ...system, choices: () => ['x'] }, () => false)).toBe(2);
});

test('a goal is reached through the nearest of its nodes', () => {
  const { graph, layer } = firstLayer();
  const [a, b] = layer;
  graph.expand([a], system, () => false);
  const [aa, ab] = graph.successors(a);
  expect(graph.shortestPaths([[aa, b], [ab]]).map(ids)).toEqual([
    ['s', 'sb'],
    ['s', 'sa', 'sab'],
  ]);
});
