import { memoize } from '../../core/memoize.ts';
import { copyOf } from '../../workflow/copy.ts';
import { pathOf, stateNodes, transitionsOf } from '../../workflow/state-nodes.ts';
import { type Write, writesIn } from '../../workflow/writes.ts';
import type { Move, Node } from '../graph/graph.ts';
import { allMoves } from '../graph/search.ts';
import { areConcurrent, liesIn, type State } from '../graph/states.ts';
import type { Scope, Site } from '../scope.ts';

/* The graph's moves, each with what it does to the data, in XState's order. */

export type Operation =
  /** The step has succeeded. */
  | { readonly type: 'succeed'; readonly site: Site }
  | WriteOperation
  /** The exits are over, and this many parallel states are still active. */
  | { readonly type: 'leave'; readonly depth: number }
  /** The step's input is read. */
  | { readonly type: 'start'; readonly site: Site };

export type WriteOperation = {
  readonly type: 'write';
  readonly write: Write;
  /** The state whose action or transition it is. */
  readonly state: State;
  /** It may not happen, as when it depends on where another region stands. */
  readonly isUnsure: boolean;
};

/** A move, or without one the start, to one of its leaves. */
export type Edge = { readonly move?: Move; readonly to: Node; readonly operations: readonly Operation[] };

type Edges = {
  readonly starts: readonly Edge[];
  readonly from: ReadonlyMap<Node, readonly Edge[]>;
  /** Every write in the chart. */
  readonly writes: readonly WriteOperation[];
};

const known = new WeakMap<Scope, Edges>();

export function edgesOf(scope: Scope): Edges {
  return memoize(known, scope, () => readEdges(scope));
}

/** Says whether a default may still read a field after a node. Facts need go no further. */
export function whereRead(scope: Scope): (field: string, node: Node) => boolean {
  const edges = [...edgesOf(scope).from.values()].flat();
  const sources = new Map<Node, Node[]>();
  const readers = new Map<string, Set<Node>>();
  const read = (code: unknown, node: Node): void => {
    for (const field of copyOf(code)?.fields ?? []) memoize(readers, field, () => new Set()).add(node);
  };
  for (const { move, to, operations } of edges) {
    if (!move) continue;
    memoize(sources, to, () => []).push(move.from);
    for (const each of operations) if (each.type === 'start') read(each.site.input, move.from);
  }
  for (const node of scope.graph.nodes) if (node.ends) read(scope.workflow.machine.config.output, node);
  for (const nodes of readers.values())
    for (const node of nodes) for (const source of sources.get(node) ?? []) nodes.add(source);
  return (field, node) => readers.get(field)?.has(node) ?? false;
}

/** How many parallel states a state is, or lies in. */
export function depthOf(state: State): number {
  return state.chain.filter(({ type }) => type === 'parallel').length;
}

function readEdges(scope: Scope): Edges {
  const { graph, sites } = scope;
  const actions = readWrites(scope);
  const sitesIn = (state: State): Site[] => sites.filter((site) => site.state === state);
  const writesOf = (state: State, when: string, isUnsure = false): Operation[] =>
    (actions.get(state)?.get(when) ?? []).map((each) => ({ ...each, isUnsure }));

  const entering = (entered: readonly State[], to: Node, isGuessed = false): Operation[] =>
    entered.flatMap((state) => {
      const isLeftAtOnce = to.transient && to.moves.every(({ exits, carried }) => carried || exits(state));
      const started = liesIn(to.leaf, state) && !isLeftAtOnce ? sitesIn(state) : [];
      return [
        ...writesOf(state, 'entry', isGuessed && areConcurrent(state, to.leaf)),
        ...started.map((site): Operation => ({ type: 'start', site })),
        // It runs only if no target lies inside the state.
        ...writesOf(state, 'initial', true),
      ];
    });

  const leaving = ({ from: { leaf }, signal, transition, exits }: Move): Operation[] => {
    const site = signal.type === 'done' && sites.find(({ invoke }) => invoke === signal.invoke);
    const left = [...actions.keys()].filter(
      (state) => exits(state) && (liesIn(leaf, state) || areConcurrent(leaf, state)),
    );
    const source = graph.states.get(transition.source);
    const staying = leaf.chain.find((state) => !exits(state));
    return [
      ...(site ? [{ type: 'succeed', site } as const] : []),
      ...left.toReversed().flatMap((state) => writesOf(state, 'exit', !liesIn(leaf, state))),
      ...(source ? writesOf(source, transition.id) : []),
      { type: 'leave', depth: staying ? depthOf(staying) : 0 },
    ];
  };

  // The data of a move that takes other regions along is that of the region which makes it. Only the history differs.
  const carried = new Map<unknown, Move[]>();
  for (const move of allMoves(graph))
    if (move.carried) memoize(carried, move.transition, () => []).push(move);
  const edgesFor = (move: Move): Edge[] => {
    const before = leaving(move);
    const others = (carried.get(move.transition) ?? []).map(({ entered, to }): Move => ({
      ...move,
      entered,
      to,
      certainty: 'doubtful',
    }));
    const targets = new Set<Node>();
    return [move, ...others].flatMap((each) =>
      each.to.flatMap((to) => {
        if (targets.has(to)) return [];
        targets.add(to);
        return {
          move: each,
          to,
          operations: [...before, ...entering(each.entered, to, each.certainty === 'doubtful')],
        };
      }),
    );
  };
  const { entered, to } = graph.start;
  return {
    starts: to.map((node) => ({ to: node, operations: entering(entered, node) })),
    from: new Map(graph.nodes.map((node) => [node, distinct(node.moves).flatMap(edgesFor)])),
    writes: [...actions.values()].flatMap((byWhen) => [...byWhen.values()].flat()),
  };
}

/** A node's own moves. One stands for all the failures that take the same transition. */
function distinct(moves: readonly Move[]): Move[] {
  const found = new Map<string, Move>();
  for (const move of moves.filter(({ carried }) => !carried)) {
    const { signal, transition, certainty } = move;
    const isLimit = signal.type === 'error' && signal.code === 'visit_limit';
    memoize(found, `${transition.id} ${signal.type} ${signal.event} ${certainty} ${isLimit}`, () => move);
  }
  return [...found.values()];
}

/** For each state that writes, its writes by when they happen: `entry`, `exit`, `initial` or a transition's id. */
function readWrites({ workflow: { machine }, graph }: Scope): Map<State, Map<string, WriteOperation[]>> {
  const found = new Map<State, Map<string, WriteOperation[]>>();
  for (const node of stateNodes(machine)) {
    const state = graph.states.get(pathOf(node));
    const lists: (readonly [string, unknown])[] = [
      ['entry', node.entry],
      ['exit', node.exit],
      ['initial', node.type === 'compound' ? node.initial.actions : []],
      ...transitionsOf(node).map(({ id, definition }) => [id, definition.actions] as const),
    ];
    for (const [when, actions] of lists) {
      const writes = writesIn(actions, machine.implementations.actions);
      if (!state || writes.length === 0) continue;
      const operations = writes.map((write): WriteOperation => ({
        type: 'write',
        write,
        state,
        isUnsure: false,
      }));
      memoize(found, state, () => new Map()).set(when, operations);
    }
  }
  return found;
}
