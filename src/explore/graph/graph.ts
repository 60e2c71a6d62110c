import { getAdjacencyMap, getShortestPaths } from '@xstate/graph';
import type { ActorLogic, EventObject, Snapshot } from 'xstate';
import { memoize } from '../../core/memoize.ts';
import type { Node } from './node.ts';

/** The choices to try at a node, and the kernel move that each makes. A refused choice gives no node. */
export type TransitionSystem<Option> = {
  choices(node: Node): readonly Option[];
  move(node: Node, choice: Option): Node | undefined;
};

/** A state as @xstate/graph sees it. The root and the goals are virtual, and have no node. */
type Vertex = Snapshot<undefined> & { readonly key: string; readonly node?: Node };
type Logic<Event extends EventObject> = ActorLogic<Vertex, Event>;
/** An edge whose target is known without a move. */
type Link = EventObject & { readonly to: Vertex };

function vertex(key: string, node?: Node): Vertex {
  return { status: 'active', output: undefined, error: undefined, key, node };
}

const ROOT = vertex('root');
const SERIALIZERS = {
  serializeState: ({ key }: Vertex): string => key,
  serializeEvent: ({ type }: EventObject): string => type,
};

// The library uses keys and event types as property names, and integers are the fastest.
const vertexOf = (node: Node): Vertex => vertex(String(node.id), node);
const linkTo = (to: Vertex, index: number): Link => ({ type: String(index), to });

function logicOf<Event extends EventObject>(transition: Logic<Event>['transition']): Logic<Event> {
  return { transition, getInitialSnapshot: () => ROOT, getPersistedSnapshot: (snapshot) => snapshot };
}

/**
 * The explored state space, built and queried with @xstate/graph. Equal states with different histories stay
 * separate nodes, because findings depend on the history. Pruning keeps their number down.
 */
export class StateGraph {
  /** The nodes where runs start, one for each sample input of each search. */
  readonly starts: Node[] = [];
  readonly #successors = new Map<Node, readonly Node[]>();

  successors(node: Node): readonly Node[] {
    return this.#successors.get(node) ?? [];
  }

  /**
   * Expands nodes of one depth, in order, until `shouldStop`. Returns how many it expanded, at least one.
   * The library's traversal cannot pause, so the graph grows by one such batch at a time.
   */
  expand<Option>(batch: Node[], system: TransitionSystem<Option>, shouldStop: () => boolean): number {
    type Event = Link | (EventObject & { readonly choice: Option });
    const logic = logicOf<Event>((from, event) => {
      if ('to' in event) return event.to;
      const next = from.node && system.move(from.node, event.choice);
      return next ? vertexOf(next) : from;
    });
    const [first] = batch;
    let expanded = 0;
    const adjacency = getAdjacencyMap(logic, {
      ...SERIALIZERS,
      events: ({ node }) => {
        if (!node) return batch.map(vertexOf).map(linkTo);
        expanded++;
        return system.choices(node).map((choice, index) => ({ type: String(index), choice }));
      },
      stopWhen: ({ node }) => !!node && node !== first && (node.depth !== first?.depth || shouldStop()),
    });

    for (const { state, transitions } of Object.values(adjacency)) {
      // A refused choice is a self-loop.
      const edges: { state: Vertex }[] = Object.values(transitions);
      const targets = edges.flatMap((edge) => (edge.state === state ? [] : (edge.state.node ?? [])));
      if (state.node && targets.length > 0) this.#successors.set(state.node, targets);
    }
    return expanded;
  }

  /** For each goal, a shortest path from a start to any of its nodes, which all link to the goal's vertex. */
  shortestPaths(goals: readonly (readonly Node[])[]): Node[][] {
    const sinks = new Map<Node, Vertex[]>();
    for (const [index, nodes] of goals.entries()) {
      for (const node of nodes) memoize(sinks, node, () => []).push(vertex(`goal ${index}`));
    }
    // The library copies a path for every vertex and cannot pause, so it gets only what leads to a goal.
    const relevant = new Set(sinks.keys());
    for (const { parent } of relevant) if (parent) relevant.add(parent);
    const inner = (nodes: readonly Node[]): Vertex[] =>
      nodes.filter((node) => relevant.has(node)).map(vertexOf);
    const targets = ({ key, node }: Vertex): Vertex[] =>
      node
        ? [...(sinks.get(node) ?? []), ...inner(this.successors(node))]
        : inner(key === ROOT.key ? this.starts : []);

    const logic = logicOf<Link>((_from, { to }) => to);
    const paths = getShortestPaths(logic, {
      ...SERIALIZERS,
      events: (from) => targets(from).map(linkTo),
      toState: ({ key }) => key.startsWith('goal'),
    });
    const byGoal = new Map(paths.map(({ state, steps }) => [state.key, steps.map((step) => step.state)]));
    return goals.map((_, index) => byGoal.get(`goal ${index}`)?.flatMap(({ node }) => node ?? []) ?? []);
  }
}
