import type { Cipher } from '../../core/cipher.ts';
import type { Commit, Item } from '../../core/store.ts';
import { mayWrite, writeRefused } from '../encryption.ts';
import { pendingMigrations } from '../format.ts';
import {
  approvalRow,
  labelRows,
  lookupKey,
  PRUNE_BATCH,
  RUN_PARTS,
  type RunRow,
  runRow,
  writeBody,
  writeState,
} from '../rows.ts';
import { prepareClaims, type RunClaims } from './claims.ts';
import type { Database } from './database.ts';
import { prepareLease } from './leases.ts';
import { MIGRATIONS } from './schema.ts';

export type Writes = {
  readonly commit: (commits: readonly Commit[]) => boolean[];
  /** Removes one batch, and gives its size. */
  readonly prune: (time: number) => number;
  readonly putItem: (name: string, item: Item) => boolean;
  readonly lease: (worker: string, ttl: number, now: number) => void;
};

export function prepareWrites(db: Database, cipher: Cipher, where: string): Writes {
  const format = db.prepare<[], number>('PRAGMA user_version').pluck();
  const isWriter = db.prepare<[string], number>(`SELECT ${mayWrite('', '?')}`).pluck();
  const apply = prepareCommit(db, cipher);
  const changeClaims = prepareClaims(db);
  const removeExpired = db.prepare('DELETE FROM deliveries WHERE run IS NULL AND held_until < ?');
  const removeRuns = db
    .prepare<[number], number>(
      `DELETE FROM runs WHERE n IN (SELECT n FROM runs WHERE retired_at < ? LIMIT ${PRUNE_BATCH}) RETURNING n`,
    )
    .pluck();
  const removeParts = RUN_PARTS.map((table) => db.prepare(`DELETE FROM ${table} WHERE run = ?`));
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
      if (!isWriter.get(cipher.ids[0] ?? '')) throw writeRefused(where, cipher);
      return work(...values);
    });
    return (...values) => transaction.immediate(values);
  }

  return {
    commit: writing((commits) => {
      const claims: RunClaims[] = [];
      const applied = commits.map((commit) => {
        const run = apply(commit);
        if (run !== undefined && commit.claims)
          claims.push({ run, runId: commit.summary.id, changes: commit.claims });
        return run !== undefined;
      });
      if (claims.length > 0) changeClaims(claims);
      return applied;
    }),
    lease: writing(prepareLease(db)),
    prune: writing((time) => {
      const runs = removeRuns.all(time);
      for (const run of runs) for (const remove of removeParts) remove.run(run);
      if (runs.length === 0) removeExpired.run(time);
      return runs.length;
    }),
    putItem: writing((name, { revision, body }) => {
      const key = lookupKey(name);
      const text = writeBody(body, `item ${key}`, cipher);
      const { changes } =
        revision === 1 ? createItem.run(key, text) : updateItem.run(text, key, revision - 1);
      return changes === 1;
    }),
  };
}

const LISTING = 1;
const SCHEDULING = 2;

