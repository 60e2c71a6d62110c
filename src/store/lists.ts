import type { Data } from '../core/data.ts';
import type { Page, Paging } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { listedRun } from '../core/omit.ts';
import type { Approval, RunSummary } from '../core/run.ts';
import { countFitting, DEFAULT_LIMIT, PAGE_BYTES } from '../core/size.ts';
import type { StoreApprovalFilter, StoreFilter } from '../core/store.ts';
import {
  type ApprovalRow,
  escaped,
  type ListedRun,
  NEEDS,
  readApproval,
  readSummary,
  stateMark,
} from './rows.ts';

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
export type Position = {
  readonly created_at: number;
  readonly n: number;
  /** 0 if the rows before it fill the page. Its large column is then not read. */
  readonly fits: number;
};

/** `large` is the column that can be of any size. */
type Table = {
  readonly name: string;
  readonly columns: string;
  readonly large: string;
  readonly order: string;
};

const RUNS: Table = {
  name: 'runs',
  columns: 'n, created_at, id, workflow, status, outcome',
  large: 'summary',
  order: 'created_at DESC, n DESC',
};
const APPROVALS: Table = {
  name: 'approvals',
  columns: 'n, created_at, id, workflow',
  large: 'body',
  order: 'created_at, n',
};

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
  return {
    ...query(RUNS, where, filter, dialect),
    // An earlier release stored errors whole.
    page: (rows) => toPage('runs', rows, filter, (row) => listedRun(readSummary(row))),
  };
}

export function listApprovals(filter: StoreApprovalFilter, dialect: Dialect): Listing<ApprovalRow, Approval> {
  const { workflow, runId, id, cursor } = filter;
  const where: Condition[] = [];
  if (workflow !== undefined) where.push(['workflow = ?', escaped(workflow)]);
  if (runId !== undefined) {
    where.push([`run = (SELECT n FROM ${dialect.prefix}runs WHERE id = ?)`, escaped(runId)]);
  }
  if (id !== undefined) where.push(['id = ?', escaped(id)]);
  if (cursor !== undefined) where.push(['(created_at, n) > (?, ?)', ...readCursor('approvals', cursor)]);
  return {
    ...query(APPROVALS, where, filter, dialect),
    page: (rows) => toPage('approvals', rows, filter, readApproval),
  };
}

/** Both databases know a value's length without reading it, so only the rows that fit the page are read whole. */
function query(
  { name, columns, large, order }: Table,
  where: readonly Condition[],
  paging: Paging,
  dialect: Dialect,
): { sql: string; values: (string | number)[] } {
  const table = dialect.prefix + name;
  const conditions = where.length > 0 ? ` WHERE ${where.map(([sql]) => sql).join(' AND ')}` : '';
  let number = 0;
  const tail = `${conditions} ORDER BY ${order} LIMIT ?`.replaceAll('?', () => dialect.placeholder(++number));
  const sql = `
    SELECT ${columns}, fits, CASE WHEN fits = 1 THEN (
      SELECT ${large} FROM ${table} WHERE created_at = page.created_at AND n = page.n
    ) END AS ${large}
    FROM (
      SELECT *, CASE WHEN row_number() OVER earlier = 1 OR sum(size) OVER earlier <= ${PAGE_BYTES} THEN 1 ELSE 0 END AS fits
      FROM (SELECT ${columns}, octet_length(${large}) AS size FROM ${table}${tail}) sized
      WINDOW earlier AS (ORDER BY ${order})
    ) page ORDER BY ${order}`;
  // One row more than the page tells whether another follows.
  return { sql, values: [...where.flatMap(([, ...values]) => values), limitOf(paging) + 1] };
}

function toPage<Row, Item extends Data>(
  list: string,
  rows: readonly (Row & Position)[],
  paging: Paging,
  read: (row: Row) => Item | undefined,
): Page<Item> {
  const items = rows.slice(0, limitOf(paging)).flatMap((row) => (row.fits ? [read(row)] : []));
  // A value that a row holds once may be in its item many times.
  const count = countFitting(items);
  const last = rows.length > count ? rows[count - 1] : undefined;
  return {
    items: items.slice(0, count).filter((item) => item !== undefined),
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
