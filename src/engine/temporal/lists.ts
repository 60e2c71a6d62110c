import type { WorkflowExecutionInfo } from '@temporalio/client';
import type { ApprovalFilter, ApprovalPage, Page, RunFilter } from '../../core/engine.ts';
import { KeelsonError } from '../../core/errors.ts';
import { mentions } from '../../core/labels.ts';
import { listedRun, omittedApproval } from '../../core/omit.ts';
import { type Approval, parseWaitId, type RunSummary } from '../../core/run.ts';
import { countFitting, DEFAULT_LIMIT } from '../../core/size.ts';
import { listed } from '../../kernel/view.ts';
import { deployedApproval, inboxOf } from '../inbox.ts';
import { checkApprovalFilter, checkCount, checkFilter } from '../requests.ts';
import type { Cursor } from './history.ts';
import type { Host } from './host.ts';
import { ATTRIBUTES } from './protocol.ts';
import {
  MANY_LABELS,
  MANY_STATES,
  SEVERAL_APPROVALS,
  statesWithAncestors,
  summaryIn,
  tag,
} from './visibility.ts';

const WINDOW = 200;
const READS_AT_ONCE = 20;
const END_OF_TIME = 8.64e15;

type Order = typeof ATTRIBUTES.createdAt | typeof ATTRIBUTES.askedAt;

/** An item's sort key. */
type Position = readonly [time: number, id: string];

export const tagged = (text: string): string => `${ATTRIBUTES.tags.name} = '${text}'`;

/** The current execution of each run of this task queue that meets the conditions, in no useful order. */
export async function* executions(
  host: Host,
  where: readonly string[],
): AsyncGenerator<WorkflowExecutionInfo> {
  const ours = [`TaskQueue = '${host.settings.taskQueue}'`, "ExecutionStatus != 'ContinuedAsNew'"];
  const query = [...ours, ...where].join(' AND ');
  const pages = host.server.client.workflow.list({ query, pageSize: WINDOW + 1 })[Symbol.asyncIterator]();
  for (;;) {
    const { done, value } = await host.server.call(() => pages.next());
    if (done) return;
    yield value;
  }
}

/**
 * Temporal's SQL stores cannot sort by a search attribute. So this splits the time from `from` up to `to`
 * into windows that one page holds, and gives them in order: runs newest first, approvals oldest first.
 */
async function* windows(
  host: Host,
  where: readonly string[],
  order: Order,
  [from, to]: readonly [number, number],
): AsyncGenerator<WorkflowExecutionInfo[]> {
  if (from >= to) return;
  const found: WorkflowExecutionInfo[] = [];
  const within = [...where, `${order.name} >= ${from}`, `${order.name} < ${to}`];
  for await (const info of executions(host, within)) if (found.push(info) > WINDOW && to - from > 1) break;
  const newestFirst = order === ATTRIBUTES.createdAt;
  found.sort((a, b) => (timeIn(a, order) - timeIn(b, order)) * (newestFirst ? -1 : 1));
  const middle = found[WINDOW / 2];
  if (!middle || found.length <= WINDOW || to - from === 1) return yield found;

  // A page holds the latest executions, so its middle is a good guess only for the newest.
  const guess = newestFirst ? timeIn(middle, order) : Math.floor((from + timeIn(middle, order)) / 2);
  const split = Math.max(from + 1, guess);
  const halves = [[from, split] as const, [split, to] as const];
  for (const half of newestFirst ? halves.reverse() : halves) yield* windows(host, where, order, half);
}

function timeIn(info: WorkflowExecutionInfo, order: Order): number {
  return info.typedSearchAttributes.get(order) ?? 0;
}

/** Undefined for a deleted run, which the visibility store may still list. */
export function latestOf(host: Host, { workflowId }: WorkflowExecutionInfo): Promise<Cursor | undefined> {
  return host.history.find({ given: workflowId, workflowId });
}

