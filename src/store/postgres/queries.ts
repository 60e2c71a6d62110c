import type { QueryResultRow } from 'pg';
import type { Commit, Item, Revision, Store, StoredRun } from '../../core/store.ts';
import { pendingMigrations } from '../format.ts';
import { type Dialect, listApprovals, type Listing, listRuns, type Position } from '../lists.ts';
import { approvalRow, escaped, lookupKey, PRUNE_BATCH, runRow, storedSize, unescaped } from '../rows.ts';
import type { Page } from '../../core/engine.ts';
import type { Settings } from './connect.ts';
import { migrations } from './schema.ts';

export type Query = <Row extends QueryResultRow>(sql: string, values: readonly unknown[]) => Promise<Row[]>;

type ReadRow = Omit<StoredRun, 'checkpoint'> & { checkpoint: StoredRun['checkpoint'] | null };

/** Each is one statement, so it needs no transaction, and a paused process never holds a lock. */
export function queries(
  query: Query,
  settings: Settings,
  sender: string,
): Omit<Store, 'open' | 'close' | 'listen' | 'hears'> {
  const { quoted: schema, where } = settings;
  const known = migrations(schema);
  const dialect: Dialect = {
    prefix: `${schema}.`,
    position: 'strpos',
    placeholder: (number) => `$${number}`,
  };

  async function list<Row, Listed>({ sql, values, page }: Listing<Row, Listed>): Promise<Page<Listed>> {
    return page(await query<Row & Position>(sql, values));
  }

  async function forEachRun(column: string, ids: readonly string[]): Promise<number[]> {
    const rows = await query<{ value: number }>(
      `SELECT coalesce((SELECT ${column} FROM ${schema}.runs WHERE id = given.id), 0) AS value
       FROM unnest($1::text[]) WITH ORDINALITY AS given (id, place) ORDER BY place`,
      [ids.map(escaped)],
    );
    return rows.map(({ value }) => value);
  }

  return {
    async commit(commits) {
      // A newer Keelson may have migrated the schema since this one opened it.
      const [row] = await query<{ version: number; won: number[] | null }>(
        `SELECT version, CASE WHEN version <= $1 THEN ${schema}.commit_runs($2, $3, $4) END AS won
         FROM ${schema}.keelson_format`,
        [known.length, JSON.stringify(commits.map(batchRow)), settings.schema, sender],
      );
      pendingMigrations(known, row?.version ?? 0, where);
      const won = new Set(row?.won);
      return commits.map((_, place) => won.has(place));
    },

    async read(id, { after }) {
      const [row] = await query<ReadRow>(
        `SELECT workflow, runs.revision, owner,
           EXISTS (SELECT FROM ${schema}.leases WHERE worker = owner AND expires_at > now()) AS "ownerAlive",
           to_json(saved) AS checkpoint,
           (SELECT coalesce(json_agg(later ORDER BY revision), '[]') FROM (
             SELECT revision, seq, patch FROM ${schema}.journal
             WHERE run = n AND revision > coalesce($2::bigint, saved.revision, 0)
           ) later) AS patches
         FROM ${schema}.runs LEFT JOIN LATERAL (
           SELECT revision, seq, state FROM ${schema}.checkpoints WHERE run = n AND $2::bigint IS NULL
         ) saved ON true
         WHERE id = $1`,
        [escaped(id), after],
      );
      if (!row) return undefined;
      const { checkpoint, ...run } = row;
      return checkpoint ? { ...run, checkpoint } : run;
    },

    history: (id, after, limit, maxBytes = Number.MAX_SAFE_INTEGER) =>
      query<Revision>(
        `SELECT revision, seq, patch FROM (
           SELECT *, sum(octet_length(patch)) OVER (ORDER BY revision) - octet_length(patch) AS earlier FROM (
             SELECT revision, seq, patch FROM ${schema}.journal
             WHERE run = (SELECT n FROM ${schema}.runs WHERE id = $1) AND revision > $2::bigint
             ORDER BY revision LIMIT $3
           ) later
         ) sized WHERE earlier <= $4::bigint ORDER BY revision`,
        [escaped(id), after, limit, maxBytes],
      ),

    revisions: (ids) => forEachRun('revision', ids),
    sizes: (ids) => forEachRun(storedSize(dialect.prefix), ids),

    async find(workflow, key) {
      const sql = `SELECT id FROM ${schema}.runs WHERE workflow = $1 AND key = $2`;
      return (await query<{ id: string }>(sql, [escaped(workflow), lookupKey(key)]))[0]?.id;
    },

    runs: async (filter) => list(listRuns(filter, dialect)),
    approvals: async (filter) => list(listApprovals(filter, dialect)),

    async prune(time) {
      const parts = ['journal', 'checkpoints', 'approvals'].map(
        (table) => `${table} AS (DELETE FROM ${schema}.${table} WHERE run = ANY (ARRAY(SELECT n FROM gone)))`,
      );
      for (let total = 0; ;) {
        const removed = await query(
          `WITH gone AS (
             DELETE FROM ${schema}.runs WHERE n = ANY (ARRAY(
               SELECT n FROM ${schema}.runs WHERE retired_at < $1 LIMIT ${PRUNE_BATCH} FOR UPDATE SKIP LOCKED
             )) RETURNING n
           ), ${parts.join(', ')}
           SELECT n FROM gone`,
          [Math.ceil(time)],
        );
        if (removed.length === 0) return total;
        total += removed.length;
      }
    },

    async lease(worker, ttl) {
      // A missing lease counts as lapsed, so those of dead workers can go once they own nothing.
      await query(
        `WITH renewed AS (
           INSERT INTO ${schema}.leases VALUES ($1, now() + $2 * interval '1 millisecond')
           ON CONFLICT (worker) DO UPDATE SET expires_at = excluded.expires_at RETURNING worker
         )
         DELETE FROM ${schema}.leases WHERE worker IN (
           SELECT worker FROM ${schema}.leases
           WHERE worker <> (SELECT worker FROM renewed) AND expires_at <= now()
             AND NOT EXISTS (SELECT FROM ${schema}.runs WHERE owner = worker)
           FOR UPDATE SKIP LOCKED
         )`,
        [worker, ttl],
      );
    },

    async due({ worker, workflows, now, limit }) {
      const [due] = await query<{ ids: string[]; next: number | null }>(
        `SELECT ids, next FROM ${schema}.due_runs($1, $2, $3, $4, $5)`,
        [worker, workflows.map(({ name }) => name), workflows.map(({ version }) => version), now, limit],
      );
      return due ?? { ids: [], next: null };
    },

    async decline(worker, ids) {
      await query(
        `UPDATE ${schema}.runs SET offered_to = NULL, offered_until = NULL WHERE n = ANY (ARRAY(
           SELECT n FROM ${schema}.runs WHERE id = ANY ($2) AND offered_to = $1 FOR UPDATE SKIP LOCKED
         ))`,
        [worker, ids.map(escaped)],
      );
    },

    async item(name) {
      const [row] = await query<Item>(`SELECT revision, body FROM ${schema}.items WHERE name = $1`, [
        lookupKey(name),
      ]);
      return row && { revision: row.revision, body: unescaped(row.body) };
    },

    async putItem(name, { revision, body }) {
      const sql =
        revision === 1
          ? `INSERT INTO ${schema}.items VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
          : `UPDATE ${schema}.items SET revision = $2, body = $3 WHERE name = $1 AND revision = $2 - 1`;
      return (await query(`${sql} RETURNING 1`, [lookupKey(name), revision, escaped(body)])).length === 1;
    },
  };
}

/** A commit as `commit_runs` takes it. */
function batchRow(commit: Commit, place: number): object {
  const { seq, patch, checkpoint, opened, closed } = commit;
  return {
    ...runRow(commit),
    place,
    seq,
    patch,
    checkpoint,
    opened: opened.length > 0 ? opened.map(approvalRow) : undefined,
    closed: closed.length > 0 ? closed : undefined,
  };
}
