import { nameOf } from '../../check/report.ts';
import { effectOf, explain, isUnexpected, type Leak } from '../../check/rules/unseen-value.ts';
import { allSites, partsOf, rootScope } from '../../check/scope.ts';
import type { Observed } from '../../check/summary/values.ts';
import type { Finding } from '../../core/finding.ts';
import { memoize } from '../../core/memoize.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Node } from '../graph/node.ts';
import { counterexample } from './faults.ts';

/** Each different way in which a field left a run. */
export function observedIn(nodes: readonly Node[]): Observed[] {
  return [
    ...new Map(
      nodes.flatMap(({ observed }) => observed.map((each) => [JSON.stringify(each), each])),
    ).values(),
  ];
}

/** The `unseen-value` warnings that samples show, each on its shortest path. */
export function unseenOnSamples(workflow: Workflow, nodes: readonly Node[]): Finding[] {
  const sites = allSites(rootScope(workflow));
  const sitesIn = (state: string | null): typeof sites =>
    sites.filter((site) => nameOf(site.scope, site.state) === state);
  const found = new Map<
    string,
    { readonly node: Node; readonly at: string | null; readonly leaks: Leak[] }
  >();
  const leaking = nodes.filter(({ observed }) => observed.some(({ unseenFrom }) => unseenFrom.length > 0));
  const met = new Set<string>();
  for (const node of leaking.sort((a, b) => a.depth - b.depth)) {
    const endsBadly = node.end?.outcome === 'failed' || node.end?.outcome === 'incomplete';
    for (const { state: at, field, unseenFrom } of node.observed) {
      const [state = ''] = at === null ? (node.end?.state.split(', ') ?? []) : [at];
      const key = JSON.stringify([at, state, field, unseenFrom]);
      if ((at === null && endsBadly) || met.has(key)) continue;
      met.add(key);
      const leaks = unseenFrom
        .flatMap(sitesIn)
        .filter(({ invoke }) => partsOf(invoke.step).some(({ traits }) => traits.model))
        .map((from) => ({ field, from }))
        .filter((leak) => isUnexpected(leak, sitesIn(at).find(effectOf)));
      if (leaks.length > 0) memoize(found, state, () => ({ node, at, leaks: [] })).leaks.push(...leaks);
    }
  }
  return [...found].map(([state, { node, at, leaks }]) => {
    const message = explain(leaks, sitesIn(at).find(effectOf));
    return counterexample(node, { rule: 'unseen-value', state, message }, '').finding;
  });
}
