import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { sitesAround } from './grants.ts';
import { nameOf } from './report.ts';
import { rootScope, scopesIn } from './scope.ts';

/** Drops each warning that its state, or one around it, allows with a reason. An error cannot be allowed. */
export function withoutSilenced(workflow: Workflow, findings: readonly Finding[]): Finding[] {
  if (findings.length === 0) return [];
  const allowed = new Set<string>();
  for (const scope of scopesIn(rootScope(workflow))) {
    const outside = (scope.parent ? sitesAround(scope.parent) : []).flatMap(({ state }) => state.chain);
    for (const state of scope.graph.states.values()) {
      const reasons = [...state.chain, ...outside].flatMap(({ allow }) => Object.entries(allow));
      for (const [rule, reason] of reasons) if (reason.trim()) allowed.add(`${rule} ${nameOf(scope, state)}`);
    }
  }
  return findings.filter(
    ({ rule, severity, state }) => severity === 'error' || !allowed.has(`${rule} ${state}`),
  );
}