export async function summaryOf(host: Host, info: WorkflowExecutionInfo): Promise<RunSummary | undefined> {
  const stored = ['RUNNING', 'COMPLETED'].includes(info.status.name) ? summaryIn(info.memo) : undefined;
  if (stored) return listedRun(stored);
  const cursor = await latestOf(host, info);
  return cursor && listed(cursor.doc.run);
}

type OfRuns = Pick<RunFilter, 'workflow' | 'tenant' | 'labels'>;

export function conditionsOf({ workflow, tenant, labels = [] }: OfRuns): string[] {
  return [
    ...(workflow === undefined ? [] : [tagged(tag('workflow', workflow))]),
    ...(tenant === undefined ? [] : [tagged(tag('tenant', tenant))]),
    ...labels.map((label) => `(${tagged(tag('label', label))} OR ${tagged(MANY_LABELS)})`),
  ];
}

/** Tags may be behind, or stand for too many labels, so the run itself is asked again. */
function isOf(run: RunSummary, { workflow = run.workflow, tenant, labels = [] }: OfRuns): boolean {
  const isTenants = tenant === undefined || tenant === run.tenant;
  return workflow === run.workflow && isTenants && labels.every((label) => run.labels.includes(label));
}

export async function listRuns(host: Host, filter: RunFilter): Promise<Page<RunSummary>> {
  checkFilter(filter);
  const { status, outcome, state, needs, since, until } = filter;
  const page = new Pager<RunSummary>('runs', filter, -1, ({ createdAt, id }) => [Date.parse(createdAt), id]);
  const where = conditionsOf(filter);
  // A terminated run's tags are those of its last moment.
  const orTerminated = (text: string): string => `(${tagged(text)} OR ExecutionStatus = 'Terminated')`;
  if (status !== undefined) where.push(orTerminated(tag('status', status)));
  if (outcome !== undefined) where.push(orTerminated(tag('outcome', outcome)));
  if (needs !== undefined) where.push(tagged(tag('needs', needs)));
  if (state !== undefined) where.push(`(${tagged(tag('state', state))} OR ${tagged(MANY_STATES)})`);
  const matches = (run: RunSummary): boolean =>
    isOf(run, filter) &&
    mentions([run.id, run.key ?? '', ...run.labels], filter.search) &&
    (status ?? run.status) === run.status &&
    (outcome ?? run.outcome) === run.outcome &&
    (needs === undefined || run.waitingFor.some(({ type }) => type === needs)) &&
    (state === undefined || statesWithAncestors(run).has(state));

  const to = Math.min(timeOf(until, 'until') ?? END_OF_TIME, (page.after?.[0] ?? END_OF_TIME) + 1);
  for await (const found of windows(host, where, ATTRIBUTES.createdAt, [timeOf(since, 'since') ?? 0, to])) {
    const runs = await Promise.all(found.map((info) => summaryOf(host, info)));
    page.add(runs.filter((run) => run !== undefined).filter(matches));
    if (page.overflow) break;
  }
  return page.result();
}

