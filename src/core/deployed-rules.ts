import { itemStep } from './chart.ts';
import { invokesIn, stepAt } from './invokes.ts';
import type { Approval } from './run.ts';
import { type Approver, countOf, whyNotEligible } from './signing.ts';
import type { Workflow } from './workflow.ts';

/* An open approval under the `eligible` and `count` of the deployed code. */

/** Why the deployed code keeps this person from deciding, if it does. */
export function refusalFor(
  workflow: Workflow | undefined,
  approval: Approval,
  approver: Approver,
): string | undefined {
  const step = stepAt(workflow, approval);
  if (!step && workflow && namesSigners(workflow))
    return `The deployed workflow has no step in "${approval.state}", so its run must be migrated first.`;
  return whyNotEligible(step?.traits.signing, approver, approval.input, approval);
}

/** The stored count is that of the last signature, and the rule may have changed since. */
export function currentCount(workflow: Workflow | undefined, approval: Approval): number {
  const step = stepAt(workflow, approval);
  try {
    return step ? countOf(step.traits.signing, approval.input) : approval.count;
  } catch {
    // A decision will report it.
    return approval.count;
  }
}

export function namesSigners(workflow: Workflow): boolean {
  return invokesIn(workflow).some(({ step }) => itemStep(step).traits.signing);
}
