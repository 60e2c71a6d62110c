import { isRecord } from '../../core/data.ts';
import type { Database, Open, Statement } from './database.ts';

// Node 20's types do not have node:sqlite.
type NodeDatabase = { prepare(sql: string): NodeStatement; exec(sql: string): void; close(): void };
type NodeStatement = Pick<Statement<unknown[], object>, 'run' | 'get' | 'all' | 'iterate'>;
type NodeSqlite = { readonly DatabaseSync: new (path: string) => NodeDatabase };

/** The result codes that `unavailable` has advice for. node:sqlite gives only their numbers. */
const CODES: Readonly<Record<number, string>> = {
  3: 'SQLITE_PERM',
  5: 'SQLITE_BUSY',
  6: 'SQLITE_LOCKED',
  8: 'SQLITE_READONLY',
  10: 'SQLITE_IOERR',
  11: 'SQLITE_CORRUPT',
  13: 'SQLITE_FULL',
  14: 'SQLITE_CANTOPEN',
  26: 'SQLITE_NOTADB',
};

/** An error's code, with those of node:sqlite named as better-sqlite3 names them. */
export function codeOf(error: unknown): string {
  if (!(error instanceof Error && 'code' in error)) return '';
  // The low byte of an extended result code is the primary one.
  return ('errcode' in error && CODES[Number(error.errcode) & 0xff]) || String(error.code);
}

/** node:sqlite behind better-sqlite3's API, or undefined if this Node lacks it. */
export function nodeSqlite(): Open | undefined {
  // Not an import, which a bundler would try to resolve.
  const sqlite = process.getBuiltinModule('node:sqlite') as NodeSqlite | undefined;
  return sqlite && ((path, timeout) => adapt(new sqlite.DatabaseSync(path), path, timeout));
}

function adapt(native: NodeDatabase, path: string, timeout: number): Database {
  native.exec(`PRAGMA busy_timeout = ${timeout}`);

  function within<Result>(begin: string, work: () => Result): Result {
    native.exec(begin);
    try {
      const result = work();
      native.exec('COMMIT');
      return result;
    } catch (error) {
      try {
        native.exec('ROLLBACK');
      } catch {
        // After some errors, such as a full disk, SQLite has rolled back by itself.
      }
      throw error;
    }
  }

  const db: Database = {
    memory: path === ':memory:',
    prepare: (sql) =>
      statement(native.prepare(sql), [...sql.matchAll(/(?<=@)\w+/g)].flat(), (row) => ({ ...row })),
    exec(sql) {
      native.exec(sql);
      return db;
    },
    pragma(text, options) {
      const rows = native.prepare(`PRAGMA ${text}`).all();
      return options?.simple ? rows.map(firstColumn)[0] : rows;
    },
    transaction: <Values extends unknown[], Result>(work: (...values: Values) => Result) =>
      Object.assign((...values: Values) => within('BEGIN', () => work(...values)), {
        immediate: (...values: Values) => within('BEGIN IMMEDIATE', () => work(...values)),
      }),
    close: () => native.close(),
  };
  return db;
}

function statement<Values extends unknown[], Row>(
  native: NodeStatement,
  names: readonly string[],
  shape: (row: object) => unknown,
): Statement<Values, Row> {
  // A query selects the columns of its row.
  const read = shape as (row: object) => Row;
  // node:sqlite takes the named values first, and refuses any that the statement does not use.
  const bind = (values: Values): unknown[] => {
    const named = values.find(isRecord);
    if (!named) return values;
    const used = Object.fromEntries(names.map((name) => [name, named[name]]));
    return [used, ...values.filter((value) => value !== named)];
  };
  return {
    run: (...values) => native.run(...bind(values)),
    get(...values) {
      const row = native.get(...bind(values));
      return row && read(row);
    },
    all: (...values) => native.all(...bind(values)).map(read),
    *iterate(...values) {
      for (const row of native.iterate(...bind(values))) yield read(row);
    },
    pluck: () => statement(native, names, firstColumn),
  };
}

function firstColumn(row: object): unknown {
  return Object.values(row)[0];
}
