import type { Choice } from './choices.ts';
import { enter, type Exits, type Memory, remember } from './entry.ts';
import { readOptions } from './options.ts';
import type { Inbox } from './signals.ts';
import { allows, completedBy, isLeaf, type State, type States } from './states.ts';

/*
 * The graph follows one leaf state at a time, never a whole configuration, so parallel regions add to its
 * size and do not multiply it. It has every move that a run can make, and marks those that it only suspects.
 */

export type Node = {
  readonly leaf: State;
  readonly moves: readonly Move[];
  /** The chart is over here, once any other regions are too. */
  readonly ends: boolean;
  /** An `always` leaves it at once, so its steps never start. */
  readonly transient: boolean;
};

export type Move = Choice & {
  readonly from: Node;
  /** More than one where it enters a parallel state. */
  readonly to: readonly Node[];
  readonly entered: readonly State[];
  readonly exits: Exits;
  /** Another region makes it, and takes this one along. */
  readonly carried: boolean;
};

export type Graph = {
  readonly states: States;
  readonly start: Pick<Move, 'to' | 'entered'>;
  /** Where a run can be without a move: at the start, or in a state that is kept for stored runs. */
  readonly origins: readonly Node[];
  /** Nearest to the start first. */
  readonly nodes: readonly Node[];
  /** False when so many history states combine that some nodes were left without their moves. */
  readonly complete: boolean;
};

const MAX_EXTRA_NODES = 5000;

export function buildGraph(states: States, inbox: Inbox): Graph {
  const histories = [...states.values()].filter((state) => state.type === 'history');
  const optionsByLeaf = readOptions(states, inbox);
  const found = new Map<string, { node: Node; moves: Move[]; memory: Memory }>();

  const nodeAt = (leaf: State, memory: Memory): Node => {
    const key = JSON.stringify([leaf.path, ...histories.map((each) => recall(memory, each))]);
    const known = found.get(key);
    if (known) return known.node;
    const moves: Move[] = [];
    const ends = completedBy(leaf).some((state) => state.path === '');
    const node = { leaf, moves, ends, transient: optionsByLeaf.get(leaf)?.transient ?? false };
    found.set(key, { node, moves, memory });
    return node;
  };

  const arriveAt = (paths: readonly string[]): Graph['start'] => {
    const { entered } = enter(states, undefined, paths, new Map());
    return { entered, to: entered.filter(isLeaf).map((leaf) => nodeAt(leaf, new Map())) };
  };
  const start = arriveAt([]);
  const kept = [...states.values()].filter((state) => allows(state, 'unreachable-state'));
  const origins = [...start.to, ...kept.flatMap(({ path }) => arriveAt([path]).to)];
  let complete = true;
  for (const { node: from, moves, memory } of found.values()) {
    complete = found.size <= states.size + MAX_EXTRA_NODES;
    if (!complete) break;
    for (const { domain, ...option } of optionsByLeaf.get(from.leaf)?.options ?? []) {
      if (!option.exits(from.leaf)) {
        moves.push({ ...option, from, to: [from], entered: [] });
        continue;
      }
      const next = remember(histories, memory, from.leaf, option.exits);
      const { entered, guessed } = enter(states, domain, option.transition.targets, next);
      const to = entered.filter(isLeaf).map((leaf) => nodeAt(leaf, next));
      moves.push({ ...option, from, to, entered, certainty: guessed ? 'doubtful' : option.certainty });
    }
  }
  return { states, start, origins, nodes: [...found.values()].map(({ node }) => node), complete };
}

/** As much of the memory as this history state restores. */
function recall(memory: Memory, history: State): string | boolean {
  const leaf = memory.get(history);
  if (!leaf) return leaf === null;
  return (history.history === 'deep' ? leaf : (leaf.chain.at(-history.chain.length) ?? leaf)).path;
}
