import type { Database } from 'better-sqlite3';
import type { Commit, Item } from '../../core/store.ts';
import { pendingMigrations } from '../format.ts';
import { approvalRow, escaped, lookupKey, PRUNE_BATCH, type RunRow, runRow } from '../rows.ts';
import { MIGRATIONS } from './schema.ts';

export type Writes = {
  readonly commit: (commits: readonly Commit[]) => boolean[];
  /** Removes one batch, and gives its size. */
  readonly prune: (time: number) => number;
  readonly putItem: (name: string, item: Item) => boolean;
};

export function prepareWrites(db: Database, where: string): Writes {
  const format = db.prepare<[], number>('PRAGMA user_version').pluck();
  const apply = prepareCommit(db);
  const removeRuns = db
    .prepare<[number], number>(
      `DELETE FROM runs WHERE n IN (SELECT n FROM runs WHERE retired_at < ? LIMIT ${PRUNE_BATCH}) RETURNING n`,
    )
    .pluck();
  const removeParts = ['journal', 'checkpoints', 'approvals'].map((table) =>
    db.prepare(`DELETE FROM ${table} WHERE run = ?`),
  );
  const createItem = db.prepare('INSERT INTO items VALUES (?, 1, ?) ON CONFLICT DO NOTHING');
  const updateItem = db.prepare(
    'UPDATE items SET revision = revision + 1, body = ? WHERE name = ? AND revision = ?',
  );

  function writing<Values extends unknown[], Result>(
    work: (...values: Values) => Result,
  ): (...values: Values) => Result {
    const transaction = db.transaction((values: Values) => {
      // A newer Keelson may have migrated the file since this one opened it.
      pendingMigrations(MIGRATIONS, format.get() ?? 0, where);
      return work(...values);
    });
    return (...values) => transaction.immediate(values);
  }

  return {
    commit: writing((commits) => commits.map(apply)),
    prune: writing((time) => {
      const runs = removeRuns.all(time);
      for (const run of runs) for (const remove of removeParts) remove.run(run);
      return runs.length;
    }),
    putItem: writing((name, { revision, body }) => {
      const { changes } =
        revision === 1
          ? createItem.run(lookupKey(name), escaped(body))
          : updateItem.run(escaped(body), lookupKey(name), revision - 1);
      return changes === 1;
    }),
  };
}

function prepareCommit(db: Database): (commit: Commit) => boolean {
  const create = db.prepare(
    `INSERT INTO runs (id, workflow, key, created_at, revision, status, outcome, states, needs, version, chart,
       owner, wake_at, retired_at, summary)
     VALUES (@id, @workflow, @key, @created_at, @revision, @status, @outcome, @states, @needs, @version, @chart,
       @owner, @wake_at, @retired_at, @summary)
     ON CONFLICT DO NOTHING`,
  );
  // SQLite rewrites the index entry of every column that an UPDATE names, changed or not. Most commits change
  // none of the scheduling columns, so this asks, and gives the run's number negated if they differ.
  const locate = db
    .prepare<unknown[], number>(
      `SELECT iif(needs = ? AND version = ? AND owner IS ? AND wake_at IS ? AND retired_at IS ?, n, -n)
       FROM runs WHERE id = ? AND revision = ?`,
    )
    .pluck();
  const advance = db.prepare(
    'UPDATE runs SET revision = ?, status = ?, outcome = ?, states = ?, chart = ?, summary = ? WHERE n = ?',
  );
  const reschedule = db.prepare(
    'UPDATE runs SET needs = ?, version = ?, owner = ?, wake_at = ?, retired_at = ? WHERE n = ?',
  );
  const append = db.prepare('INSERT INTO journal VALUES (?, ?, ?, ?)');
  // REPLACE would write the new checkpoint before it frees the old one's pages, and the file would hold both.
  const dropCheckpoint = db.prepare('DELETE FROM checkpoints WHERE run = ?');
  const checkpoint = db.prepare('INSERT INTO checkpoints VALUES (?, ?, ?, ?)');
  const open = db.prepare(
    `INSERT INTO approvals (run, id, workflow, created_at, body) VALUES (?, @id, @workflow, @created_at, @body)
     ON CONFLICT (run, id) DO UPDATE SET body = excluded.body`,
  );
  const close = db.prepare('DELETE FROM approvals WHERE run = ? AND id = ?');

  /** Gives the run's number, unless the commit lost a race. */
  function writeRun(row: RunRow): number | undefined {
    if (row.revision === 1) {
      const { changes, lastInsertRowid } = create.run(row);
      return changes === 1 ? Number(lastInsertRowid) : undefined;
    }
    const scheduling = [row.needs, row.version, row.owner, row.wake_at, row.retired_at];
    const found = locate.get(...scheduling, row.id, row.revision - 1);
    if (found === undefined) return undefined;
    const run = Math.abs(found);
    advance.run(row.revision, row.status, row.outcome, row.states, row.chart, row.summary, run);
    if (found < 0) reschedule.run(...scheduling, run);
    return run;
  }

  return (commit) => {
    const run = writeRun(runRow(commit));
    if (run === undefined) return false;
    append.run(run, commit.revision, commit.seq, commit.patch);
    if (commit.checkpoint !== undefined) {
      dropCheckpoint.run(run);
      checkpoint.run(run, commit.revision, commit.seq, commit.checkpoint);
    }
    for (const approval of commit.opened) open.run(run, approvalRow(approval));
    for (const id of commit.closed) close.run(run, id);
    return true;
  };
}
