import { memoize } from '../../core/memoize.ts';
import type { Node } from '../graph/graph.ts';
import { movesOf, type Trail } from '../graph/search.ts';
import { areConcurrent, completedBy, liesIn, type State } from '../graph/states.ts';
import type { Scope, Site } from '../scope.ts';
import { depthOf, type Edge, edgesOf, type Operation } from './edges.ts';
import { type Fact, keyOf, type Question, type Route, type Routed } from './facts.ts';

/*
 * Carries facts along the edges of one chart, each by itself, so the work is facts times edges.
 *
 * The graph follows one leaf at a time. So a write in a parallel region is also put at each leaf of the others,
 * as `foreign`, and a fact from before the regions began outlasts their join only if it outlasts each of them.
 */

/** A fact at a leaf. `depth` counts the parallel states in whose regions it was written. */
type Placed = Fact & { readonly depth: number; readonly foreign: boolean };

/** What an operation leaves of a fact. `foreign` is true if another region may have written it just now. */
export type Transfer = (fact: Fact, operation: Operation, edge: Edge, foreign: boolean) => Fact | undefined;

type IsRead = (field: string, node: Node) => boolean;

export class Propagation {
  /** The nodes that a run gets to, nearest first. */
  readonly reached = new Map<Node, Trail>();
  readonly #scope: Scope;
  readonly #claims: Question['claims'];
  readonly #transfer: Transfer;
  readonly #isRead: IsRead;
  readonly #placed = new Map<string, Placed>();
  readonly #at = new Map<Node, Map<Placed, Route>>();
  readonly #atFinal = new Map<State, Map<Placed, Route>>();
  readonly #read = new Map<Site | Node, { readonly keys: Set<string>; readonly facts: Routed[] }>();
  readonly #edges = new Map<Node, readonly Edge[]>();
  readonly #queue: (() => void)[] = [];
  /** What waits at a join for the other regions to end with the same fact. */
  readonly #joining = new Map<Placed, (() => void)[]>();

  constructor(scope: Scope, { mode, claims }: Question, transfer: Transfer, isRead: IsRead = () => true) {
    this.#claims = claims;
    this.#isRead = isRead;
    this.#scope = scope;
    this.#transfer = transfer;
    const { origins, start } = scope.graph;
    for (const node of mode === 'possible' ? origins : start.to) this.reached.set(node, undefined);
    for (const [node, before] of this.reached) {
      const edges = (edgesOf(scope).from.get(node) ?? []).filter(
        (edge) => mode === 'possible' || isReal(edge),
      );
      this.#edges.set(node, edges);
      for (const { move, to } of edges)
        if (move && !this.reached.has(to)) this.reached.set(to, { move, before });
    }
  }

