import { existsSync, statSync } from 'node:fs';
import type { Config } from '../config.ts';
import { parseKeys } from '../core/cipher.ts';
import type { Engine } from '../core/engine.ts';
import { isKeelsonError, KeelsonError } from '../core/errors.ts';
import type { Workflow } from '../core/workflow.ts';
import { type BuiltInStore, existingOnly } from '../store/lifetime.ts';
import { isPostgres } from './options.ts';
import { isTemporal, temporalSettings } from './temporal.ts';

const SCHEME = /^([\w+]{2,}):\/\//;

export type Opening = {
  readonly db: string;
  /** Which runs this process works on: all, those that it is asked about, or none. */
  readonly worker: 'all' | 'own' | 'none';
  readonly workflows: readonly Workflow[];
  readonly config: Config;
  /** Refuses a database that has no tables yet, instead of creating them. To read one, it is not migrated either. */
  readonly existing?: 'read' | 'write';
};

/** The one place where the command line chooses an engine and its store. */
export async function openEngine({ db, worker, workflows, config, existing }: Opening): Promise<Engine> {
  if (isTemporal(db)) {
    const { createTemporalEngine } = await import('../engine/temporal/index.ts');
    return createTemporalEngine({ ...config, workflows, worker, ...temporalSettings(db) });
  }
  const { createEngine } = await import('../create-engine.ts');
  const store = await storeAt(db);
  return createEngine({
    ...config,
    workflows,
    worker,
    store: existing ? existingOnly(store, { readOnly: existing === 'read' }) : store,
  });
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
  return dbExists(db) ? { db, existing: 'read' } : { db: ':memory:' };
}

/** An engine that works on no run. The user's config is loaded only if the database needs keys that the environment lacks. */
export async function withReader<T>(
  db: string,
  use: (engine: Engine) => Promise<T>,
  how: Partial<Opening> = {},
): Promise<T> {
  const opening: Opening = { ...forReading(db), worker: 'none', workflows: [], config: {}, ...how };
  try {
    return await withEngine(opening, use);
  } catch (error) {
    const encryption = isKeelsonError(error) && error.code === 'wrong_key' && (await configuredKeys());
    if (!encryption) throw error;
    return withEngine({ ...opening, config: { encryption } }, use);
  }
}

export async function configuredKeys(): Promise<Config['encryption']> {
  const { loadConfig } = await import('./load/config.ts');
  return (await loadConfig()).encryption ?? parseKeys(process.env.KEELSON_KEYS);
}

/** Opens a database that exists, with no engine. */
export async function openStore(
  db: string,
  { readOnly }: { readonly readOnly: boolean },
): Promise<BuiltInStore> {
  requireDb(db);
  const store = existingOnly(await storeAt(db), { readOnly });
  const encryption = await configuredKeys();
  if (encryption) store.shared.encrypt(encryption);
  await store.open();
  return store;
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

async function storeAt(db: string): Promise<BuiltInStore> {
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
