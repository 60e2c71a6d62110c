import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from 'better-sqlite3';
import { KeelsonError } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import { type DiskStore, notOpen, type OpenMode, openOnce } from '../lifetime.ts';
import { listApprovals, listRuns } from '../lists.ts';
import { connect, describe, unavailable } from './connect.ts';
import { type Leases, prepareLeases } from './leases.ts';
import { DIALECT, prepareReads, type Reads } from './reads.ts';
import { prepareWrites, type Writes } from './writes.ts';

/** What `sqlite` takes besides the path. */
export type SqliteOptions = {
  /** With `false`, commits survive a killed process, but a power cut can lose the latest. Default `true`. */
  readonly fsync?: boolean;
  /** Milliseconds to wait for another process's write before `store_unavailable`. Default 5,000. */
  readonly lockTimeout?: number;
};

type Connection = Reads & Writes & Leases & { readonly db: Database };

const SYNCHRONOUS_FULL = 2;

/** Keeps runs in one file, which the processes of one host can share. `':memory:'` keeps them until `close`. */
export function sqlite(path: string, options: SqliteOptions = {}): DiskStore {
  checkOptions('sqlite()', options, { fsync: true, lockTimeout: true }, 'invalid_config');
  const { fsync = true, lockTimeout = 5000 } = options;
  // SQLite would take an empty path for a temporary database, and lose every run.
  if (typeof path !== 'string' || path.trim() === '') {
    throw new KeelsonError(
      'invalid_config',
      "sqlite() needs a file's path, such as 'runs.db', or ':memory:'.",
    );
  }
  if (!Number.isInteger(lockTimeout) || lockTimeout < 0) {
    throw new KeelsonError(
      'invalid_config',
      `lockTimeout is ${lockTimeout}. Give a whole number of milliseconds.`,
    );
  }
  let connection: Connection | undefined;

  async function open({ existing }: OpenMode): Promise<void> {
    let db: Database | undefined;
    try {
      db = await connect(path, { fsync, lockTimeout, existing });
      connection = { db, ...prepareReads(db), ...prepareWrites(db, describe(path)), ...prepareLeases(db) };
    } catch (error) {
      db?.close();
      throw unavailable(path, error);
    }
  }

  async function use<Result>(work: (connection: Connection) => Result): Promise<Result> {
    if (!connection) throw notOpen(describe(path));
    try {
      return work(connection);
    } catch (error) {
      throw unavailable(path, error);
    }
  }

  return {
    ...openOnce(open, () => {
      connection?.db.close();
      connection = undefined;
    }),
    commit: (commits) => use(({ commit }) => commit(commits)),
    read: (id, { now, after }) => use(({ read }) => read(id, now, after)),
    history: (id, after, limit, maxBytes = Infinity) =>
      use(({ history }) => history(id, after, limit, maxBytes)),
    revisions: (ids) => use(({ revisions }) => revisions(ids)),
    sizes: (ids) => use(({ sizes }) => sizes(ids)),
    find: (workflow, key) => use(({ find }) => find(workflow, key)),
    runs: (filter) => use(({ list }) => list(listRuns(filter, DIALECT))),
    approvals: (filter) => use(({ list }) => list(listApprovals(filter, DIALECT))),
    async prune(time) {
      for (let total = 0; ; await nextTurn()) {
        const removed = await use(({ prune }) => prune(time));
        if (removed === 0) return total;
        total += removed;
      }
    },
    lease: (worker, ttl, now) => use(({ lease }) => lease(worker, ttl, now)),
    due: (query) => use(({ due }) => due(query)),
    item: (name) => use(({ item }) => item(name)),
    putItem: (name, item) => use(({ putItem }) => putItem(name, item)),
    fsyncs: () =>
      use(({ db }) => !db.memory && db.pragma('synchronous', { simple: true }) === SYNCHRONOUS_FULL),
  };
}
