import type { ClientConfig, PoolClient } from 'pg';
import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import { pendingMigrations } from '../format.ts';
import { noTables, type OpenMode } from '../lifetime.ts';
import { functions } from './functions.ts';
import type { PostgresOptions } from './options.ts';
import { Connections } from './pool.ts';
import { migrations } from './schema.ts';

export type Settings = Required<PostgresOptions> & {
  /** The schema's name, for use in SQL. */
  readonly quoted: string;
  /** Names the database in messages, without the password. */
  readonly where: string;
};

export type Driver = typeof import('pg').default;

const BIGINT = 20;

/** Each pattern is tried on the error's code, a space and its message. */
const FIXES: readonly (readonly [pattern: RegExp, fix: string])[] = [
  [
    /^(\w*SELF_SIGNED_CERT|UNABLE_TO_(VERIFY_LEAF|GET_ISSUER))/,
    "Its certificate is from an authority that Node does not know. Add sslrootcert=<that authority's PEM file> to the URL.",
  ],
  [/^ERR_TLS_CERT_ALTNAME_INVALID/, "Use a host name in the URL that the server's certificate lists."],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)/, "Renew the server's certificate, or check this machine's clock."],
  [
    /^E(NOENT|ACCES|ISDIR) .*, (open|read)/,
    'Check the files that sslrootcert, sslcert and sslkey name in the URL.',
  ],
  [/does not support SSL/, 'Turn TLS on at the server, or take sslmode out of the URL.'],
  [
    /^28000 .*(no encryption|SSL off)|SSL required/,
    'If the server takes only TLS, add sslmode=verify-full to the URL.',
  ],
  [/^28/, 'Check the user and the password in the URL.'],
  [/^3D000/, 'Create the database, or correct its name in the URL.'],
  [/^42501/, 'Grant this user CREATE on the database, or make it the owner of the schema.'],
  [/^42(P07|723)/, "The schema holds another program's tables. Give Keelson its own with the schema option."],
  [/^25006/, 'Connect to the primary, not to a read-only replica.'],
  [/^53100/, 'Free some disk space on the server; what was committed is safe.'],
  [
    /^53300|no more connections allowed/,
    'Lower the connections option of the processes that hold them all, or raise the limit.',
  ],
];

export function readSettings(given: string | PostgresOptions): Settings {
  const options = typeof given === 'string' ? { url: given } : { ...given };
  checkOptions<PostgresOptions>(
    'postgres()',
    options,
    { url: true, schema: true, connections: true, timeout: true },
    'invalid_config',
  );
  const { url, schema = 'keelson', connections = 10, timeout = 30_000 }: PostgresOptions = options;
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_config', `postgres(): ${problem}`);
  };
  const address = URL.canParse(url) ? new URL(url) : undefined;
  // An @ after the host means that part of the password was read as the address.
  if (
    !address ||
    !/^postgres(ql)?:$/.test(address.protocol) ||
    (address.pathname + address.hash).includes('@')
  ) {
    return refuse(
      'give a URL like postgres://user:password@host:5432/database, with the password percent-encoded.',
    );
  }
  if (!/^[A-Za-z_][\w-]{0,62}$/.test(schema)) {
    refuse(`a schema's name is up to 63 letters, digits, - and _, not ${JSON.stringify(schema)}.`);
  }
  for (const [name, value] of Object.entries({ connections, timeout })) {
    if (!Number.isInteger(value) || value < 1)
      refuse(`${name} is ${value}. Give a whole number of 1 or more.`);
  }
  const where = `The Postgres database ${address.host}${address.pathname} (schema ${schema})`;
  return { url, schema, connections, timeout, quoted: `"${schema}"`, where };
}

/** Any failure, as the error that the `Store` contract names. It has no `cause`: pg's can hold the password. */
export function unavailable({ where }: Settings, error: unknown): KeelsonError {
  if (isKeelsonError(error)) return error;
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  const fix =
    FIXES.find(([pattern]) => pattern.test(`${code} ${messageOf(error)}`))?.[1] ??
    'Check that the server is up and can be reached.';
  return new KeelsonError(
    'store_unavailable',
    `${where} cannot be used: ${messageOf(error) || code}. ${fix}`,
    {
      details: { code },
    },
  );
}

export async function loadDriver(): Promise<Driver> {
  try {
    return (await import('pg')).default;
  } catch (cause) {
    throw new KeelsonError(
      'missing_dependency',
      'The Postgres store needs the package pg. Run: npm install pg',
      {
        cause,
      },
    );
  }
}

export function clientConfig({ url, timeout }: Settings): ClientConfig {
  return {
    connectionString: url,
    fallback_application_name: 'keelson',
    connectionTimeoutMillis: timeout,
    query_timeout: timeout,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
}

/** A pool, and the format of its schema: the newest, unless it is `readOnly`. */
export async function connect(
  pg: Driver,
  settings: Settings,
  mode: OpenMode,
  onNoConnection: () => void,
): Promise<{ readonly pool: Connections; readonly format: number }> {
  const pool = new pg.Pool({ ...clientConfig(settings), max: settings.connections });
  // A broken connection fails its query, and the pool replaces it. Unheard, the event would end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => {
    client.on('error', () => {});
    client.setTypeParser(BIGINT, Number);
  });
  const connections = new Connections(pool, settings.timeout, onNoConnection);
  try {
    return { pool: connections, format: await connections.use((client) => migrate(client, settings, mode)) };
  } catch (error) {
    await connections.end();
    throw error;
  }
}

async function migrate(
  client: PoolClient,
  settings: Settings,
  { existing, readOnly }: OpenMode,
): Promise<number> {
  const { schema, quoted, where } = settings;
  const all = migrations(quoted);
  const found = await inspect(client, settings);
  if (existing && found.format === 0) throw noTables(where);
  if (pendingMigrations(all, found.format, where).length === 0 || readOnly) return found.format;

  await client.query('BEGIN ISOLATION LEVEL READ COMMITTED');
  await client.query('SELECT pg_advisory_xact_lock(hashtext($1))', [`keelson ${schema}`]);
  // Another replica may have migrated while this one waited for the lock.
  const { exists, format } = await inspect(client, settings);
  // IF NOT EXISTS would need the right to create schemas even where this one was made for us.
  if (!exists) await client.query(`CREATE SCHEMA ${quoted}`);
  for (const migration of pendingMigrations(all, format, where)) await client.query(migration);
  await client.query(functions(quoted));
  await client.query(`UPDATE ${quoted}.keelson_format SET version = $1`, [all.length]);
  await client.query('COMMIT');
  return all.length;
}

async function inspect(client: PoolClient, settings: Settings): Promise<{ exists: boolean; format: number }> {
  const { rows } = await client.query<{ encoding: string; exists: boolean; ours: boolean }>(
    `SELECT current_setting('server_encoding') AS encoding,
       EXISTS (SELECT FROM pg_namespace WHERE nspname = $1) AS exists,
       EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'keelson_format') AS ours`,
    [settings.schema],
  );
  const { encoding, exists = false, ours } = rows[0] ?? {};
  if (encoding !== 'UTF8') {
    throw new KeelsonError(
      'store_unavailable',
      `${settings.where} has the encoding ${encoding}, which cannot hold all text. Create it with ENCODING 'UTF8'.`,
    );
  }
  if (!ours) return { exists, format: 0 };
  const found = await client.query<{ version: number }>(
    `SELECT version FROM ${settings.quoted}.keelson_format`,
  );
  return { exists, format: found.rows[0]?.version ?? 0 };
}
