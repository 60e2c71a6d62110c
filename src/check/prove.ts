import type { Finding } from '../core/finding.ts';
import type { Workflow } from '../core/workflow.ts';
import { ERROR_RULES, type GraphRule } from './refusals.ts';
import { type Proof, toFinding } from './report.ts';
import { selfJudging, uncheckedAgents } from './rules/evidence.ts';
import { unusedOutputs } from './rules/fields.ts';
import { ignoredEdits } from './rules/ignored-edit.ts';
import { interruptibleEffects } from './rules/interruptible-effect.ts';
import { mistypedTags } from './rules/mistyped-tag.ts';
import { missingDefaults } from './rules/no-default-branch.ts';
import { skippedApprovals } from './rules/skipped-approval.ts';
import { staleChecks } from './rules/stale-check.ts';
import { largeCharts, missingWhys, mostlyAgents, tangledPrompts } from './rules/style.ts';
import { swallowedFailures } from './rules/swallowed-failure.ts';
import { unreviewedFields } from './rules/unreviewed-field.ts';
import { unseenValues } from './rules/unseen-value.ts';
import { rootScope, scopesIn } from './scope.ts';
import { withoutSilenced } from './silence.ts';

const RULES: readonly GraphRule[] = [
  ...ERROR_RULES,
  unseenValues,
  skippedApprovals,
  staleChecks,
  missingDefaults,
  unusedOutputs,
  uncheckedAgents,
  selfJudging,
  swallowedFailures,
  mistypedTags,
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
  return errorsFirst(proofsOf(workflow).map(toFinding));
}

export function proofsOf(workflow: Workflow): Proof[] {
  const scopes = scopesIn(rootScope(workflow));
  const proofs = RULES.flatMap((rule) => scopes.flatMap(rule));
  return withoutSilenced(workflow, proofs);
}

export function errorsFirst(findings: readonly Finding[]): Finding[] {
  return findings.toSorted((a, b) => Number(b.severity === 'error') - Number(a.severity === 'error'));
}
