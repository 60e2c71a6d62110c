import { itemStep } from '../core/chart.ts';
import type { ApprovalFilter } from '../core/engine.ts';
import { invokesIn, stepAt } from '../core/invokes.ts';
import type { Approval } from '../core/run.ts';
import { type Approver, countOf, isSamePerson, whyNotEligible } from '../core/signing.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Catalog } from './catalog.ts';

/** Says whether an approval is in the inbox of the filter's `approver`. Undefined if all are. */
export function inboxOf(
  catalog: Catalog,
  { approver, workflow }: ApprovalFilter,
): ((approval: Approval) => boolean) | undefined {
  if (!approver) return undefined;
  if (!catalog.workflows.some((each) => (workflow ?? each.name) === each.name && namesSigners(each)))
    return undefined;
  return (approval) => {
    const deployed = catalog.find(approval.workflow);
    const { signedBy } = approval;
    const hasSigned = signedBy.some((name) => isSamePerson(name, approver.name ?? ''));
    if (hasSigned && signedBy.length < currentCount(deployed, approval)) return false;
    return refusalFor(deployed, approval, approver) === undefined;
  };
}

/** Why the deployed code keeps this person from deciding, if it does. */
export function refusalFor(
  workflow: Workflow | undefined,
  approval: Approval,
  approver: Approver,
): string | undefined {
  const step = stepAt(workflow, approval);
  if (!step && workflow && namesSigners(workflow))
    return `The deployed workflow has no step in "${approval.state}", so its run must be migrated first.`;
  return whyNotEligible(step?.traits.signing, approver, approval.input, approval.startedBy);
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

function namesSigners(workflow: Workflow): boolean {
  return invokesIn(workflow).some(({ step }) => itemStep(step).traits.signing);
}
