import type { Database, Statement } from 'better-sqlite3';
import type { Page } from '../../core/engine.ts';
import type { Item, Revision, StoredRun } from '../../core/store.ts';
import type { Dialect, Listing, Position } from '../lists.ts';
import { lookupKey, storedSize, unescaped } from '../rows.ts';

export const DIALECT: Dialect = { prefix: '', position: 'instr', placeholder: () => '?' };

export type Reads = {
  readonly read: (id: string, now: number, after: number | undefined) => StoredRun | undefined;
  readonly history: (id: string, after: number, limit: number, maxBytes: number) => Revision[];
  readonly revisions: (ids: readonly string[]) => number[];
  readonly sizes: (ids: readonly string[]) => number[];
  readonly find: (workflow: string, key: string) => string | undefined;
  readonly list: <Row, Listed>(listing: Listing<Row, Listed>) => Page<Listed>;
  readonly item: (name: string) => Item | undefined;
};

type Head = {
  n: number;
  workflow: string;
  revision: number;
  owner: string | null;
  expires_at: number | null;
};

export function prepareReads(db: Database): Reads {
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
  // One for each combination of filters, so there are a few hundred at most.
  const lists = new Map<string, Statement>();

  return {
    read: db.transaction((id: string, now: number, after: number | undefined) => {
      const run = head.get(id);
      if (!run) return undefined;
      const checkpoint = after === undefined ? checkpointOf.get(run.n) : undefined;
      return {
        workflow: run.workflow,
        revision: run.revision,
        owner: run.owner,
        ownerAlive: run.expires_at !== null && run.expires_at > now,
        ...(checkpoint && { checkpoint }),
        patches: patchesOf.all(run.n, after ?? checkpoint?.revision ?? 0),
      };
    }),
    history(id, after, limit, maxBytes) {
      const revisions: Revision[] = [];
      let bytes = 0;
      for (const revision of history.iterate(id, after, limit)) {
        revisions.push(revision);
        if ((bytes += Buffer.byteLength(revision.patch)) > maxBytes) break;
      }
      return revisions;
    },
    revisions: forEachRun('revision'),
    sizes: forEachRun(storedSize(DIALECT.prefix)),
    find: (workflow, key) => find.get(workflow, lookupKey(key)),
    list<Row, Listed>({ sql, values, page }: Listing<Row, Listed>) {
      const statement = lists.get(sql) ?? db.prepare(sql);
      lists.set(sql, statement);
      // A listing's query selects the columns of its row.
      return page(statement.all(...values) as (Row & Position)[]);
    },
    item(name) {
      const row = item.get(lookupKey(name));
      return row && { revision: row.revision, body: unescaped(row.body) };
    },
  };
}
