import type { Observed } from '../../check/summary/values.ts';
import { type Data, isList } from '../../core/data.ts';
import type { RunState } from '../../kernel/state.ts';
import type { Act, End, Fault, Move, Progress } from '../types.ts';

/** A state of the run that the search reached, with what it needs to know of the path there. */
export type Node = {
  readonly id: number;
  readonly parent: Node | undefined;
  readonly start: Progress & { readonly input: Data; readonly label: string };
  /** Absent at the start. */
  readonly move: Move | undefined;
  /** The `Candidate.key` of that move. */
  readonly key: string;
  /** Dropped when the node is pruned, to save memory. */
  run: RunState | undefined;
  /** Identifies the control state: the active states and what they wait for, without the data. */
  readonly control: number;
  readonly depth: number;
  /** The nearest ancestor with the same `control`. */
  readonly previous: Node | undefined;
  /** How many ancestors have the same `control`: the iterations of a loop so far. */
  readonly round: number;
  /** An ancestor with the same `control` and the same data, which makes a cycle. */
  readonly repeats: Node | undefined;
  /** The sum of `penaltyOf` over the path. */
  readonly penalty: number;
  /** Whether the input or any move on the path has guessed data. */
  readonly guessed: boolean;
  /** The length of the longest list that a fan-out on the path was given. */
  readonly items: number;
  /** The inputs of the checks that passed on the path. */
  readonly checked: readonly Data[];
  /** The region that moved last, and how often the path switched away from one that could go on. */
  readonly region: string;
  readonly switches: number;
  /** Identifies the sequence of transitions on the path. */
  readonly sequenceId: number;
  /** The fields that left the run with this move, if the search tracks sources. */
  readonly observed: readonly Observed[];
  readonly fault: Fault | undefined;
  readonly end: End | undefined;
};

/** The nodes from the start to this one. */
export function traceTo(node: Node): Node[] {
  const nodes: Node[] = [];
  for (let each: Node | undefined = node; each; each = each.parent) nodes.push(each);
  return nodes.reverse();
}

export function progressAt({ move, start }: Node): Progress {
  return move ?? start;
}

/**
 * The penalty of an automatic approval. Paths never run the `auto` rule, so it might not approve the sample:
 * this is the last resort for covering a transition.
 */
export const AUTO_APPROVAL_PENALTY = 10_000;

/** How far a move departs from the happy path. */
export function penaltyOf(move: Act): number {
  if (move.type === 'auto') return move.approves ? AUTO_APPROVAL_PENALTY : 0;
  if (move.type === 'error') return move.error.code === 'check_failed' ? 2 : 3;
  return move.type === 'reject' || move.type === 'time' || move.type === 'cancel' ? 2 : 0;
}

/** Bounds the part of the graph in which shortest paths are sought. */
const MOST_TIES = 8;

/** For each key, the nodes that tie for the path that is easiest to read and quickest to run. */
export function simplestBy(
  nodes: readonly Node[],
  keysOf: (node: Node) => readonly string[],
): Map<string, Node[]> {
  const complexity = ({ penalty, switches, guessed, items }: Node): number =>
    penalty + switches + Number(guessed) + Math.max(0, items - 1) / 2;
  const found = new Map<string, [Node, ...Node[]]>();
  for (const node of nodes) {
    for (const key of keysOf(node)) {
      const best = found.get(key);
      if (!best || complexity(node) < complexity(best[0])) found.set(key, [node]);
      else if (best.length < MOST_TIES && complexity(node) === complexity(best[0])) best.push(node);
    }
  }
  return found;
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
export function lastRound(node: Node): (readonly string[])[] {
  const round = traceTo(node).slice((node.repeats ?? node.previous ?? node).depth);
  return round.map((each) => progressAt(each).states);
}

export function loopName(node: Node): string {
  const states = lastRound(node).map((active) => active.join(' + '));
  return states
    .filter((state, index) => index === 0 || index === states.length - 1 || state !== states[index - 1])
    .join(' → ');
}
