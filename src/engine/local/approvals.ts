import type { ApprovalFilter, Page } from '../../core/engine.ts';
import { omittedApproval } from '../../core/omit.ts';
import type { Approval } from '../../core/run.ts';
import { DEFAULT_LIMIT, jsonBytes, PAGE_BYTES } from '../../core/size.ts';
import type { Store } from '../../core/store.ts';
import { toCurrentApproval } from '../../core/stored-approval.ts';
import { checkOmit } from '../requests.ts';

export async function listApprovals(store: Store, given: ApprovalFilter): Promise<Page<Approval>> {
  const { omit: _omit, ...filter } = given;
  if (!checkOmit(given)) {
    const page = await store.approvals(filter);
    return { ...page, items: page.items.map(toCurrentApproval) };
  }
  // The store's pages end early because of the very values that are omitted, so several may make one.
  let { cursor, limit = DEFAULT_LIMIT } = filter;
  let items: Approval[] = [];
  for (let room = PAGE_BYTES; ;) {
    const page = await store.approvals({ ...filter, cursor, limit });
    const added = page.items.map((approval) => omittedApproval(toCurrentApproval(approval)));
    room -= jsonBytes(added);
    if (room < 0 && items.length > 0) return { items, next: cursor ?? null };
    items = items.concat(added);
    limit -= added.length;
    if (page.next === null || limit <= 0) return { items, next: page.next };
    cursor = page.next;
  }
}

export async function findApproval(store: Store, runId: string, id: string): Promise<Approval | undefined> {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page = await store.approvals({ runId, id, cursor });
    const found = page.items.find((approval) => approval.id === id);
    if (found) return found;
    cursor = page.next;
  }
  return undefined;
}
