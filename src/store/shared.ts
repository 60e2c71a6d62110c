import type { Cipher } from '../core/cipher.ts';
import type { ClaimAnswer, QuotaUse } from '../core/claims.ts';
import { KeelsonError } from '../core/errors.ts';
import type { SharedStore, Store, StoreApprovalFilter, StoredDelivery } from '../core/store.ts';
import { mayWrite, writeRefused } from './encryption.ts';
import { countApprovals, listApprovals, listRuns, listTallies } from './lists.ts';
import { escaped, lookupKey, readBody, writeBody } from './rows.ts';
import type { Sql } from './sql.ts';

/** What is known of a database once it is open. */
export type Opened = { format: number; cipher: Cipher };

type Queries = Pick<Store, 'runs' | 'approvals'> & { readonly shared: Omit<SharedStore, 'encrypt'> };

/** The queries that are the same in both databases. */
export function sharedQueries(sql: Sql, opened: Readonly<Opened>, where: string): Queries {
  const { prefix } = sql;

  /** Only a command that reads has a database of format 1 open. */
  function checkFormat<Filter extends StoreApprovalFilter>(filter: Filter): Filter {
    if (opened.format > 1) return filter;
    const { tenant, labels, search, order } = filter;
    const used = { tenant, labels: labels?.length, search, order: order === 'deadline' };
    const [name] = Object.entries(used).find(([, value]) => value) ?? [];
    if (!name) return filter;
    const message = `${where} has storage format 1, which has no index for ${name}. The first worker of this version migrates it.`;
    throw new KeelsonError('invalid_request', message);
  }

  /** An event is offered to every run with the label that it is filed under, so few should share that. */
  async function leastHeld(workflow: string, labels: readonly string[]): Promise<string> {
    let least = { label: labels[0] ?? '', held: Infinity };
    for (const label of labels.length > 1 ? labels : []) {
      const { length: held } = await sql.all(
        `SELECT 1 FROM ${prefix}deliveries WHERE run IS NULL AND workflow = ? AND label = ? LIMIT 100`,
        [workflow, escaped(label)],
      );
      if (held < least.held) least = { label, held };
    }
    return least.label;
  }

  return {
    runs: async (filter) => listRuns(sql, opened.cipher, checkFormat(filter)),
    approvals: async (filter) => listApprovals(sql, opened.cipher, checkFormat(filter)),
    shared: {
      countApprovals: async (filter) => countApprovals(sql, checkFormat(filter)),

      claims: (runId) =>
        sql.all<ClaimAnswer>(
          `SELECT id, answer, used, used_by AS "usedBy" FROM ${prefix}claims
           WHERE run = (SELECT n FROM ${prefix}runs WHERE id = ?)`,
          [escaped(runId)],
        ),

      async usedBy(quota) {
        const query = `SELECT used_by FROM ${prefix}quotas WHERE name = ? AND used > 0`;
        return (await sql.all<{ used_by: string }>(query, [lookupKey(quota)]))[0]?.used_by;
      },

      async quotas(start) {
        if (opened.format === 1) return [];
        // A name is a JSON list, so what follows a part of it sorts before `~`.
        const rows = await sql.all<QuotaUse>(
          `SELECT name, used, held FROM ${prefix}quotas WHERE name >= ? AND name < ? AND used + held > 0 ORDER BY name`,
          [escaped(start), `${escaped(start)}~`],
        );
        return rows.map((row) => ({ ...row, name: JSON.parse(`"${row.name}"`) }));
      },

      tallies: async (filter) => listTallies(sql, checkFormat(filter), opened.format > 1),

      async delivery(id) {
        const [row] = await sql.all<StoredDelivery>(
          `SELECT (SELECT id FROM ${prefix}runs WHERE n = run) AS "runId", held_until AS "until", body
           FROM ${prefix}deliveries WHERE id = ?`,
          [id],
        );
        return row && { ...row, body: readBody(row.body, `event ${id}`, opened.cipher) };
      },

      async hold({ id, workflow, labels, until, body }, now) {
        const label = await leastHeld(workflow, labels);
        const { cipher } = opened;
        const key = cipher.ids[0] ?? '';
        const added = await sql.all(
          `INSERT INTO ${prefix}deliveries (id, workflow, label, held_at, held_until, body)
           SELECT ?, ?, ?, ?, ?, ? WHERE ${mayWrite(prefix, '?')}
           ON CONFLICT (id) DO UPDATE SET label = excluded.label, held_at = excluded.held_at,
             held_until = excluded.held_until, body = excluded.body
           WHERE deliveries.run IS NULL AND deliveries.held_until <= excluded.held_at RETURNING id`,
          [id, workflow, escaped(label), now, until, writeBody(body, `event ${id}`, cipher), key],
        );
        if (added.length > 0) return;
        const allowed = await sql.all(`SELECT 1 WHERE ${mayWrite(prefix, '?')}`, [key]);
        if (allowed.length === 0) throw writeRefused(where, cipher);
      },

      async held({ workflows, labels = [], now }) {
        const among = (values: readonly string[]): string => values.map(() => '?').join(', ');
        const rows = await sql.all<{ id: string }>(
          `SELECT id FROM ${prefix}deliveries event
           WHERE run IS NULL AND workflow IN (${among(workflows)}) AND held_until > ?
             ${labels.length > 0 ? `AND label IN (${among(labels)})` : ''}
             AND EXISTS (
               SELECT 1 FROM ${prefix}labels CROSS JOIN ${prefix}runs
               WHERE labels.label = event.label AND runs.n = labels.run AND runs.workflow = event.workflow AND status <> 'done'
             )
           ORDER BY held_at, n`,
          [...workflows, now, ...labels.map(escaped)],
        );
        return rows.map(({ id }) => id);
      },
    },
  };
}
