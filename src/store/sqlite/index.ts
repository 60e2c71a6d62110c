import { setImmediate as nextTurn } from 'node:timers/promises';
import { Cipher } from '../../core/cipher.ts';
import { KeelsonError } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import { checkKeys, listingKey, reencrypt } from '../encryption.ts';
import { type BuiltInStore, notOpen, type OpenMode, openOnce } from '../lifetime.ts';
import { type Opened, sharedQueries } from '../shared.ts';
import type { Sql, Values } from '../sql.ts';
import { connect, describe, unavailable } from './connect.ts';
import type { Database } from './database.ts';
import { type Due, prepareDue } from './leases.ts';
import { prepareReads, type Reads } from './reads.ts';
import { prepareWrites, type Writes } from './writes.ts';

/** What `sqlite` takes besides the path. */
export type SqliteOptions = {
  /** With `false`, commits survive a killed process, but a power cut can lose the latest. Default `true`. */
  readonly fsync?: boolean;
  /** Milliseconds to wait for another process's write before `store_unavailable`. Default 5,000. */
  readonly lockTimeout?: number;
};

/** A database of an older format can only be read. */
type Connection = Reads & { readonly db: Database; readonly work?: Writes & { readonly due: Due } };

const SYNCHRONOUS_FULL = 2;

/**
 * Keeps runs in one file, which the processes of one host can share. `':memory:'` keeps them until `close`.
 *
 * @example
 * ```ts
 * import { createEngine, sqlite, type Workflow } from 'keelson';
 *
 * declare const refund: Workflow;
 *
 * const engine = await createEngine({ workflows: [refund], store: sqlite('runs.db') });
 * await engine.start('refund', { ticket: 'T-17' }, { key: 'T-17' });
 * ```
 */
export function sqlite(path: string, options: SqliteOptions = {}): BuiltInStore {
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
  const where = describe(path);
  const opened: Opened = { format: 0, cipher: new Cipher() };
  let connection: Connection | undefined;
  const sql: Sql = {
    prefix: '',
    position: 'instr',
    // A query selects the columns of its row.
    all: <Row>(text: string, values: Values = []) => use(({ all }) => all(text, values) as Row[]),
  };
  const { shared, ...lists } = sharedQueries(sql, opened, where);

  async function open(mode: OpenMode): Promise<void> {
    let db: Database | undefined;
    try {
      db = await connect(path, { fsync, lockTimeout, ...mode });
      opened.format = Number(db.pragma('user_version', { simple: true }));
      const { cipher, format } = opened;
      const work = format > 1 ? { ...prepareWrites(db, cipher, where), due: prepareDue(db) } : undefined;
      connection = { db, ...prepareReads(db, cipher), work };
      if (work) await checkKeys(sql, cipher, where, mode.readOnly);
    } catch (error) {
      db?.close();
      connection = undefined;
      throw unavailable(path, error);
    }
  }

  async function use<Result>(act: (connection: Connection) => Result): Promise<Result> {
    if (!connection) throw notOpen(where);
    try {
      return act(connection);
    } catch (error) {
      throw unavailable(path, error);
    }
  }

  function write<Result>(act: (work: NonNullable<Connection['work']>) => Result): Promise<Result> {
    return use(({ work }) => {
      if (!work) throw new KeelsonError('store_unavailable', `${where} is open only for reading.`);
      return act(work);
    });
  }

  const store: BuiltInStore = {
    ...openOnce(open, () => {
      connection?.db.close();
      connection = undefined;
    }),
    ...lists,
    shared: { ...shared, encrypt: (encryption) => void (opened.cipher = new Cipher(encryption)) },
    commit: (commits) => write(({ commit }) => commit(commits)),
    read: (id, { now, after }) => use(({ read }) => read(id, now, after)),
    history: (id, after, limit, maxBytes = Infinity) =>
      use(({ history }) => history(id, after, limit, maxBytes)),
    revisions: (ids) => use(({ revisions }) => revisions(ids)),
    sizes: (ids) => use(({ sizes }) => sizes(ids)),
    find: (workflow, key, tenant) => use(({ find }) => find(workflow, key, tenant)),
    async prune(time) {
      for (let total = 0; ; await nextTurn()) {
        const removed = await write(({ prune }) => prune(time));
        if (removed === 0) return total;
        total += removed;
      }
    },
    lease: (worker, ttl, now) => write(({ lease }) => lease(worker, ttl, now)),
    due: (query) => write(({ due }) => due(query)),
    item: (name) => use(({ item }) => item(name)),
    putItem: (name, item) => write(({ putItem }) => putItem(name, item)),
    fsyncs: () =>
      use(({ db }) => !db.memory && db.pragma('synchronous', { simple: true }) === SYNCHRONOUS_FULL),
    async reencrypt() {
      const result = await reencrypt(sql, opened.cipher, where);
      // What was overwritten or pruned stays in the file's free space, and in the log, until these have run.
      await use(({ db }) => db.exec('VACUUM').pragma('wal_checkpoint(TRUNCATE)'));
      return result;
    },
  };
  return listingKey(store, sql, opened, where);
}
