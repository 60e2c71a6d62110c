import type { Option } from './choices.ts';
import { covers } from './coverage.ts';
import type { Distances } from './distances.ts';
import { numbered } from './labels.ts';
import { detourOf, type Node, trail } from './node.ts';
import type { Path } from './path.ts';
import { endOf } from './play.ts';
import type { Stepper } from './stepper.ts';
import type { Work } from './work.ts';

/** The most moves tried to bring one path to an end. */
const TRIES = 3000;

const NAMED_MOVES = 4;

/** A node that a path must pass. One with a `purpose` is passed over when earlier paths have covered that. */
export type Goal = { readonly node: Node; readonly purpose?: string };

/** Brings each goal to the end of its run. The deepest go first, since they cover the most on their way. */
export function* pathsThrough(goals: readonly Goal[], stepper: Stepper, distances: Distances): Work<Path[]> {
  const taken = new Set<string>();
  const ends = new Set<Node>();
  for (const { node, purpose } of goals.toSorted(
    (a, b) => Number(!!a.purpose) - Number(!!b.purpose) || b.node.depth - a.node.depth,
  )) {
    if (purpose !== undefined && taken.has(purpose)) continue;
    const end = yield* finish(node, stepper, distances);
    ends.add(end);
    for (const each of trail(end)) for (const id of covers(each)) taken.add(id);
  }
  const paths: Path[] = [];
  for (const node of [...ends].sort((a, b) => a.detours - b.detours || a.depth - b.depth)) {
    yield;
    paths.push(toPath(node, stepper));
  }
  const names = numbered(paths.map(({ name }) => name));
  return paths.map((path, index) => ({ ...path, name: names[index] ?? path.name }));
}

/** The plainest way on to an end, depth first. Where there is none, the path stops at `from`. */
function* finish(from: Node, stepper: Stepper, distances: Distances): Work<Node> {
  if (from.end || from.fault) return from;
  const ranked = (node: Node): Option[] => {
    const costs = distances.get(node.control);
    const cost = ({ key }: Option): number => costs?.get(key) ?? Number.MAX_SAFE_INTEGER;
    return stepper.choices
      .at(stepper.runAt(node))
      .sort((a, b) => cost(a) - cost(b))
      .reverse();
  };
  const stack = [{ node: from, options: ranked(from) }];
  for (let tries = 0, top = stack[0]; top && tries < TRIES; tries++, top = stack.at(-1)) {
    yield;
    const option = top.options.pop();
    const next = option && stepper.next(top.node, option);
    if (!option) stack.pop();
    if (!next || next.fault || next.repeats) continue;
    if (next.end) return next;
    stack.push({ node: next, options: ranked(next) });
  }
  return from;
}

function toPath(node: Node, stepper: Stepper): Path {
  const { input, label, taken, states } = node.start;
  const moves = trail(node).flatMap(({ move }) => move ?? []);
  const end = node.end ?? endOf(stepper.runAt(node));
  // A plain success tells no path from another.
  const telling = [
    ...(label === 'start' ? [] : [label]),
    ...moves
      .filter((move) => detourOf(move) > 0 || !/ (succeeds|passes|asks a person)$/.test(move.label))
      .map((move) => move.label),
  ];
  const shown = telling.length > NAMED_MOVES ? [telling[0], '…', ...telling.slice(1 - NAMED_MOVES)] : telling;
  const name = `${shown.join(', ') || 'every step succeeds'} → ${end.state} (${end.outcome ?? end.status})`;
  return { name, input, start: { taken, states }, moves, end };
}
