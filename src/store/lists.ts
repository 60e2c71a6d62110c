import type { ApprovalFilter, Page, Paging } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Approval, RunSummary } from '../core/run.ts';
import type { StoreFilter } from '../core/store.ts';
import {
  type ApprovalRow,
  escaped,
  type ListedRun,
  NEEDS,
  readApproval,
  readSummary,
  stateMark,
} from './rows.ts';

const DEFAULT_LIMIT = 50;

/** What differs between the databases' list queries. */
export type Dialect = {
  /** Goes before a table's name. */
  readonly prefix: string;
  /** The function that gives where one text occurs in another, or 0. */
  readonly position: string;
  readonly placeholder: (number: number) => string;
};

/** A query, and how its rows become a page. */
export type Listing<Row, Item> = {
  readonly sql: string;
  readonly values: readonly (string | number)[];
  readonly page: (rows: readonly (Row & Position)[]) => Page<Item>;
};

/** A row's place in a list. Neither part ever changes, which keeps cursors stable. */
export type Position = { readonly created_at: number; readonly n: number };

type Condition = readonly [sql: string, ...values: (string | number)[]];

export function listRuns(filter: StoreFilter, dialect: Dialect): Listing<ListedRun, RunSummary> {
  const { workflow, status, outcome, state, needs, since, until, outdatedBy, cursor } = filter;
  const where: Condition[] = [];
  if (workflow !== undefined) where.push(['workflow = ?', escaped(workflow)]);
  if (status !== undefined) where.push(['status = ?', escaped(status)]);
  if (outcome !== undefined) where.push(['outcome = ?', escaped(outcome)]);
  if (state !== undefined) where.push([`${dialect.position}(states, ?) > 0`, stateMark(state)]);
  // The first half lets the database use its partial index.
  if (needs !== undefined) where.push(['needs > 0 AND (needs & ?) > 0', NEEDS[needs] ?? 0]);
  if (since !== undefined) where.push(['created_at >= ?', timeOf(since, 'since')]);
  if (until !== undefined) where.push(['created_at < ?', timeOf(until, 'until')]);
  if (outdatedBy !== undefined) where.push(["status <> 'done' AND chart <> ?", escaped(outdatedBy)]);
  if (cursor !== undefined) where.push(['(created_at, n) < (?, ?)', ...readCursor('runs', cursor)]);
  const select = `SELECT n, created_at, id, workflow, status, outcome, summary FROM ${dialect.prefix}runs`;
  return {
    ...query(select, where, 'created_at DESC, n DESC', filter, dialect),
    page: (rows) => toPage('runs', rows, filter, readSummary),
  };
}

export function listApprovals(filter: ApprovalFilter, dialect: Dialect): Listing<ApprovalRow, Approval> {
  const { workflow, runId, cursor } = filter;
  const where: Condition[] = [];
  if (workflow !== undefined) where.push(['workflow = ?', escaped(workflow)]);
  if (runId !== undefined) {
    where.push([`run = (SELECT n FROM ${dialect.prefix}runs WHERE id = ?)`, escaped(runId)]);
  }
  if (cursor !== undefined) where.push(['(created_at, n) > (?, ?)', ...readCursor('approvals', cursor)]);
  const select = `SELECT n, created_at, id, workflow, body FROM ${dialect.prefix}approvals`;
  return {
    ...query(select, where, 'created_at, n', filter, dialect),
    page: (rows) => toPage('approvals', rows, filter, readApproval),
  };
}

function query(
  select: string,
  where: readonly Condition[],
  order: string,
  paging: Paging,
  dialect: Dialect,
): { sql: string; values: (string | number)[] } {
  const conditions = where.length > 0 ? ` WHERE ${where.map(([sql]) => sql).join(' AND ')}` : '';
  let number = 0;
  const tail = `${conditions} ORDER BY ${order} LIMIT ?`.replaceAll('?', () => dialect.placeholder(++number));
  // One row more than the page tells whether another follows.
  return { sql: select + tail, values: [...where.flatMap(([, ...values]) => values), limitOf(paging) + 1] };
}

function toPage<Row, Item>(
  list: string,
  rows: readonly (Row & Position)[],
  paging: Paging,
  read: (row: Row) => Item | undefined,
): Page<Item> {
  const shown = rows.slice(0, limitOf(paging));
  const last = rows.length > shown.length ? shown.at(-1) : undefined;
  return {
    items: shown.map(read).filter((item) => item !== undefined),
    next: last ? writeCursor(list, last.created_at, last.n) : null,
  };
}

function limitOf({ limit = DEFAULT_LIMIT }: Paging): number {
  if (Number.isSafeInteger(limit) && limit > 0) return limit;
  throw new KeelsonError('invalid_request', `limit is ${limit}. Give a whole number of 1 or more.`);
}

function timeOf(date: Date, name: string): number {
  if (date instanceof Date && !Number.isNaN(date.getTime())) return date.getTime();
  throw new KeelsonError('invalid_request', `${name} is not a valid time. Give a Date.`);
}

function writeCursor(list: string, time: number, n: number): string {
  return Buffer.from(`${list} ${time} ${n}`).toString('base64url');
}

function readCursor(list: string, cursor: string): [time: number, n: number] {
  const [, time = Number.NaN, n = Number.NaN] = Buffer.from(cursor, 'base64url')
    .toString()
    .split(' ')
    .map(Number);
  if (Number.isSafeInteger(time) && Number.isSafeInteger(n) && writeCursor(list, time, n) === cursor) {
    return [time, n];
  }
  throw new KeelsonError(
    'invalid_request',
    `The cursor is not one from a list of ${list}. Pass the previous page's "next" unchanged, or no cursor.`,
  );
}
