import type { Finding } from '../../core/finding.ts';
import { approvalFor, approversOf, type Need, needsIn, sitesAround } from '../grants.ts';
import type { Move, Node } from '../graph/graph.ts';
import { movesOf, type Trail } from '../graph/search.ts';
import { eventsOf } from '../graph/signals.ts';
import { areConcurrent, liesIn, type State } from '../graph/states.ts';
import { describe, error, list } from '../report.ts';
import type { Scope, Site } from '../scope.ts';

/** Irreversible effects that some route reaches with no unused approval, whatever the guards say. */
export function unapprovedEffects(scope: Scope): Finding[] {
  return needsIn(scope).flatMap((need) => {
    const { state, invoke } = need.site;
    const approvers = approversOf(need);
    if (approvers.length === 0) {
      if (!scope.graph.nodes.some((node) => liesIn(node.leaf, state) && !node.transient)) return [];
      const message = `"${invoke.name}" is irreversible, and no approval covers it. Put an approval with covers: ['${invoke.name}'] before it, or give it \`unattended\` with the reason.`;
      return [error('unapproved-effect', { scope, state, message })];
    }

    const path: string[] = [];
    let spent = false;
    for (const site of sitesAround(need.site)) {
      const route = bareRoute(need, site, approvers);
      if (!route) return [];
      path.unshift(...describe(site.scope, route));
      spent ||= route.some((move) => grantsBy(need, move) > 0);
    }
    const names = list([...new Set(approvers.map((site) => `"${site.invoke.name}"`))]);
    const message = spent
      ? `"${invoke.name}" is irreversible, and can start again after its approval was used up. Lead this route back through ${names}; to try an idempotent effect again, give it retries.`
      : `"${invoke.name}" is irreversible, and this route reaches it without the approval of ${names}. Lead the route through the approval's onDone. A guard does not count.`;
    return [error('unapproved-effect', { scope, state, message, path })];
  });
}

/** The fewest unused approvals with which a node is reached, and the way that has so few. */
type Held = { readonly count: number; readonly trail: Trail };

/** The shortest way in one chart that starts the site's step with no approval of that chart left. */
function bareRoute(need: Need, site: Site, approvers: readonly Site[]): Move[] | undefined {
  const { graph, sites } = site.scope;
  const local = approvers.filter(({ scope }) => scope === site.scope).map(({ state }) => state);
  // A child can wait, while it runs, for word of its parent's approval.
  const meanwhile = local.some((state) => liesIn(state, site.state) || areConcurrent(state, site.state));
  if (site !== need.site && meanwhile) return undefined;

  // A fan-out uses up elements, not the approval, so it may come back for the rest.
  const byElement = sitesAround(need.site).some(
    (each) => each.invoke.step.traits.fanOut && sitesAround(each).includes(site),
  );
  const users = byElement ? [] : sites.filter(({ invoke }) => invoke.name === site.invoke.name);
  const involved = [...local, ...users.map(({ state }) => state)];
  const starts = ({ entered, to }: Pick<Move, 'entered' | 'to'>): boolean =>
    entered.includes(site.state) && to.some((node) => liesIn(node.leaf, site.state) && !node.transient);
  if (starts(graph.start)) return [];

  const held = new Map<Node, Held>(graph.start.to.map((node) => [node, { count: 0, trail: undefined }]));
  const raisedBy = new Map<Move, number>();
  const queue: [Move, Held][] = [];
  const arrive = (node: Node, now: Held, raised: string | undefined, isBetter: boolean): void => {
    for (const move of node.moves) {
      if (move.certainty === 'doubtful') continue;
      if (move.signal.type !== 'raised') {
        if (isBetter) queue.push([move, now]);
      } else if (move.signal.event === raised && now.count < (raisedBy.get(move) ?? Infinity)) {
        raisedBy.set(move, now.count);
        queue.push([move, now]);
      }
    }
  };
  for (const [node, now] of held) arrive(node, now, onlyRaise(graph.start.entered), true);

  for (const [move, before] of queue) {
    const { signal } = move;
    const joins = signal.type === 'final' && signal.owner.type === 'parallel';
    const had = joins ? heldWhenDone(signal.owner, held, involved) : before.count;
    if (had === Infinity) continue;
    const count = Math.max(0, had + grantsBy(need, move) - users.filter((user) => usesUp(move, user)).length);
    const now = { count, trail: { move, before: before.trail } };
    if (count === 0 && starts(move)) return movesOf(now.trail);
    for (const node of move.to) {
      const isBetter = count < (held.get(node)?.count ?? Infinity);
      if (isBetter) held.set(node, now);
      arrive(node, now, onlyRaise(move.entered, move), isBetter);
    }
  }
  return undefined;
}

function grantsBy(need: Need, { signal }: Move): number {
  if (signal.type !== 'done' || !approvalFor(need, signal.invoke.step)) return 0;
  return signal.invoke.step.traits.fanOut?.max ?? 1;
}

/** The move leaves a state whose effect had started. */
function usesUp({ from, signal, exits }: Move, { state, invoke }: Site): boolean {
  if (!liesIn(from.leaf, state) || !exits(state) || signal.type === 'always') return false;
  if (signal.type !== 'error' || signal.invoke !== invoke) return true;
  return !['invalid_input', 'visit_limit', 'not_approved'].includes(signal.code);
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

/** The event that comes next for certain: the only one that these entries and this move raise. */
function onlyRaise(entered: readonly State[], move?: Move): string | undefined {
  const exited = move?.from.leaf.chain.filter(move.exits) ?? [];
  const actions = [
    ...exited.flatMap(({ exit }) => exit),
    ...(move?.transition.actions ?? []),
    ...entered.flatMap(({ entry }) => entry),
  ];
  const events = eventsOf(actions, 'xstate.raise');
  return events !== 'any' && events.length === 1 ? events[0] : undefined;
}
