import { type Choice, select } from './choices.ts';
import { domainOf, enter, type Exits, exitsOf, type Memory, remember } from './entry.ts';
import { ALWAYS, type Inbox, signalsAt } from './signals.ts';
import { areConcurrent, completedBy, isInRegion, isLeaf, type State, type States } from './states.ts';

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
  /** Nearest to the start first. */
  readonly nodes: readonly Node[];
  /** False when so many history states combine that some nodes were left without their moves. */
  readonly complete: boolean;
};

type Option = Choice & Pick<Move, 'exits' | 'carried'> & { readonly domain: State | undefined };
type Options = { readonly options: readonly Option[]; readonly transient: boolean };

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

  const { entered: first } = enter(states, undefined, [], new Map());
  const start = { entered: first, to: first.filter(isLeaf).map((leaf) => nodeAt(leaf, new Map())) };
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
  return { states, start, nodes: [...found.values()].map(({ node }) => node), complete };
}

/** As much of the memory as this history state restores. */
function recall(memory: Memory, history: State): string | boolean {
  const leaf = memory.get(history);
  if (!leaf) return leaf === null;
  return (history.history === 'deep' ? leaf : (leaf.chain.at(-history.chain.length) ?? leaf)).path;
}

function readOptions(states: States, inbox: Inbox): Map<State, Options> {
  const inRegions = [...states.values()].filter(isInRegion);
  const leaves = [...states.values()].filter(isLeaf);
  const own = new Map(leaves.map((leaf) => [leaf, ownOptions(states, leaf, inbox, inRegions)]));

  // One option stands for all the error codes that take the same transition.
  const leaving = new Map<string, [State, Option]>();
  for (const leaf of inRegions) {
    for (const option of own.get(leaf)?.options ?? []) {
      const { signal, transition } = option;
      const origin = 'owner' in signal ? signal.owner : states.get(transition.source);
      if (origin) leaving.set(`${transition.id} ${signal.type} ${signal.event}`, [origin, option]);
    }
  }
  for (const leaf of inRegions) {
    const known = own.get(leaf);
    if (!known) continue;
    const carried = [...leaving.values()]
      .filter(([origin, option]) => option.exits(leaf) && areConcurrent(leaf, origin))
      .map(([, option]): Option => ({ ...option, carried: true, certainty: 'doubtful' }));
    own.set(leaf, { ...known, options: [...known.options, ...carried] });
  }
  return own;
}

function ownOptions(states: States, leaf: State, inbox: Inbox, inRegions: readonly State[]): Options {
  if (leaf.type === 'final' && leaf.chain.length <= 2 && leaf.chain[1]?.type !== 'parallel') {
    return { options: [], transient: false };
  }
  const toOption = (choice: Choice): Option => {
    const domain = domainOf(states, choice.transition);
    return { ...choice, domain, exits: exitsOf(choice.transition, domain), carried: false };
  };
  const always = select(leaf, ALWAYS, inRegions);
  const options = always.choices.map(toOption);
  const transient = always.taken && options.length > 0 && options.every(({ exits }) => exits(leaf));
  if (transient) return { options, transient };
  for (const signal of signalsAt(leaf, inbox)) {
    options.push(...select(leaf, signal, inRegions).choices.map(toOption));
  }
  return { options, transient };
}
