import type { Finding, Rule } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Graph, Node } from './graph/graph.ts';
import { reach } from './graph/search.ts';
import { allows, type State } from './graph/states.ts';
import { nameOf } from './report.ts';
import { rootScope, scopesIn, sitesAround } from './scope.ts';

/** Drops each warning that its state, or one around it, allows with a reason. An error cannot be allowed. */
export function withoutSilenced<Found extends Finding>(
  workflow: Workflow,
  findings: readonly Found[],
): Found[] {
  const isSilenced = silencer(workflow);
  return findings.filter(({ rule, severity, state }) => severity === 'error' || !isSilenced(rule, state));
}

/** Says whether a rule is silenced in the state of this name. */
export function silencer(workflow: Workflow): (rule: Rule, name: string) => boolean {
  const scopes = scopesIn(rootScope(workflow));
  const retired = new Set(scopes.flatMap(({ graph }) => retiredIn(graph)));
  const around = new Map<string, State[]>();
  for (const scope of scopes) {
    const outside = (scope.parent ? sitesAround(scope.parent) : []).flatMap(({ state }) => state.chain);
    for (const state of scope.graph.states.values()) {
      // The samples know a child's root by its prefix, slash and all.
      for (const name of [nameOf(scope, state), scope.prefix + state.path]) {
        around.set(name, [...(around.get(name) ?? []), ...state.chain, ...outside]);
      }
    }
  }
  return (rule, name) =>
    (around.get(name) ?? []).some(
      (state) => allows(state, rule) || (rule === 'uncovered-transition' && retired.has(state)),
    );
}

/** The states that only stored runs can get to. No path does, since each begins at the start. */
function retiredIn({ start, origins, nodes, complete }: Graph): State[] {
  if (!complete || origins.length === start.to.length) return [];
  const statesOf = (some: Iterable<Node>): State[] => [...some].flatMap(({ leaf }) => leaf.chain);
  const live = new Set(statesOf(reach(start.to, () => true).keys()));
  return statesOf(nodes).filter((state) => !live.has(state));
}
