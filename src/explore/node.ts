import { type Data, isList } from '../core/data.ts';
import type { RunState } from '../kernel/state.ts';
import type { Fault } from './faults.ts';
import type { Act, End, Move, Progress } from './path.ts';

/** A point that the search reached, and the move that led to it. */
export type Node = {
  readonly parent: Node | undefined;
  readonly start: Progress & { readonly input: Data; readonly label: string };
  /** Absent at the start. */
  readonly move: Move | undefined;
  /** The `Option.key` of that move. */
  readonly key: string;
  /** Dropped from a node that the search does not go on from. */
  run: RunState | undefined;
  /** Equal for nodes that stand in the same states and wait for the same things. */
  readonly control: number;
  readonly depth: number;
  /** The last node on this path with the same `control`, and how many there have been. */
  readonly previous: Node | undefined;
  readonly round: number;
  /** Its data equals that of a node on its path with the same `control`: this one. */
  readonly repeats: Node | undefined;
  /** The sum of `detourOf` the moves on the way. */
  readonly detours: number;
  readonly guessed: boolean;
  /** The longest list that a fan-out on the way was given. */
  readonly items: number;
  /** What the checks on the way were given. */
  readonly checked: readonly Data[];
  /** The region that moved last, and how often the path has left a region that could have gone on. */
  readonly lane: string;
  readonly switches: number;
  /** Stands for the transitions on the way, when routes are told apart. */
  readonly route: number;
  readonly fault: Fault | undefined;
  readonly end: End | undefined;
};

/** The nodes from the start to this one. */
export function trail(node: Node): Node[] {
  const nodes: Node[] = [];
  for (let each: Node | undefined = node; each; each = each.parent) nodes.push(each);
  return nodes.reverse();
}

export function labelsTo(node: Node): string[] {
  return trail(node).map(({ move, start }) => move?.label ?? start.label);
}

export function progressAt({ move, start }: Node): Progress {
  return move ?? start;
}

/**
 * A path never runs an approval's `auto` rule, so it cannot know whether the rule would approve that value.
 * It takes that way only where nothing else covers a transition.
 */
export const AUTOMATIC = 10_000;

/** How far a move leaves the ordinary course of things. */
export function detourOf(move: Act): number {
  if (move.type === 'auto') return move.approves ? AUTOMATIC : 0;
  if (move.type === 'error') return move.error.code === 'check_failed' ? 2 : 3;
  return move.type === 'reject' || move.type === 'time' || move.type === 'cancel' ? 2 : 0;
}

/** Whether `a` makes a path that is easier to read, and quicker to take, than `b`. */
export function isPlainer(a: Node, b: Node): boolean {
  const oddness = ({ detours, switches, guessed, items }: Node): number =>
    detours + switches + Number(guessed) + Math.max(0, items - 1) / 2;
  return oddness(a) < oddness(b);
}

/** The lengths of the lists that fan-outs are working through. */
export function listLengths({ invocations }: RunState): number[] {
  return Object.values(invocations).flatMap(({ input, memory }) =>
    memory && isList(input) ? input.length : [],
  );
}

/** The items after a fan-out's second behave like those before, so they get fewer choices. */
export function isLateItem(move: Act | undefined): boolean {
  return itemOf(move) > 1;
}

/** How far into its fan-outs a move is: the highest of its items' indexes. */
export function itemOf(move: Act | undefined): number {
  return move && 'item' in move && move.item ? Math.max(...move.item) : 0;
}

/** The active states after each move of a loop's last round. */
export function loopRound(node: Node): (readonly string[])[] {
  const round = trail(node).slice((node.repeats ?? node.previous ?? node).depth);
  return round.map((each) => progressAt(each).states);
}

export function loopName(node: Node): string {
  const states = loopRound(node).map((active) => active.join(' + '));
  return states
    .filter((state, index) => index === 0 || index === states.length - 1 || state !== states[index - 1])
    .join(' → ');
}
