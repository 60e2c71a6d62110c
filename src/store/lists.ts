import type { Cipher } from '../core/cipher.ts';
import type { Data } from '../core/data.ts';
import type { Page, Paging } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { lowerAscii } from '../core/labels.ts';
import { listedRun } from '../core/omit.ts';
import { countFitting, DEFAULT_LIMIT, PAGE_BYTES } from '../core/size.ts';
import type { StoreApprovalFilter, StoreFilter, TalliedRun } from '../core/store.ts';
import type { StoredApproval, StoredSummary } from '../core/stored.ts';
import {
  type ApprovalRow,
  escaped,
  LABEL,
  type ListedRun,
  NEEDS,
  readApproval,
  readSummary,
  stateMark,
  tenantLabel,
} from './rows.ts';
import type { Sql, Values } from './sql.ts';

/** A row's place in a list. Neither part ever changes, which keeps cursors stable. */
type Position = {
  readonly time: number;
  readonly n: number;
  /** 0 if the rows before it fill the page. Its large column is then not read. */
  readonly fits: number;
};

type Condition = readonly [sql: string, ...values: Values];

type List = {
  /** The name in its cursors. */
  readonly name: string;
  readonly table: string;
  /** The table whose index gives the order, if that is another. */
  readonly through?: string;
  readonly columns: string;
  /** The column that can be of any size. */
  readonly large: string;
  readonly order: readonly [time: string, n: string];
  readonly descending?: boolean;
  readonly where: readonly Condition[];
};

/** To find the rarest of several labels, each one's runs are counted up to here. */
const COMMON = 2000;

function runList(sql: Sql, filter: StoreFilter): List {
  const { workflow, status, outcome, state, needs, since, until, outdatedBy, tenant, labels = [] } = filter;
  const wanted = [...labels.map(escaped), ...(tenant === undefined ? [] : [tenantLabel(tenant)])];
  const order = wanted.length > 0 ? (['run_created_at', 'run'] as const) : (['created_at', 'n'] as const);
  const where = labelled(sql, wanted, filter.computed);
  if (workflow !== undefined) where.push(['workflow = ?', escaped(workflow)]);
  if (status !== undefined) where.push(['status = ?', escaped(status)]);
  if (outcome !== undefined) where.push(['outcome = ?', escaped(outcome)]);
  if (state !== undefined) where.push([`${sql.position}(states, ?) > 0`, stateMark(state)]);
  // The first half lets the database use its partial index.
  const needing = 'needs > 0 AND (needs & ?) > 0';
  if (needs !== undefined) where.push([needing, NEEDS[needs] ?? 0]);
  if (filter.awaitsSpend) where.push([needing, NEEDS.spend]);
  if (since !== undefined) where.push([`${order[0]} >= ?`, timeOf(since, 'since')]);
  if (until !== undefined) where.push([`${order[0]} < ?`, timeOf(until, 'until')]);
  if (outdatedBy !== undefined || filter.unfinished) where.push(["status <> 'done'"]);
  if (outdatedBy !== undefined) where.push(['chart <> ?', escaped(outdatedBy)]);
  if (filter.search) where.push(mentioning(sql, filter.search, ['id'], 'runs.n'));
  return {
    name: 'runs',
    table: 'runs',
    through: wanted.length > 0 ? 'labels' : undefined,
    columns: 'id, workflow, status, outcome',
    large: 'summary',
    order,
    descending: true,
    where,
  };
}

export async function listRuns(sql: Sql, cipher: Cipher, filter: StoreFilter): Promise<Page<StoredSummary>> {
  const list = runList(sql, filter);
  // An earlier release stored errors whole.
  return toPage(list.name, await select<ListedRun>(sql, list, filter), filter, (row) =>
    listedRun(readSummary(row, cipher)),
  );
}

/** A database of format 1 has no tallies. */
export async function listTallies(
  sql: Sql,
  filter: StoreFilter,
  hasTallies: boolean,
): Promise<Page<TalliedRun>> {
  const list = runList(sql, filter);
  const [source, values] = sourceOf(sql, list, filter);
  const tally = `(SELECT CASE WHEN sum(revisions) = runs.revision THEN coalesce(string_agg(nullif(body, ''), ?), '') END
    FROM ${sql.prefix}tallies WHERE tallies.run = runs.n)`;
  const rows = await sql.all<TalliedRun & Position>(
    `SELECT n, ${list.order[0]} AS time, id, status, outcome, chart, ${hasTallies ? tally : 'NULL'} AS tally ${source}`,
    [...(hasTallies ? ['\n'] : []), ...values, limitOf(filter)],
  );
  const last = rows.length === limitOf(filter) ? rows.at(-1) : undefined;
  return { items: rows, next: last ? writeCursor(list.name, last.time, last.n) : null };
}

/** The rarest label's index is walked, in the order of the list, and each of its runs is asked for the others. */
function labelled({ prefix }: Sql, labels: readonly string[], computed = false): Condition[] {
  const [first] = labels;
  if (first === undefined) return [];
  const kind = computed ? ` AND kind <> ${LABEL.given}` : '';
  if (labels.length === 1) return [[`run = n AND label = ?${kind}`, first]];
  const counts = labels.map(
    () =>
      `SELECT ? AS name, (SELECT count(*) FROM (SELECT 1 FROM ${prefix}labels WHERE label = ? LIMIT ${COMMON}) few) AS found`,
  );
  const has = `EXISTS (SELECT 1 FROM ${prefix}labels WHERE label = ? AND run_created_at = created_at AND run = n${kind})`;
  return [
    [
      `run = n AND label = (SELECT name FROM (${counts.join(' UNION ALL ')}) counted ORDER BY found LIMIT 1)`,
      ...labels.flatMap((label) => [label, label]),
    ],
    ...labels.map((label): Condition => [has, label]),
  ];
}

