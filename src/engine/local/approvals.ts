import type { ApprovalFilter, ApprovalPage, Page } from '../../core/engine.ts';
import { omittedApproval } from '../../core/omit.ts';
import type { Approval } from '../../core/run.ts';
import { DEFAULT_LIMIT, jsonBytes, PAGE_BYTES } from '../../core/size.ts';
import type { Store, StoreApprovalFilter } from '../../core/store.ts';
import { toCurrentApproval } from '../../core/stored.ts';
import { checkCount } from '../requests.ts';

type Admits = (approval: Approval) => boolean;

/** How many are read at once where only some of them are wanted. */
const SCAN = 200;

/** `admits` is the approver's inbox, which the store cannot filter by. */
export async function listApprovals(
  store: Store,
  given: ApprovalFilter,
  admits?: Admits,
): Promise<ApprovalPage> {
  const { omit, count, approver: _approver, ...filter } = given;
  const page = await (omit || admits ? gather(store, filter, admits, omit) : readPage(store, filter));
  if (!count) return page;
  const whole = filter.cursor === undefined && page.next === null;
  return { ...page, total: whole ? page.items.length : await countApprovals(store, filter, admits) };
}

async function readPage(store: Store, filter: StoreApprovalFilter): Promise<Page<Approval>> {
  const { items, next } = await store.approvals(filter);
  return { items: items.map(toCurrentApproval), next };
}

/** The store's pages are cut by what is not admitted and by the very values that are omitted, so several may make one. */
async function gather(
  store: Store,
  filter: StoreApprovalFilter,
  admits?: Admits,
  omit?: boolean,
): Promise<Page<Approval>> {
  let { cursor } = filter;
  let wanted = checkCount('limit', filter.limit ?? DEFAULT_LIMIT, 1);
  let items: Approval[] = [];
  for (let room = PAGE_BYTES, limit = wanted; ;) {
    const page = await readPage(store, { ...filter, cursor, limit });
    const admitted = admits ? page.items.filter(admits) : page.items;
    const surplus = admitted[wanted];
    if (surplus) {
      // A cursor comes only at the end of a page, so it is read again up to there.
      limit = page.items.indexOf(surplus);
      continue;
    }
    const added = omit ? admitted.map(omittedApproval) : admitted;
    room -= jsonBytes(added);
    if (room < 0 && items.length > 0 && added.length > 0) return { items, next: cursor ?? null };
    items = items.concat(added);
    wanted -= added.length;
    if (page.next === null || wanted <= 0) return { items, next: page.next };
    cursor = page.next;
    limit = admits ? Math.max(wanted, SCAN) : wanted;
  }
}

async function countApprovals(store: Store, filter: StoreApprovalFilter, admits?: Admits): Promise<number> {
  if (!admits && store.shared) return store.shared.countApprovals(filter);
  let total = 0;
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Page<Approval> = await readPage(store, { ...filter, cursor, limit: SCAN });
    total += admits ? page.items.filter(admits).length : page.items.length;
    cursor = page.next;
  }
  return total;
}

export async function findApproval(store: Store, runId: string, id: string): Promise<Approval | undefined> {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Page<Approval> = await readPage(store, { runId, id, cursor });
    const found = page.items.find((approval) => approval.id === id);
    if (found) return found;
    cursor = page.next;
  }
  return undefined;
}