  /** The edges that a run can take, nearest first. */
  edges(): Edge[] {
    return [...edgesOf(this.#scope).starts, ...[...this.#edges.values()].flat()];
  }

  /** The facts so far where a step starts, or where the chart ends. */
  at(place: Site | Node): readonly Routed[] {
    return this.#read.get(place)?.facts ?? [];
  }

  /** Adds a fact of the initial context. */
  begin({ route, ...fact }: Routed): void {
    if (!this.#claims.includes(fact.claim.type)) return;
    for (const edge of edgesOf(this.#scope).starts) this.#carry(this.#place(fact, 0), route, edge, 0);
  }

  /** Adds a fact at a node where a run can be without a move, and in the steps that run there. */
  assume({ route, ...fact }: Routed, node: Node, running: readonly Site[]): void {
    for (const site of running) this.#record(site, fact, route);
    this.#arrive(this.#place(fact, 0), route, node);
  }

  /** Adds a fact that `state` makes with the edge's operation at `index`, or by default just before the exits are over. */
  write({ route, ...fact }: Routed, edge: Edge, state: State, index?: number): void {
    if (!this.#claims.includes(fact.claim.type)) return;
    const leave = edge.operations.findIndex(({ type }) => type === 'leave');
    const next = index === undefined ? leave : index + 1;
    const depth = state.chain[1] ? depthOf(state.chain[1]) : 0;
    const placeAt = (leaf: State): Placed => {
      const meeting = areConcurrent(leaf, state) && state.chain.find((each) => liesIn(leaf, each));
      return meeting ? this.#place(fact, depthOf(meeting), true) : this.#place(fact, depth);
    };
    const isEntry = next > leave;
    this.#carry(placeAt(isEntry ? edge.to.leaf : state), route, edge, next);
    for (const node of depth > 0 ? this.reached.keys() : []) {
      if (!areConcurrent(node.leaf, state) || (!isEntry && edge.move?.exits(node.leaf))) continue;
      // No step ends while another region is on its way through a transient state.
      if (!node.transient || edge.move?.signal.type !== 'done') this.#arrive(placeAt(node.leaf), route, node);
    }
  }

  /** Carries all that was added as far as it goes. */
  run(): void {
    for (const job of this.#queue) job();
    this.#queue.length = 0;
  }

  #place({ field, claim }: Fact, depth: number, foreign = false): Placed {
    const key = `${keyOf({ field, claim })} ${depth} ${foreign}`;
    return memoize(this.#placed, key, () => ({ field, claim, depth, foreign }));
  }

  #carry(given: Placed, route: Route, edge: Edge, first: number): void {
    let fact = given;
    for (const operation of first === 0 ? edge.operations : edge.operations.slice(first)) {
      const next = this.#transfer(fact, operation, edge, fact.foreign);
      if (operation.type === 'start') {
        if (next) this.#record(operation.site, next, route);
      } else if (!next) return;
      else if (next !== fact) fact = this.#place(next, fact.depth, fact.foreign);
      else if (operation.type === 'leave' && fact.depth > operation.depth)
        fact = this.#place(fact, operation.depth);
    }
    this.#arrive(fact, route, edge.to);
  }

  #record(place: Site | Node, { field, claim }: Fact, route: Route): void {
    const { keys, facts } = memoize(this.#read, place, () => ({ keys: new Set<string>(), facts: [] }));
    const key = keyOf({ field, claim });
    if (keys.has(key)) return;
    keys.add(key);
    facts.push({ field, claim, route });
  }

  #arrive(fact: Placed, route: Route, node: Node): void {
    if (!this.#isRead(fact.field, node)) return;
    const facts = memoize(this.#at, node, () => new Map<Placed, Route>());
    if (facts.has(fact)) return;
    facts.set(fact, route);
    this.#queue.push(() => this.#leave(fact, route, node));
    if (node.leaf.type !== 'final') return;
    memoize(this.#atFinal, node.leaf, () => new Map<Placed, Route>()).set(fact, route);
    this.#queue.push(...(this.#joining.get(fact)?.splice(0) ?? []));
  }

  #leave(fact: Placed, route: Route, node: Node): void {
    if (node.ends) this.#join(fact, route, node, undefined, (joined) => this.#record(node, fact, joined));
    for (const edge of this.#edges.get(node) ?? []) {
      const { move } = edge;
      if (!move) continue;
      const go = (from: Route): void =>
        this.#carry(fact, { ...from, trail: { move, before: from.trail } }, edge, 0);
      if (move.signal.type === 'final') this.#join(fact, route, node, move.signal.owner, go);
      else go(route);
    }
  }

  /** Calls `then` if, or when, the fact can hold once `owner`, or without one the whole chart, is done. */
  #join(
    fact: Placed,
    route: Route,
    node: Node,
    owner: State | undefined,
    then: (route: Route) => void,
  ): void {
    const joined = completedBy(node.leaf).filter(
      (each) => each.type === 'parallel' && (!owner || liesIn(each, owner)),
    );
    // The region that wrote a foreign fact brings it itself, if it lasts.
    if (fact.foreign && joined.some((each) => depthOf(each) === fact.depth)) return;
    const outermost = joined.findLast((each) => depthOf(each) > fact.depth);
    const routes = outermost ? this.#routesWhenDone(outermost, fact) : [];
    if (!routes)
      memoize(this.#joining, fact, () => []).push(() => this.#join(fact, route, node, owner, then));
    else then(routes.reduce(merged, route));
  }

  /** A route for each region on which the fact lasts until the state is done, if there is one for all. */
  #routesWhenDone(state: State, fact: Placed): Route[] | undefined {
    if (state.type === 'parallel') {
      const routes = state.children.map((child) => this.#routesWhenDone(child, fact));
      return routes.includes(undefined) ? undefined : routes.flatMap((each) => each ?? []);
    }
    const [route] = [state, ...state.children].flatMap((each) => this.#atFinal.get(each)?.get(fact) ?? []);
    return route && [route];
  }
}

/** The graph does not know when an event is raised, so such a move is only suspected too. */
function isReal({ move }: Edge): boolean {
  return move?.certainty !== 'doubtful' && move?.signal.type !== 'raised';
}

function merged(route: Route, other: Route): Route {
  const own = new Set(movesOf(route.trail));
  const further = movesOf(other.trail).filter((move) => !own.has(move));
  return { ...route, trail: further.reduce((before: Trail, move) => ({ move, before }), route.trail) };
}
