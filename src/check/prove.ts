import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { deadEnds } from './rules/dead-end.ts';
import { selfJudging, uncheckedAgents } from './rules/evidence.ts';
import { ignoredEdits } from './rules/ignored-edit.ts';
import { interruptibleEffects } from './rules/interruptible-effect.ts';
import { largeCharts, missingWhys, mostlyAgents, tangledPrompts } from './rules/style.ts';
import { swallowedFailures } from './rules/swallowed-failure.ts';
import { unreviewedFields } from './rules/unreviewed-field.ts';
import { unapprovedEffects } from './rules/unapproved-effect.ts';
import { unboundedLoops } from './rules/unbounded-loop.ts';
import { unreachableStates } from './rules/unreachable-state.ts';
import { rootScope, type Scope, scopesIn } from './scope.ts';
import { withoutSilenced } from './silence.ts';

const RULES: readonly ((scope: Scope) => Finding[])[] = [
  unreachableStates,
  deadEnds,
  unboundedLoops,
  unapprovedEffects,
  uncheckedAgents,
  selfJudging,
  swallowedFailures,
  interruptibleEffects,
  unreviewedFields,
  ignoredEdits,
  tangledPrompts,
  mostlyAgents,
  largeCharts,
  missingWhys,
];

/** What the graph of a workflow and its children shows, errors first. It runs none of the user's code. */
export function prove(workflow: Workflow): Finding[] {
  const scopes = scopesIn(rootScope(workflow));
  return errorsFirst(
    withoutSilenced(
      workflow,
      RULES.flatMap((rule) => scopes.flatMap(rule)),
    ),
  );
}

export function errorsFirst(findings: readonly Finding[]): Finding[] {
  return findings.toSorted((a, b) => Number(b.severity === 'error') - Number(a.severity === 'error'));
}