export async function listApprovals(host: Host, filter: ApprovalFilter): Promise<ApprovalPage> {
  checkApprovalFilter(filter);
  const { runId, omit, count, search } = filter;
  const byDeadline = filter.order === 'deadline';
  const page = new Pager<Approval>(
    byDeadline ? 'deadlines' : 'approvals',
    filter,
    1,
    ({ id, createdAt, expiresAt }) => [
      byDeadline ? (expiresAt ? Date.parse(expiresAt) : END_OF_TIME) : Date.parse(createdAt),
      `${parseWaitId(id)?.runId}.${String(parseWaitId(id)?.task).padStart(15, '0')}`,
    ],
  );
  const admits = inboxOf(host.catalog, filter) ?? (() => true);
  const counted = new Set<string>();
  const add = (cursor: Cursor | undefined): void => {
    const run = cursor && listed(cursor.doc.run);
    if (!run || !isOf(run, filter)) return;
    const open = cursor.doc.approvals
      .map((stored) => deployedApproval(host.catalog, stored))
      .filter(
        (each) => mentions([each.id, each.state, run.key ?? '', ...run.labels], search) && admits(each),
      );
    if (count) for (const { id } of open) counted.add(id);
    page.add(omit ? open.map(omittedApproval) : open);
  };
  const result = (): ApprovalPage => ({ ...page.result(), ...(count && { total: counted.size }) });
  if (runId !== undefined) {
    add(await host.history.latest(host.target(runId)));
    return result();
  }

  const order = ATTRIBUTES.askedAt;
  const where = ["ExecutionStatus = 'Running'", ...conditionsOf(filter)];
  // Runs are indexed by their oldest approval, so a count or another order has to read them all.
  const readsAll = byDeadline || count;
  if (page.after && !readsAll)
    where.push(`(${order.name} >= ${page.after[0]} OR ${tagged(SEVERAL_APPROVALS)})`);
  for await (const found of windows(host, where, order, [0, END_OF_TIME])) {
    for (let [first] = found; first; [first] = found) {
      if (!readsAll && page.overflow && page.overflow[0] < timeIn(first, order)) return result();
      const cursors = await Promise.all(found.splice(0, READS_AT_ONCE).map((info) => latestOf(host, info)));
      for (const cursor of cursors) add(cursor);
    }
  }
  return result();
}

function timeOf(date: Date | undefined, name: string): number | undefined {
  if (date === undefined) return undefined;
  if (date instanceof Date && !Number.isNaN(date.getTime())) return Math.max(0, date.getTime());
  throw new KeelsonError('invalid_request', `${name} is not a valid time. Give a Date.`);
}

/** Collects the items that follow a cursor, and keeps the first few in order. */
class Pager<Item extends RunSummary | Approval> {
  readonly after: Position | undefined;
  readonly #list: string;
  readonly #limit: number;
  readonly #direction: 1 | -1;
  readonly #positionOf: (item: Item) => Position;
  #items: Item[] = [];
  /** How many of them fit on the page. */
  #count = 0;

  constructor(list: string, paging: RunFilter, direction: 1 | -1, positionOf: (item: Item) => Position) {
    this.#list = list;
    this.#limit = checkCount('limit', paging.limit ?? DEFAULT_LIMIT, 1);
    this.#direction = direction;
    this.#positionOf = positionOf;
    this.after = paging.cursor === undefined ? undefined : this.#read(paging.cursor);
  }

  /** The position of the first item that does not fit on the page, once there is one. */
  get overflow(): Position | undefined {
    const item = this.#items[this.#count];
    return item && this.#positionOf(item);
  }

  add(items: readonly Item[]): void {
    const { after } = this;
    const later = items.filter((item) => !after || this.#compare(this.#positionOf(item), after) > 0);
    // During continue-as-new, Temporal may list both executions.
    const unique = new Map([...this.#items, ...later].map((item) => [item.id, item]));
    const sorted = [...unique.values()].sort((a, b) =>
      this.#compare(this.#positionOf(a), this.#positionOf(b)),
    );
    this.#count = countFitting(sorted.slice(0, this.#limit));
    this.#items = sorted.slice(0, this.#count + 1);
  }

  result(): Page<Item> {
    const items = this.#items.slice(0, this.#count);
    const last = this.overflow && items.at(-1);
    const text = last && [this.#list, ...this.#positionOf(last)].join(' ');
    return { items, next: text ? Buffer.from(text).toString('base64url') : null };
  }

  #compare([timeA, idA]: Position, [timeB, idB]: Position): number {
    return (timeA - timeB || Number(idA > idB) - Number(idA < idB)) * this.#direction;
  }

  #read(cursor: string): Position {
    const [, list, time, id] =
      /^(\w+) (\d{1,16}) (\S+)$/.exec(Buffer.from(cursor, 'base64url').toString()) ?? [];
    if (list === this.#list && id) return [Number(time), id];
    const message = `The cursor is not one from a list of ${this.#list}. Pass the previous page's "next" unchanged, or no cursor.`;
    throw new KeelsonError('invalid_request', message);
  }
}
