import { randomUUID } from 'node:crypto';
import type { QueryResultRow } from 'pg';
import { Cipher } from '../../core/cipher.ts';
import { checkKeys, listingKey, reencrypt } from '../encryption.ts';
import { type BuiltInStore, notOpen, type OpenMode, openOnce } from '../lifetime.ts';
import { type Opened, sharedQueries } from '../shared.ts';
import type { Sql, Values } from '../sql.ts';
import { clientConfig, connect, loadDriver, readSettings, unavailable } from './connect.ts';
import { type Listener, listenTo } from './listener.ts';
import type { PostgresOptions } from './options.ts';
import type { Connections } from './pool.ts';
import { queries } from './queries.ts';

export type { PostgresOptions };

type Changed = (runIds: readonly string[]) => void;

/**
 * Keeps runs in a schema of a Postgres database, which any number of hosts can share. Needs the package `pg`.
 *
 * @example
 * ```ts
 * import { createEngine, type Workflow } from 'keelson';
 * import { postgres } from 'keelson/postgres';
 *
 * declare const refund: Workflow;
 * declare const databaseUrl: string;
 *
 * const store = postgres({ url: databaseUrl, schema: 'refunds', connections: 5 });
 * const engine = await createEngine({ workflows: [refund], store });
 * ```
 */
export function postgres(urlOrOptions: string | PostgresOptions): BuiltInStore {
  const settings = readSettings(urlOrOptions);
  // Tells this store's own notifications from those of others.
  const self = randomUUID();
  const listeners = new Set<Changed>();
  let connection: { readonly pool: Connections; readonly listen: () => Listener } | undefined;
  let listener: Listener | undefined;
  const opened: Opened = { format: 0, cipher: new Cipher() };
  const sql: Sql = {
    prefix: `${settings.quoted}.`,
    position: 'strpos',
    all<Row>(text: string, values: Values = []) {
      let number = 0;
      return query<Row & QueryResultRow>(
        text.replaceAll('?', () => `$${++number}`),
        values,
      );
    },
  };
  const { shared, ...lists } = sharedQueries(sql, opened, settings.where);

  function heard(payload: string): void {
    const [sender, ...runIds] = payload.split(' ');
    if (sender !== self) for (const changed of listeners) changed(runIds);
  }

  function listenIfWanted(): void {
    if (listeners.size > 0) listener ??= connection?.listen();
  }

  async function open(mode: OpenMode): Promise<void> {
    const pg = await loadDriver();
    const { pool, format } = await connect(pg, settings, mode, () => listener?.stepAside()).catch(
      (error: unknown) => {
        throw unavailable(settings, error);
      },
    );
    connection = {
      pool,
      listen: () =>
        listenTo(settings.quoted, {
          newClient: () => new pg.Client(clientConfig(settings)),
          notify: (...values) => query('SELECT pg_notify($1, $2)', values),
          heard,
        }),
    };
    opened.format = format;
    try {
      if (format > 1) await checkKeys(sql, opened.cipher, settings.where, mode.readOnly);
    } catch (error) {
      await close();
      throw error;
    }
    listenIfWanted();
  }

  async function close(): Promise<void> {
    const ending = [connection?.pool.end(), listener?.stop()];
    connection = listener = undefined;
    await Promise.all(ending.filter((promise) => promise !== undefined));
  }

  async function query<Row extends QueryResultRow>(text: string, values: readonly unknown[]): Promise<Row[]> {
    if (!connection) throw notOpen(settings.where);
    try {
      return (await connection.pool.use((client) => client.query<Row>(text, [...values]))).rows;
    } catch (error) {
      throw unavailable(settings, error);
    }
  }

  const store: BuiltInStore = {
    ...openOnce(open, close),
    ...queries(query, settings, opened, self),
    ...lists,
    shared: { ...shared, encrypt: (encryption) => void (opened.cipher = new Cipher(encryption)) },
    reencrypt: () => reencrypt(sql, opened.cipher, settings.where),
    listen(changed) {
      listeners.add(changed);
      listenIfWanted();
      return () => void listeners.delete(changed);
    },
    hears: () => listener?.hears() ?? false,
    async fsyncs() {
      const text = `SELECT 1 WHERE current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'`;
      return (await query(text, [])).length === 1;
    },
  };
  return listingKey(store, sql, opened, settings.where);
}
