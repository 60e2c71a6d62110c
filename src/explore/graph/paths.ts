import { covers } from '../findings/coverage.ts';
import { numbered } from '../labels.ts';
import type { Candidate } from '../moves/choices.ts';
import { endOf } from '../moves/replay.ts';
import type { Simulator } from '../moves/simulator.ts';
import type { Pausable } from '../pausable.ts';
import type { End, Path } from '../types.ts';
import { type Distances, distancesToEnd } from './distances.ts';
import { AUTO_APPROVAL_PENALTY, type Node, penaltyOf, simplestBy } from './node.ts';
import { type Results, search } from './search.ts';

const MOST_SIMPLE_PATHS = 1000;
const MOST_SUFFIX_MOVES = 3000;
const NAMED_MOVES = 4;

/**
 * The test paths: a shortest one to each way that a run ends (or to each of `simpleEnds`), to each error finding
 * and to each coverage item that is left, all extended to the end of their run.
 */
export function* pathsFor(results: Results, simpleEnds?: readonly Node[][]): Pausable<Path[]> {
  const { graph, simulator, nodes, failing, witnesses } = results;
  const ends =
    simpleEnds ?? simplestEnds(nodes, (end) => `${end.state} ${end.error ? 'stopped' : end.outcome}`);
  const required = [...ends, ...failing.map((node) => [node])];
  if (required.length + witnesses.size === 0 && nodes[0] && !nodes[0].fault) required.push([nodes[0]]);
  const items = [...witnesses.keys()];
  const distances = yield* distancesToEnd(nodes);
  yield;
  // Greedy set cover: the required paths, then the longest, since they cover the most on their way.
  const prefixes = graph
    .shortestPaths([...required, ...witnesses.values()])
    .map((prefix, index) => ({ prefix, item: items[index - required.length] }))
    .sort((a, b) => Number(!!a.item) - Number(!!b.item) || b.prefix.length - a.prefix.length);
  const covered = new Set<string>();
  const byEnd = new Map<Node, readonly Node[]>();
  for (const { prefix, item } of prefixes) {
    const reached = prefix.at(-1);
    if (!reached || (item !== undefined && covered.has(item))) continue;
    yield;
    const suffix = yield* suffixFrom(reached, simulator, distances);
    const trace = [...prefix, ...suffix];
    byEnd.set(suffix.at(-1) ?? reached, trace);
    for (const id of trace.flatMap(covers)) covered.add(id);
  }
  const paths: Path[] = [];
  for (const [end, trace] of [...byEnd].sort(([a], [b]) => a.penalty - b.penalty || a.depth - b.depth)) {
    yield;
    paths.push(toPath(end, trace, simulator));
  }
  const names = numbered(paths.map(({ name }) => name));
  return paths.map((path, index) => ({ ...path, name: names[index] ?? path.name }));
}

/** The ends of each sequence of transitions. Unlike getSimplePaths, this is bounded and can pause. */
export function* simplePaths(results: Results): Pausable<{ ends: Node[][]; cut?: string }> {
  const { graph, simulator, limits } = results;
  const switches = limits.switches === Infinity ? Infinity : 0;
  const { nodes, unfinished } = yield* search(graph, simulator, { ...limits, routes: true, switches });
  const all = simplestEnds(nodes, ({ state }, { sequenceId }) => `${sequenceId} ${state}`);
  const ends = all.slice(0, MOST_SIMPLE_PATHS);
  const whole = unfinished.length === 0 && ends.length === all.length;
  return whole ? { ends } : { ends, cut: `There are more simple paths than the ${ends.length} listed.` };
}

/** Of the nodes where a run ended without a fault, the simplest for each key. */
function simplestEnds(nodes: readonly Node[], keyOf: (end: End, node: Node) => string): Node[][] {
  const eligible = nodes.filter(({ fault, penalty }) => !fault && penalty < AUTO_APPROVAL_PENALTY);
  return [...simplestBy(eligible, (node) => (node.end ? [keyOf(node.end, node)] : [])).values()];
}

/**
 * The nodes from `from` on to an end, or none if there is no way. Pruning may have left `from` with no
 * successors in the graph, so this makes new moves: depth first, the cheapest choice first.
 */
function* suffixFrom(from: Node, simulator: Simulator, distances: Distances): Pausable<Node[]> {
  if (from.end || from.fault) return [];
  const ranked = (node: Node): Candidate[] => {
    const costs = distances.get(node.control);
    const cost = ({ key }: Candidate): number => costs?.get(key) ?? Number.MAX_SAFE_INTEGER;
    return simulator.choices.at(simulator.runAt(node)).sort((a, b) => cost(a) - cost(b));
  };
  const stack = [{ node: from, candidates: ranked(from) }];
  for (let tries = 0, top = stack[0]; top && tries < MOST_SUFFIX_MOVES; tries++, top = stack.at(-1)) {
    yield;
    const candidate = top.candidates.shift();
    const next = candidate && simulator.next(top.node, candidate);
    if (!candidate) stack.pop();
    if (!next || next.fault || next.repeats) continue;
    if (next.end) return [...stack.slice(1).map(({ node }) => node), next];
    stack.push({ node: next, candidates: ranked(next) });
  }
  return [];
}

function toPath(node: Node, trace: readonly Node[], simulator: Simulator): Path {
  const { input, label, taken, states } = node.start;
  const moves = trace.flatMap(({ move }) => move ?? []);
  const end = node.end ?? endOf(simulator.runAt(node));
  // Plain successes do not tell paths apart, so the name omits them.
  const notable = moves
    .filter((move) => penaltyOf(move) > 0 || !/ (succeeds|passes|asks a person)$/.test(move.label))
    .map((move) => move.label);
  if (label !== 'start') notable.unshift(label);
  const shown = notable.length > NAMED_MOVES ? [notable[0], '…', ...notable.slice(1 - NAMED_MOVES)] : notable;
  const name = `${shown.join(', ') || 'every step succeeds'} → ${end.state} (${end.outcome ?? end.status})`;
  return { name, input, start: { taken, states }, moves, end };
}
