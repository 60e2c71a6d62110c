import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { type Proof, toFinding } from './report.ts';
import { deadEnds } from './rules/dead-end.ts';
import { missingInputs, repeatedTransforms } from './rules/fields.ts';
import { unapprovedEffects } from './rules/unapproved-effect.ts';
import { unboundedLoops } from './rules/unbounded-loop.ts';
import { unreachableStates } from './rules/unreachable-state.ts';
import { effectOf, unseenValues } from './rules/unseen-value.ts';
import { rootScope, type Scope, scopesIn } from './scope.ts';

export type GraphRule = (scope: Scope) => Proof[];

/** The rules that can find an error, but for `unseen-value`, which can only where an effect has `requireSeen`. */
export const ERROR_RULES: readonly GraphRule[] = [
  unreachableStates,
  deadEnds,
  unboundedLoops,
  missingInputs,
  unapprovedEffects,
  repeatedTransforms,
];

/** The errors for which an engine refuses a workflow. Every worker waits for this, so it looks for no more. */
export function refusalsOf(workflow: Workflow): Finding[] {
  return refusingProofs(workflow).map(toFinding);
}

export function refusingProofs(workflow: Workflow): Proof[] {
  const scopes = scopesIn(rootScope(workflow));
  const isStrict = scopes.some(({ sites }) => sites.some((site) => effectOf(site)?.requireSeen));
  return [...ERROR_RULES, ...(isStrict ? [unseenValues] : [])]
    .flatMap((rule) => scopes.flatMap(rule))
    .filter(({ severity }) => severity === 'error');
}
