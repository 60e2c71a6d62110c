import type { Cipher } from '../../core/cipher.ts';
import { memoize } from '../../core/memoize.ts';
import type { Item, Revision, StoredRun } from '../../core/store.ts';
import { lookupKey, readBody, readRevision, readRun, storedKey, storedSize } from '../rows.ts';
import type { Values } from '../sql.ts';
import type { Database, Statement } from './database.ts';

/** There is one for each combination of filters, and few are in use. */
const MAX_STATEMENTS = 500;

export type Reads = {
  readonly read: (id: string, now: number, after: number | undefined) => StoredRun | undefined;
  readonly history: (id: string, after: number, limit: number, maxBytes: number) => Revision[];
  readonly revisions: (ids: readonly string[]) => number[];
  readonly sizes: (ids: readonly string[]) => number[];
  readonly find: (workflow: string, key: string, tenant?: string) => string | undefined;
  readonly all: (sql: string, values: Values) => unknown[];
  readonly item: (name: string) => Item | undefined;
};

type Head = {
  n: number;
  workflow: string;
  revision: number;
  owner: string | null;
  expires_at: number | null;
};

export function prepareReads(db: Database, cipher: Cipher): Reads {
  const head = db.prepare<[string], Head>(
    'SELECT n, workflow, revision, owner, expires_at FROM runs LEFT JOIN leases ON worker = owner WHERE id = ?',
  );
  const checkpointOf = db.prepare<[number], NonNullable<StoredRun['checkpoint']>>(
    'SELECT revision, seq, state FROM checkpoints WHERE run = ?',
  );
  const patchesOf = db.prepare<[number, number], Revision>(
    'SELECT revision, seq, patch FROM journal WHERE run = ? AND revision > ? ORDER BY revision',
  );
  const history = db.prepare<[string, number, number], Revision>(
    `SELECT revision, seq, patch FROM journal
     WHERE run = (SELECT n FROM runs WHERE id = ?) AND revision > ? ORDER BY revision LIMIT ?`,
  );
  const forEachRun = (column: string): ((ids: readonly string[]) => number[]) => {
    const statement = db
      .prepare<[string], number>(
        `SELECT coalesce((SELECT ${column} FROM runs WHERE id = given.value), 0) FROM json_each(?) given`,
      )
      .pluck();
    return (ids) => statement.all(JSON.stringify(ids));
  };
  const find = db
    .prepare<[string, string], string>('SELECT id FROM runs WHERE workflow = ? AND key = ?')
    .pluck();
  const item = db.prepare<[string], Item>('SELECT revision, body FROM items WHERE name = ?');
  const statements = new Map<string, Statement<unknown[]>>();

  return {
    read: db.transaction((id: string, now: number, after: number | undefined) => {
      const run = head.get(id);
      if (!run) return undefined;
      const checkpoint = after === undefined ? checkpointOf.get(run.n) : undefined;
      const stored = {
        workflow: run.workflow,
        revision: run.revision,
        owner: run.owner,
        ownerAlive: run.expires_at !== null && run.expires_at > now,
        ...(checkpoint && { checkpoint }),
        patches: patchesOf.all(run.n, after ?? checkpoint?.revision ?? 0),
      };
      return readRun(id, stored, cipher);
    }),
    history(id, after, limit, maxBytes) {
      const revisions: Revision[] = [];
      let bytes = 0;
      for (const stored of history.iterate(id, after, limit)) {
        const revision = readRevision(id, stored, cipher);
        revisions.push(revision);
        if ((bytes += Buffer.byteLength(revision.patch)) > maxBytes) break;
      }
      return revisions;
    },
    revisions: forEachRun('revision'),
    sizes: forEachRun(storedSize('')),
    find: (workflow, key, tenant) => find.get(workflow, storedKey(key, tenant)),
    all(sql, values) {
      if (statements.size >= MAX_STATEMENTS) statements.clear();
      return memoize(statements, sql, () => db.prepare<unknown[]>(sql)).all(...values);
    },
    item(name) {
      const key = lookupKey(name);
      const row = item.get(key);
      return row && { revision: row.revision, body: readBody(row.body, `item ${key}`, cipher) };
    },
  };
}