export async function listApprovals(
  sql: Sql,
  cipher: Cipher,
  filter: StoreApprovalFilter,
): Promise<Page<StoredApproval>> {
  const byDeadline = filter.order === 'deadline';
  const list = {
    name: byDeadline ? 'deadlines' : 'approvals',
    table: 'approvals',
    columns: 'id',
    large: 'body',
    order: [byDeadline ? 'deadline' : 'created_at', 'n'] as const,
    where: ofApprovals(sql, filter),
  };
  return toPage(list.name, await select<ApprovalRow>(sql, list, filter), filter, (row) =>
    readApproval(row, cipher),
  );
}

export async function countApprovals(sql: Sql, filter: StoreApprovalFilter): Promise<number> {
  const [conditions, values] = joined(ofApprovals(sql, filter));
  const [row] = await sql.all<{ total: number }>(
    `SELECT count(*) AS total FROM ${sql.prefix}approvals${conditions}`,
    values,
  );
  return row?.total ?? 0;
}

function ofApprovals(sql: Sql, filter: StoreApprovalFilter): Condition[] {
  const { prefix } = sql;
  const { workflow, runId, id, tenant, labels = [], search } = filter;
  const where: Condition[] = [];
  if (workflow !== undefined) where.push(['workflow = ?', escaped(workflow)]);
  if (runId !== undefined) where.push([`run = (SELECT n FROM ${prefix}runs WHERE id = ?)`, escaped(runId)]);
  if (id !== undefined) where.push(['id = ?', escaped(id)]);
  if (tenant !== undefined) where.push(['tenant = ?', escaped(tenant)]);
  for (const label of labels)
    where.push([`run IN (SELECT run FROM ${prefix}labels WHERE label = ?)`, escaped(label)]);
  if (search) where.push(mentioning(sql, search, ['id', 'state'], 'approvals.run'));
  return where;
}

/** The text is in one of these columns, or in the key or a label of the run whose `n` is `run`. */
function mentioning(
  { prefix, position }: Sql,
  search: string,
  columns: readonly string[],
  run: string,
): Condition {
  const text = lowerAscii(escaped(search));
  const matches = (column: string): string => `${position}(lower(${column}), ?) > 0`;
  return [
    `(${columns.map(matches).join(' OR ')}
      OR EXISTS (SELECT 1 FROM ${prefix}runs keyed WHERE keyed.n = ${run} AND ${matches(`substr(key, ${position}(key, ?) + 1)`)})
      OR EXISTS (SELECT 1 FROM ${prefix}labels named WHERE named.run = ${run} AND kind <> ${LABEL.tenant} AND ${matches('label')}))`,
    ...columns.map(() => text),
    '\n',
    text,
    text,
  ];
}

function joined(where: readonly Condition[]): [sql: string, values: Values] {
  const conditions = where.length > 0 ? ` WHERE ${where.map(([sql]) => sql).join(' AND ')}` : '';
  return [conditions, where.flatMap(([, ...values]) => values)];
}

function sorted({ descending }: List, by: readonly string[]): string {
  return by.map((column) => (descending ? `${column} DESC` : column)).join(', ');
}

/** A list's query from `FROM` on. One more value must follow, for its limit. */
function sourceOf({ prefix }: Sql, list: List, { cursor }: Paging): [sql: string, values: Values] {
  const { name, table, through, order, descending } = list;
  const later = `(${order.join(', ')}) ${descending ? '<' : '>'} (?, ?)`;
  const after: Condition[] = cursor === undefined ? [] : [[later, ...readCursor(name, cursor)]];
  const [conditions, values] = joined([...list.where, ...after]);
  const from = through ? `${prefix}${through} CROSS JOIN ${prefix}${table}` : prefix + table;
  return [`FROM ${from}${conditions} ORDER BY ${sorted(list, order)} LIMIT ?`, values];
}

/** Both databases know a value's length without reading it, so only the rows that fit the page are read whole. */
function select<Row>(sql: Sql, list: List, paging: Paging): Promise<(Row & Position)[]> {
  const { columns, large, order } = list;
  const table = sql.prefix + list.table;
  const [source, values] = sourceOf(sql, list, paging);
  return sql.all(
    `SELECT n, created_at, time, ${columns}, fits, CASE WHEN fits = 1 THEN (
       SELECT ${large} FROM ${table} WHERE created_at = page.created_at AND n = page.n
     ) END AS ${large}
     FROM (
       SELECT *, CASE WHEN row_number() OVER earlier = 1 OR sum(size) OVER earlier <= ${PAGE_BYTES} THEN 1 ELSE 0 END AS fits
       FROM (
         SELECT n, created_at, ${order[0]} AS time, ${columns}, octet_length(${large}) AS size
         ${source}
       ) sized
       WINDOW earlier AS (ORDER BY ${sorted(list, ['time', 'n'])})
     ) page ORDER BY ${sorted(list, ['time', 'n'])}`,
    // One row more than the page tells whether another follows.
    [...values, limitOf(paging) + 1],
  );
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
    next: last ? writeCursor(list, last.time, last.n) : null,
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
    `The cursor is not one from a list of ${list === 'deadlines' ? 'approvals by deadline' : list}. Pass the previous page's "next" unchanged, or no cursor.`,
  );
}
