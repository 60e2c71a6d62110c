import type { Finding } from '../../core/finding.ts';
import { approversOf, type Need, needsIn } from '../grants.ts';
import type { Move } from '../graph/graph.ts';
import { allMoves } from '../graph/search.ts';
import { liesIn } from '../graph/states.ts';
import { type Arrival, isAt, onward, resultMoves } from '../onward.ts';
import { pathTo, warning } from '../report.ts';
import { type Scope, type Site, sitesAround } from '../scope.ts';
import { grantsBy } from '../unapproved-route.ts';

/** Effects that a run can reach on one approval, after a second one for them was asked and not given. */
export function skippedApprovals(scope: Scope): Finding[] {
  return needsIn(scope).flatMap((need) => {
    const approvers = approversOf(need);
    for (const second of approvers) {
      const first = approvers.find((each) => comesBefore(need, each, second));
      const arrival = first && pastUnanswered(need, second);
      if (!arrival) continue;
      const message = `"${need.site.invoke.name}" can be reached on the approval of "${first.invoke.name}" alone, after "${second.invoke.name}" was asked and not given. Lead that route to a final state or to another approval.`;
      const path = [...pathTo(second.scope, second.state), ...arrival.path()];
      return [warning('skipped-approval', { scope, state: need.site.state, message, path })];
    }
    return [];
  });
}

function isAround(arrival: Arrival, site: Site): boolean {
  return sitesAround(site).some((each) => isAt(arrival, each));
}

/** Whether `second` can be asked while what `first` gave is unused. */
function comesBefore({ site: effect }: Need, first: Site, second: Site): boolean {
  const users = sitesAround(effect).map(({ invoke }) => invoke);
  const keepsGrant = ({ signal }: Move): boolean => !('invoke' in signal && users.includes(signal.invoke));
  return onward(first.scope, resultMoves(first, 'done'), keepsGrant).some((arrival) =>
    isAround(arrival, second),
  );
}

/** Where the effect starts, on a way that leaves the approval's state without it and passes no other. */
function pastUnanswered(need: Need, { scope, state }: Site): Arrival | undefined {
  const givesNone = (move: Move): boolean => grantsBy(need, move) === 0;
  const leaving = allMoves(scope.graph).filter(
    (move) =>
      liesIn(move.from.leaf, state) && move.exits(state) && move.signal.type !== 'always' && givesNone(move),
  );
  return onward(scope, leaving, givesNone).find((arrival) => isAround(arrival, need.site));
}
