import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { type Proof, toFinding } from './report.ts';
import { deadEnds } from './rules/dead-end.ts';
import { missingInputs } from './rules/fields.ts';
import { unapprovedEffects } from './rules/unapproved-effect.ts';
import { unboundedLoops } from './rules/unbounded-loop.ts';
import { unreachableStates } from './rules/unreachable-state.ts';
import { unseenValues } from './rules/unseen-value.ts';
import { rootScope, type Scope, scopesIn } from './scope.ts';

export type GraphRule = (scope: Scope) => Proof[];

/** The rules that can find an error. */
export const ERROR_RULES: readonly GraphRule[] = [
  unreachableStates,
  deadEnds,
  unboundedLoops,
  missingInputs,
  unapprovedEffects,
  unseenValues,
];

/** The errors for which an engine refuses a workflow. It needs no warnings, and so does not load their parser. */
export function refusalsOf(workflow: Workflow): Finding[] {
  const scopes = scopesIn(rootScope(workflow));
  return ERROR_RULES.flatMap((rule) => scopes.flatMap(rule))
    .filter(({ severity }) => severity === 'error')
    .map(toFinding);
}
