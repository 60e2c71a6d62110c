import { existsSync, statSync } from 'node:fs';
import type { Config } from '../config.ts';
import type { Engine } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Store } from '../core/store.ts';
import type { Workflow } from '../core/workflow.ts';
import { existingOnly } from '../store/lifetime.ts';
import { isPostgres } from './options.ts';
import { isTemporal, temporalSettings } from './temporal.ts';

const SCHEME = /^([\w+]{2,}):\/\//;

export type Opening = {
  readonly db: string;
  /** Which runs this process works on: all, those that it is asked about, or none. */
  readonly worker: 'all' | 'own' | 'none';
  readonly workflows: readonly Workflow[];
  readonly config: Config;
  /** Refuses a database that has no tables yet, instead of creating them. */
  readonly existing?: boolean;
};

/** The one place where the command line chooses an engine and its store. */
export async function openEngine({ db, worker, workflows, config, existing }: Opening): Promise<Engine> {
  if (isTemporal(db)) {
    const { createTemporalEngine } = await import('../engine/temporal/index.ts');
    return createTemporalEngine({ ...config, workflows, worker, ...temporalSettings(db) });
  }
  const { createEngine } = await import('../create-engine.ts');
  const store = await storeAt(db);
  return createEngine({ ...config, workflows, worker, store: existing ? existingOnly(store) : store });
}

/** Lends `use` an engine, and closes it afterwards. */
export async function withEngine<T>(opening: Opening, use: (engine: Engine) => Promise<T>): Promise<T> {
  const engine = await openEngine(opening);
  try {
    return await use(engine);
  } finally {
    await engine.close();
  }
}

/** Opens `db` so that no empty database is left behind a mistyped address. A missing file reads as empty. */
export function forReading(db: string): Pick<Opening, 'db' | 'existing'> {
  return dbExists(db) ? { db, existing: true } : { db: ':memory:' };
}

/** For reading runs, which needs none of the user's code. */
export function withReader<T>(db: string, use: (engine: Engine) => Promise<T>): Promise<T> {
  return withEngine({ ...forReading(db), worker: 'none', workflows: [], config: {} }, use);
}

/** As `withReader`, for a command that is about one run. */
export function withRunReader<T>(db: string, use: (engine: Engine) => Promise<T>): Promise<T> {
  requireDb(db);
  return withReader(db, use);
}

export function requireDb(db: string): void {
  if (dbExists(db)) return;
  throw new KeelsonError(
    'run_not_found',
    `There is no database at ${db}. Give yours with --db or KEELSON_DB.`,
  );
}

/** An empty file is no database yet, and opening it would make it one. A server is not asked. */
export function dbExists(db: string): boolean {
  if (isTemporal(db) || SCHEME.test(db)) return true;
  return existsSync(db) && (statSync(db).size > 0 || statSync(db).isDirectory());
}

export async function storeAt(db: string): Promise<Store> {
  if (isPostgres(db)) return (await import('../store/postgres/index.ts')).postgres(db);
  const scheme = SCHEME.exec(db)?.[1];
  if (scheme) {
    throw new KeelsonError(
      'invalid_config',
      `--db takes a file's path or a postgres:// URL, not ${scheme}://.`,
    );
  }
  return (await import('../store/sqlite/index.ts')).sqlite(db);
}
