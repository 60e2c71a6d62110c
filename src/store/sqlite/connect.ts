import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import { pendingMigrations } from '../format.ts';
import { noTables, type OpenMode } from '../lifetime.ts';
import type { Database } from './database.ts';
import { loadDriver } from './driver.ts';
import { codeOf } from './node-sqlite.ts';
import { APPLICATION_ID, MIGRATIONS } from './schema.ts';

export type Settings = OpenMode & { readonly fsync: boolean; readonly lockTimeout: number };

const RETRY_MS = 10;
const CACHE_KIB = 16_000;
const WAL_LIMIT = 64 * 1024 * 1024;

const NOT_OURS = 'It was left untouched. Give the path of a Keelson database, or of a new file.';
const NOT_WRITABLE =
  'Check that the path names a file, and that this user may write to it and to its folder.';
const FIXES: readonly (readonly [code: RegExp, fix: string])[] = [
  [
    /^SQLITE_(BUSY|LOCKED)/,
    'Another process is holding its write lock. End that process or its transaction.',
  ],
  [/^(SQLITE_FULL|ENOSPC|EDQUOT)/, 'Free some disk space; what was committed is safe.'],
  [/^SQLITE_IOERR/, 'Check that the disk is local, healthy and not full; what was committed is safe.'],
  [/^SQLITE_NOTADB/, NOT_OURS],
  [/^SQLITE_CORRUPT/, 'Restore it from a backup.'],
  [/^(SQLITE_(CANTOPEN|READONLY|PERM)|E(ACCES|PERM|ROFS|NOTDIR|EXIST|NOENT))/, NOT_WRITABLE],
];

export function describe(path: string): string {
  return `The SQLite database ${path}`;
}

/** Any failure of the database, as the error that the `Store` contract names. */
export function unavailable(path: string, cause: unknown): KeelsonError {
  if (isKeelsonError(cause)) return cause;
  const fix = FIXES.find(([code]) => code.test(codeOf(cause)))?.[1] ?? 'Check the file and its disk.';
  const message = `${describe(path)} cannot be used: ${messageOf(cause)}. ${fix}`;
  return new KeelsonError('store_unavailable', message, { cause });
}

/** Opens the file, and unless it is `readOnly` brings it to the newest format. */
export async function connect(path: string, settings: Settings): Promise<Database> {
  const open = await loadDriver();
  if (path !== ':memory:') mkdirSync(dirname(path), { recursive: true });
  const db = open(path, settings.lockTimeout);
  const deadline = performance.now() + settings.lockTimeout;
  for (;;) {
    try {
      prepare(db, path, settings);
      return db;
    } catch (error) {
      // When processes switch a new file to WAL together, SQLite fails one at once instead of waiting.
      if (!codeOf(error).startsWith('SQLITE_BUSY') || performance.now() >= deadline) {
        db.close();
        throw error;
      }
      await sleep(RETRY_MS);
    }
  }
}

function prepare(db: Database, path: string, { fsync, existing, readOnly }: Settings): void {
  // Before anything that writes, so that a file we refuse stays as it was.
  const missing = db.transaction(() => missingMigrations(db, path))().length;
  if (existing && missing === MIGRATIONS.length) throw noTables(describe(path));
  db.pragma('journal_mode = WAL');
  db.pragma(`synchronous = ${fsync ? 'FULL' : 'NORMAL'}`);
  // On macOS a plain fsync stops at the drive's cache.
  db.pragma(`fullfsync = ${fsync ? 'ON' : 'OFF'}`);
  db.pragma(`journal_size_limit = ${WAL_LIMIT}`);
  // The drivers' defaults differ.
  db.pragma(`cache_size = -${CACHE_KIB}`);
  if (missing === 0 || readOnly) return;
  db.transaction(() => {
    // Another process may have migrated while this one waited for the lock.
    for (const migration of missingMigrations(db, path)) db.exec(migration);
    db.pragma(`application_id = ${APPLICATION_ID}`);
    db.pragma(`user_version = ${MIGRATIONS.length}`);
  }).immediate();
}

function missingMigrations(db: Database, path: string): readonly string[] {
  const application = db.pragma('application_id', { simple: true });
  const format = Number(db.pragma('user_version', { simple: true }));
  const blank = application === 0 && format === 0 && !db.prepare('SELECT 1 FROM sqlite_schema').get();
  if (!blank && application !== APPLICATION_ID) {
    throw new KeelsonError('store_unavailable', `${describe(path)} belongs to another program. ${NOT_OURS}`);
  }
  return pendingMigrations(MIGRATIONS, format, describe(path));
}
