import type { ApprovalFilter, ApprovalPage, Page } from '../../core/engine.ts';
import { omittedApproval } from '../../core/omit.ts';
import type { Approval } from '../../core/run.ts';
import { DEFAULT_LIMIT, jsonBytes, PAGE_BYTES } from '../../core/size.ts';
import type { Store, StoreApprovalFilter } from '../../core/store.ts';
import type { StoredApproval } from '../../core/stored.ts';
import { deployedApproval, inboxOf } from '../inbox.ts';
import { checkCount } from '../requests.ts';
import type { Host } from './host.ts';

/** An approver's inbox, which the store cannot filter by. */
type Admits = (approval: Approval) => boolean;

/** How many are read at once where only some of them are wanted. */
const SCAN = 200;

export async function listApprovals(host: Host, given: ApprovalFilter): Promise<ApprovalPage> {
  const admits = inboxOf(host.catalog, given);
  const { omit, count, approver: _approver, ...filter } = given;
  const page = await (omit || admits ? gather(host, filter, admits, omit) : readPage(host, filter));
  if (!count) return page;
  const whole = filter.cursor === undefined && page.next === null;
  return { ...page, total: whole ? page.items.length : await countApprovals(host, filter, admits) };
}

async function readPage({ store, catalog }: Host, filter: StoreApprovalFilter): Promise<Page<Approval>> {
  const { items, next } = await store.approvals(filter);
  return { items: items.map((stored) => deployedApproval(catalog, stored)), next };
}

/** The store's pages are cut by what is not admitted and by the very values that are omitted, so several may make one. */
async function gather(
  host: Host,
  filter: StoreApprovalFilter,
  admits?: Admits,
  omit?: boolean,
): Promise<Page<Approval>> {
  let { cursor } = filter;
  let wanted = checkCount('limit', filter.limit ?? DEFAULT_LIMIT, 1);
  let items: Approval[] = [];
  for (let room = PAGE_BYTES, limit = wanted; ;) {
    const page = await readPage(host, { ...filter, cursor, limit });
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

async function countApprovals(host: Host, filter: StoreApprovalFilter, admits?: Admits): Promise<number> {
  const { shared } = host.store;
  if (!admits && shared) return shared.countApprovals(filter);
  let total = 0;
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Page<Approval> = await readPage(host, { ...filter, cursor, limit: SCAN });
    total += admits ? page.items.filter(admits).length : page.items.length;
    cursor = page.next;
  }
  return total;
}

export async function findApproval(
  store: Store,
  runId: string,
  id: string,
): Promise<StoredApproval | undefined> {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Page<StoredApproval> = await store.approvals({ runId, id, cursor });
    const found = page.items.find((approval) => approval.id === id);
    if (found) return found;
    cursor = page.next;
  }
  return undefined;
}
