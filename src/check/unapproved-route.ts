import { approvalFor, type Need } from './grants.ts';
import type { Graph, Move, Node } from './graph/graph.ts';
import { movesOf, type Trail } from './graph/search.ts';
import { type Events, eventsOf, type Signal } from './graph/signals.ts';
import { areConcurrent, liesIn, type State } from './graph/states.ts';
import { type Site, sitesAround } from './scope.ts';

/** A number of unused approvals, and a way that leaves so few. */
type Held = { readonly count: number; readonly trail: Trail };

/** A move, or the start. */
type Arrival = Move | Graph['start'];

/** The shortest way in the site's chart that starts its step with no approval of that chart left. */
export function unapprovedRoute(need: Need, site: Site, approvers: readonly Site[]): Move[] | undefined {
  const { graph } = site.scope;
  const local = approvers.filter(({ scope }) => scope === site.scope).map(({ state }) => state);
  // A child can wait, while it runs, for word of its parent's approval.
  const meanwhile = local.some((state) => liesIn(state, site.state) || areConcurrent(state, site.state));
  if (site !== need.site && meanwhile) return undefined;

  const users = usersOf(need, site);
  const involved = [...local, ...users.map(({ state }) => state)];
  const starts = (arrival: Arrival): boolean =>
    arrival.entered.includes(site.state) &&
    arrival.to.some((node) => liesIn(node.leaf, site.state) && !node.transient && !isHurried(node, arrival));
  if (starts(graph.start)) return [];

  const fewest = new Map<Node, Held>();
  const tried = new Map<Move, number>();
  const queue: [Move, Held][] = [];
  const arrive = (arrival: Arrival, held: Held): void => {
    for (const node of arrival.to) {
      if (held.count < (fewest.get(node)?.count ?? Infinity)) fewest.set(node, held);
      for (const move of nextMoves(node, arrival)) {
        if (held.count >= (tried.get(move) ?? Infinity)) continue;
        tried.set(move, held.count);
        queue.push([move, held]);
      }
    }
  };

  arrive(graph.start, { count: 0, trail: undefined });
  for (const [move, before] of queue) {
    const { signal } = move;
    const joins = signal.type === 'final' && signal.owner.type === 'parallel';
    const had = joins ? heldWhenDone(signal.owner, fewest, involved) : before.count;
    if (had === Infinity) continue;
    const count = Math.max(0, had - users.filter((user) => usesUp(move, user)).length) + grantsBy(need, move);
    const trail = { move, before: before.trail };
    if (count === 0 && starts(move) && isWithinVisits(movesOf(trail), site)) return movesOf(trail);
    arrive(move, { count, trail });
  }
  return undefined;
}

/** No step on the route, the site's own included, runs more often than its `maxVisits` lets it. */
function isWithinVisits(route: readonly Move[], site: Site): boolean {
  const visits = [
    site.invoke,
    ...route.flatMap(({ signal }) => ('invoke' in signal && hasStarted(signal) ? signal.invoke : [])),
  ];
  return visits.every(
    ({ name, step }) =>
      visits.filter((each) => each.name === name).length <= (step.traits.maxVisits ?? Infinity),
  );
}

function hasStarted(signal: Signal): boolean {
  return signal.type !== 'error' || !['invalid_input', 'visit_limit', 'not_approved'].includes(signal.code);
}

/** The sites that use up the same approvals. A fan-out uses elements, so it may come back for the rest. */
function usersOf(need: Need, site: Site): Site[] {
  const around = sitesAround(need.site);
  if (around.slice(0, around.indexOf(site) + 1).some(({ invoke }) => invoke.step.traits.fanOut)) return [];
  return site.scope.sites.filter(({ invoke }) => invoke.name === site.invoke.name);
}

/** A raised event is followed only from where it is raised, and only if it is the one event raised there. */
function nextMoves(node: Node, arrival: Arrival): Move[] {
  const raised = raisedBy(arrival);
  const hurried = isHurried(node, arrival);
  return node.moves.filter(({ signal, certainty }) => {
    if (certainty === 'doubtful') return false;
    if (signal.type === 'raised')
      return raised !== 'any' && raised.length === 1 && raised[0] === signal.event;
    return !hurried || signal.type === 'always';
  });
}

/** An event raised on the way, or another region's `always`, may move the chart on before any step starts here. */
function isHurried(node: Node, arrival: Arrival): boolean {
  if (arrival.to.some(({ transient, moves }) => transient && moves.every(({ exits }) => exits(node.leaf))))
    return true;
  const raised = raisedBy(arrival);
  return node.moves.some(
    ({ signal }) => signal.type === 'raised' && (raised === 'any' || raised.includes(signal.event)),
  );
}

function raisedBy(arrival: Arrival): Events {
  const before =
    'from' in arrival
      ? [
          ...arrival.from.leaf.chain.filter(arrival.exits).flatMap(({ exit }) => exit),
          ...arrival.transition.actions,
        ]
      : [];
  return eventsOf([...before, ...arrival.entered.flatMap(({ entry }) => entry)], 'xstate.raise');
}

export function grantsBy(need: Need, { signal }: Move): number {
  if (signal.type !== 'done' || !approvalFor(need, signal.invoke.step)) return 0;
  return signal.invoke.step.traits.fanOut?.max ?? 1;
}

/** The move leaves a state whose effect had started. */
function usesUp({ from, signal, exits }: Move, { state, invoke }: Site): boolean {
  if (!liesIn(from.leaf, state) || !exits(state)) return false;
  // These can follow the entry at once, and then the effect never starts.
  if (['always', 'raised', 'final'].includes(signal.type)) return false;
  if (signal.type !== 'error' || signal.invoke !== invoke) return true;
  // `not_seen` costs a visit, and leaves the approval unused.
  return hasStarted(signal) && signal.code !== 'not_seen';
}

/** What the regions of a finished state hold together. Adding errs on the side of too many. */
function heldWhenDone(state: State, held: ReadonlyMap<Node, Held>, involved: readonly State[]): number {
  if (state.type !== 'parallel') {
    const isEnd = ({ leaf }: Node): boolean =>
      leaf.type === 'final' && (leaf === state || leaf.chain[1] === state);
    return Math.min(...[...held].filter(([node]) => isEnd(node)).map(([, { count }]) => count));
  }
  const counts = state.children.map((region) => heldWhenDone(region, held, involved));
  if (counts.includes(Infinity)) return Infinity;
  const changed = counts.filter((_, index) =>
    involved.some((each) => each.chain.some((outer) => outer === state.children[index])),
  );
  return changed.length === 0 ? Math.max(...counts) : changed.reduce((sum, count) => sum + count);
}
