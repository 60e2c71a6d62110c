import type { ApprovalFilter } from '../core/engine.ts';
import { invokesIn, stepAt } from '../core/invokes.ts';
import type { Approval } from '../core/run.ts';
import { isSamePerson, whyNotEligible } from '../core/signing.ts';
import { itemStep } from '../core/chart.ts';
import type { Catalog } from './catalog.ts';

/** Says whether an approval is in the inbox of the filter's `approver`. Undefined if all are. */
export function inboxOf(
  catalog: Catalog,
  { approver, workflow }: ApprovalFilter,
): ((approval: Approval) => boolean) | undefined {
  if (!approver) return undefined;
  const listed = catalog.workflows.filter(({ name }) => (workflow ?? name) === name);
  if (!listed.some((each) => invokesIn(each).some(({ step }) => itemStep(step).traits.signing)))
    return undefined;
  return (approval) => {
    const signing = stepAt(catalog.find(approval.workflow), approval)?.traits.signing;
    if (approval.signedBy.some((name) => isSamePerson(name, approver.name ?? ''))) return false;
    return whyNotEligible(signing, approver, approval.input, approval.startedBy) === undefined;
  };
}
