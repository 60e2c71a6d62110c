import { approversOf, needsIn } from '../grants.ts';
import { liesIn } from '../graph/states.ts';
import { describe, error, idsOf, list, type Proof, routeTo } from '../report.ts';
import { type Scope, sitesAround } from '../scope.ts';
import { grantsBy, unapprovedRoute } from '../unapproved-route.ts';

/** Irreversible effects that some route reaches with no unused approval, whatever the guards say. */
export function unapprovedEffects(scope: Scope): Proof[] {
  return needsIn(scope).flatMap((need): Proof[] => {
    const { state, invoke } = need.site;
    const approvers = approversOf(need);
    if (approvers.length === 0) {
      if (!scope.graph.nodes.some((node) => liesIn(node.leaf, state) && !node.transient)) return [];
      const message = `"${invoke.name}" is irreversible, and no approval covers it. Put an approval with covers: ['${invoke.name}'] before it, or give it \`unattended\` with the reason.`;
      return [{ ...error('unapproved-effect', { scope, state, message }), route: routeTo(scope, state) }];
    }

    const path: string[] = [];
    const ids: string[] = [];
    let spent = false;
    for (const site of sitesAround(need.site)) {
      const route = unapprovedRoute(need, site, approvers);
      if (!route) return [];
      path.unshift(...describe(site.scope, route));
      ids.unshift(...idsOf(site.scope, route));
      spent ||= route.some((move) => grantsBy(need, move) > 0);
    }
    const names = list([...new Set(approvers.map((site) => `"${site.invoke.name}"`))]);
    const message = spent
      ? `"${invoke.name}" is irreversible, and can start again after its approval was used up. Lead this route back through ${names}; to try an idempotent effect again, give it retries.`
      : `"${invoke.name}" is irreversible, and this route reaches it without the approval of ${names}. Lead the route through the approval's onDone. A guard does not count.`;
    return [{ ...error('unapproved-effect', { scope, state, message, path }), route: ids }];
  });
}
