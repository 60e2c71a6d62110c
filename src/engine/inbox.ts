import { currentCount, namesSigners, refusalFor } from '../core/deployed-rules.ts';
import type { ApprovalFilter } from '../core/engine.ts';
import type { Approval } from '../core/run.ts';
import { isSamePerson } from '../core/signing.ts';
import { type StoredApproval, toCurrentApproval } from '../core/stored.ts';
import type { Catalog } from './catalog.ts';

/** An open approval as callers get it, with the `count` that a decision would now go by. */
export function deployedApproval(catalog: Catalog, stored: StoredApproval): Approval {
  const approval = toCurrentApproval(stored);
  return { ...approval, count: currentCount(catalog.find(approval.workflow), approval) };
}

/** Says whether a `deployedApproval` is in the inbox of the filter's `approver`. Undefined if all are. */
export function inboxOf(
  catalog: Catalog,
  { approver, workflow }: ApprovalFilter,
): ((approval: Approval) => boolean) | undefined {
  if (!approver) return undefined;
  if (!catalog.workflows.some((each) => (workflow ?? each.name) === each.name && namesSigners(each)))
    return undefined;
  return (approval) => {
    const { signedBy, count } = approval;
    const hasSigned = signedBy.some((name) => isSamePerson(name, approver.name ?? ''));
    if (hasSigned && signedBy.length < count) return false;
    return refusalFor(catalog.find(approval.workflow), approval, approver) === undefined;
  };
}
