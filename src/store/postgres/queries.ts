import type { QueryResultRow } from 'pg';
import type { Cipher } from '../../core/cipher.ts';
import type { Commit, Item, Revision, Store, StoredRun } from '../../core/store.ts';
import { mayWrite, writeRefused } from '../encryption.ts';
import { pendingMigrations } from '../format.ts';
import {
  approvalRow,
  escaped,
  labelRows,
  lookupKey,
  PRUNE_BATCH,
  readBody,
  readRevision,
  readRun,
  RUN_PARTS,
  runRow,
  storedKey,
  storedSize,
  writeBody,
  writeState,
} from '../rows.ts';
import type { Opened } from '../shared.ts';
import type { Settings } from './connect.ts';
import { migrations } from './schema.ts';

export type Query = <Row extends QueryResultRow>(sql: string, values: readonly unknown[]) => Promise<Row[]>;

type ReadRow = Omit<StoredRun, 'checkpoint'> & { checkpoint: StoredRun['checkpoint'] | null };

/** Each is one statement, so it needs no transaction, and a paused process never holds a lock. */
export function queries(
  query: Query,
  settings: Settings,
  opened: Readonly<Opened>,
  sender: string,
): Omit<Store, 'open' | 'close' | 'listen' | 'hears' | 'runs' | 'approvals'> {
  const { quoted: schema, where } = settings;
  const known = migrations(schema);

  /**
   * Runs a statement that writes. It must select `version` and `allowed` from the table `writer`, and write only if
   * allowed: since this process opened the schema, another may have migrated it or changed its keys.
   */
  async function write<Row>(sql: string, values: readonly unknown[]): Promise<Row> {
    const key = `$${values.length + 1}`;
    const [row] = await query<Row & { version: number; allowed: boolean }>(
      `WITH writer AS (
         SELECT version, version <= ${known.length} AND ${mayWrite(`${schema}.`, key)} AS allowed FROM ${schema}.keelson_format
       )${sql}`,
      [...values, opened.cipher.ids[0] ?? ''],
    );
    pendingMigrations(known, row?.version ?? 0, where);
    if (!row?.allowed) throw writeRefused(where, opened.cipher);
    return row;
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
      const events = commits.flatMap(({ delivered = [] }) => delivered.map(({ id }) => id));
      const batch = commits.map((commit, place) => batchRow(commit, place, opened.cipher));
      const row = await write<{ won: number[] | null }>(
        ` SELECT writer.*, CASE WHEN allowed THEN ${schema}.commit_batch($1, $2, $3, $4) END AS won FROM writer`,
        [JSON.stringify(batch), events.length > 0 ? events : null, settings.schema, sender],
      );
      const won = new Set(row.won);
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
      return readRun(id, { ...row, checkpoint: row.checkpoint ?? undefined }, opened.cipher);
    },

    async history(id, after, limit, maxBytes = Infinity) {
      const { cipher } = opened;
      const revisions = await query<Revision>(
        `SELECT revision, seq, patch FROM (
           SELECT *, sum(octet_length(patch)) OVER (ORDER BY revision) - octet_length(patch) AS earlier FROM (
             SELECT revision, seq, patch FROM ${schema}.journal
             WHERE run = (SELECT n FROM ${schema}.runs WHERE id = $1) AND revision > $2::bigint
             ORDER BY revision LIMIT $3
           ) later
         ) sized WHERE earlier <= $4::bigint ORDER BY revision`,
        [escaped(id), after, limit, Math.min(cipher.storedBytes(maxBytes, limit), Number.MAX_SAFE_INTEGER)],
      );
      return revisions.map((revision) => readRevision(id, revision, cipher));
    },

    revisions: (ids) => forEachRun('revision', ids),
    sizes: (ids) => forEachRun(storedSize(`${schema}.`), ids),

    async find(workflow, key, tenant) {
      const sql = `SELECT id FROM ${schema}.runs WHERE workflow = $1 AND key = $2`;
      return (await query<{ id: string }>(sql, [escaped(workflow), storedKey(key, tenant)]))[0]?.id;
    },

    async prune(time) {
      const parts = RUN_PARTS.map(
        (table) => `${table} AS (DELETE FROM ${schema}.${table} WHERE run = ANY (ARRAY(SELECT n FROM gone)))`,
      );
      await query(
        `DELETE FROM ${schema}.deliveries WHERE n = ANY (ARRAY(
         SELECT n FROM ${schema}.deliveries WHERE run IS NULL AND held_until < $1 FOR UPDATE SKIP LOCKED
       ))`,
        [time],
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
      await write(
        `, renewed AS (
           INSERT INTO ${schema}.leases SELECT $1, now() + $2 * interval '1 millisecond', version FROM writer WHERE allowed
           ON CONFLICT (worker) DO UPDATE SET expires_at = excluded.expires_at RETURNING worker
         ), swept AS (
           DELETE FROM ${schema}.leases WHERE worker IN (
             SELECT worker FROM ${schema}.leases
             WHERE worker <> (SELECT worker FROM renewed) AND expires_at <= now()
               AND NOT EXISTS (SELECT FROM ${schema}.runs WHERE owner = worker)
             FOR UPDATE SKIP LOCKED
           )
         )
         SELECT * FROM writer`,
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
      const key = lookupKey(name);
      const [row] = await query<Item>(`SELECT revision, body FROM ${schema}.items WHERE name = $1`, [key]);
      return row && { revision: row.revision, body: readBody(row.body, `item ${key}`, opened.cipher) };
    },

    async putItem(name, { revision, body }) {
      const key = lookupKey(name);
      const sql =
        revision === 1
          ? `INSERT INTO ${schema}.items SELECT $1, $2, $3 FROM writer WHERE allowed ON CONFLICT DO NOTHING`
          : `UPDATE ${schema}.items SET revision = $2, body = $3 FROM writer WHERE allowed AND name = $1 AND revision = $2 - 1`;
      const { won } = await write<{ won: boolean }>(
        `, put AS (${sql} RETURNING 1) SELECT writer.*, EXISTS (SELECT FROM put) AS won FROM writer`,
        [key, revision, writeBody(body, `item ${key}`, opened.cipher)],
      );
      return won;
    },
  };
}

/** A commit as `commit_batch` takes it. */
function batchRow(commit: Commit, place: number, cipher: Cipher): object {
  const { seq, opened, closed, claims, delivered, tally } = commit;
  return {
    ...runRow(commit, cipher),
    ...writeState(commit, cipher),
    place,
    seq,
    opened: opened.length > 0 ? opened.map((approval) => approvalRow(approval, cipher)) : undefined,
    closed: closed.length > 0 ? closed : undefined,
    labels: labelRows(commit),
    tallied: tally?.revisions,
    tally: tally?.text,
    claims: claims?.map((change) => ({ ...change, quota: lookupKey(change.quota) })),
    delivered: delivered?.map(({ id, body }) => ({ id, body: writeBody(body, `event ${id}`, cipher) })),
  };
}