/** Its function gives the run's number, unless the commit lost a race. */
function prepareCommit(db: Database, cipher: Cipher): (commit: Commit) => number | undefined {
  const create = db.prepare(
    `INSERT INTO runs (id, workflow, key, created_at, revision, status, outcome, states, needs, version, chart,
       owner, wake_at, retired_at, summary)
     VALUES (@id, @workflow, @key, @created_at, @revision, @status, @outcome, @states, @needs, @version, @chart,
       @owner, @wake_at, @retired_at, @summary)
     ON CONFLICT DO NOTHING`,
  );
  // SQLite rewrites the index entry of every column that an UPDATE names, changed or not, and each index is one more page
  // to flush. So this asks which groups of columns differ. It gives the run's number, times 4, plus a bit for each group.
  const locate = db
    .prepare<unknown[], number>(
      `SELECT n * 4 + iif(status = ? AND outcome IS ? AND states = ? AND chart = ?, 0, ${LISTING})
         + iif(needs = ? AND version = ? AND owner IS ? AND wake_at IS ? AND retired_at IS ?, 0, ${SCHEDULING})
       FROM runs WHERE id = ? AND revision = ?`,
    )
    .pluck();
  const advance = db.prepare('UPDATE runs SET revision = ?, summary = ? WHERE n = ?');
  const advanceAndRelist = db.prepare(
    'UPDATE runs SET revision = ?, summary = ?, status = ?, outcome = ?, states = ?, chart = ? WHERE n = ?',
  );
  const reschedule = db.prepare(
    'UPDATE runs SET needs = ?, version = ?, owner = ?, wake_at = ?, retired_at = ? WHERE n = ?',
  );
  const append = db.prepare('INSERT INTO journal VALUES (?, ?, ?, ?)');
  // REPLACE would write the new checkpoint before it frees the old one's pages, and the file would hold both.
  const dropCheckpoint = db.prepare('DELETE FROM checkpoints WHERE run = ?');
  const checkpoint = db.prepare('INSERT INTO checkpoints VALUES (?, ?, ?, ?)');
  const open = db.prepare(
    `INSERT INTO approvals (run, id, workflow, tenant, state, created_at, deadline, body)
     VALUES (?, @id, @workflow, @tenant, @state, @created_at, @deadline, @body)
     ON CONFLICT (run, id) DO UPDATE SET state = excluded.state, body = excluded.body`,
  );
  const close = db.prepare('DELETE FROM approvals WHERE run = ? AND id = ?');
  const dropLabels = db.prepare('DELETE FROM labels WHERE run = ?');
  const addLabel = db.prepare('INSERT INTO labels VALUES (@label, ?, ?, @kind)');
  const addTally = db.prepare('INSERT INTO tallies VALUES (?, ?, ?, ?)');
  const isTaken = db.prepare('SELECT 1 FROM deliveries WHERE id = ? AND run IS NOT NULL');
  const take = db.prepare(
    `INSERT INTO deliveries (id, workflow, run, body) VALUES (?, ?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET run = excluded.run, body = excluded.body`,
  );

  function writeRun(row: RunRow): number | undefined {
    if (row.revision === 1) {
      const { changes, lastInsertRowid } = create.run(row);
      return changes === 1 ? Number(lastInsertRowid) : undefined;
    }
    const listing = [row.status, row.outcome, row.states, row.chart];
    const scheduling = [row.needs, row.version, row.owner, row.wake_at, row.retired_at];
    const found = locate.get(...listing, ...scheduling, row.id, row.revision - 1);
    if (found === undefined) return undefined;
    const run = Math.floor(found / 4);
    if (found & LISTING) advanceAndRelist.run(row.revision, row.summary, ...listing, run);
    else advance.run(row.revision, row.summary, run);
    if (found & SCHEDULING) reschedule.run(...scheduling, run);
    return run;
  }

  return (commit) => {
    if (commit.delivered?.some(({ id }) => isTaken.get(id))) return undefined;
    const row = runRow(commit, cipher);
    const run = writeRun(row);
    if (run === undefined) return undefined;
    const state = writeState(commit, cipher);
    append.run(run, commit.revision, commit.seq, state.patch);
    if (state.checkpoint !== undefined) {
      dropCheckpoint.run(run);
      checkpoint.run(run, commit.revision, commit.seq, state.checkpoint);
    }
    for (const approval of commit.opened) open.run(run, approvalRow(approval, cipher));
    for (const id of commit.closed) close.run(run, id);
    const labels = labelRows(commit);
    if (labels) dropLabels.run(run);
    for (const label of labels ?? []) addLabel.run(row.created_at, run, label);
    for (const { id, body } of commit.delivered ?? [])
      take.run(id, row.workflow, run, writeBody(body, `event ${id}`, cipher));
    if (commit.tally) addTally.run(run, commit.revision, commit.tally.revisions, commit.tally.text);
    return run;
  };
}
