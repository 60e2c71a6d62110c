import { currentCount, namesSigners, refusalFor } from '../core/deployed-rules.ts';
import type { ApprovalFilter } from '../core/engine.ts';
import type { Approval } from '../core/run.ts';
import { isSamePerson } from '../core/signing.ts';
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
