import type { Cipher } from '../core/cipher.ts';
import { isKeelsonError, KeelsonError } from '../core/errors.ts';
import type { SharedStore, Store } from '../core/store.ts';
import type { Reencrypted } from './lifetime.ts';
import type { Sql } from './sql.ts';

/*
 * The table `keys` has the id of each key that stored data may need. Once it has one, only a process whose first key
 * is listed there as one that `writes` can commit. So nothing is written in the clear, or under a key being retired.
 * A retired key stays listed, so that a process with old settings cannot bring it back.
 */
const [WRITES, READS, RETIRED] = [1, 0, -1];

/** A condition on the id of a process's first key, or on '' if it has none. */
export function mayWrite(prefix: string, id: string): string {
  return `(NOT EXISTS (SELECT 1 FROM ${prefix}keys) OR EXISTS (SELECT 1 FROM ${prefix}keys WHERE id = ${id} AND writes = ${WRITES}))`;
}

export function writeRefused(where: string, { ids: [id] }: Cipher): KeelsonError {
  const problem = id
    ? `no longer takes the key whose id is ${id}`
    : 'is encrypted now, and this process has no key';
  return new KeelsonError(
    'wrong_key',
    `${where} ${problem}. Nothing was changed. Restart with the current KEELSON_KEYS.`,
  );
}

/** Refuses a database that needs a key which the cipher lacks, or that no longer takes the key which it would write with. */
export async function checkKeys(sql: Sql, cipher: Cipher, where: string, readOnly = false): Promise<void> {
  const keys = await sql.all<{ id: string; writes: number }>(`SELECT id, writes FROM ${sql.prefix}keys`);
  const needed = keys.filter(({ writes }) => writes !== RETIRED).map(({ id }) => id);
  cipher.require(needed, where);
  if (!readOnly && keys.some(({ id, writes }) => id === cipher.ids[0] && writes !== WRITES))
    throw writeRefused(where, cipher);
}

async function listKey(sql: Sql, cipher: Cipher, where: string): Promise<void> {
  await sql.all(
    `INSERT INTO ${sql.prefix}keys SELECT ?, ${WRITES} WHERE NOT EXISTS (
       SELECT 1 FROM ${sql.prefix}keys WHERE writes <> ${RETIRED} AND id NOT IN (${cipher.ids.map(() => '?').join(', ')})
     ) ON CONFLICT DO NOTHING RETURNING id`,
    [cipher.ids[0] ?? '', ...cipher.ids],
  );
  await checkKeys(sql, cipher, where);
}

/** Lists the key just before the first write under it, so that merely opening with a stray key locks nobody out. */
export function listingKey<
  Writing extends Pick<Store, 'commit' | 'putItem' | 'lease'> & { shared: SharedStore },
>(store: Writing, sql: Sql, opened: { readonly cipher: Cipher }, where: string): Writing {
  let listed: Cipher | undefined;
  function listing<Args extends unknown[], Result>(write: (...args: Args) => Promise<Result>): typeof write {
    return (...args) => {
      const { cipher } = opened;
      if (cipher.ids.length === 0 || listed === cipher) return write(...args);
      return listKey(sql, cipher, where).then(() => {
        listed = cipher;
        return write(...args);
      });
    };
  }
  const { commit, putItem, lease, shared } = store;
  return {
    ...store,
    commit: listing(commit),
    putItem: listing(putItem),
    // A lease stores no data, so it lists the key only where a database that has others asks for that.
    lease: (...args) =>
      lease(...args).catch((error: unknown) => {
        if (!isKeelsonError(error) || error.code !== 'wrong_key') throw error;
        return listing(lease)(...args);
      }),
    shared: { ...shared, hold: listing(shared.hold.bind(shared)) },
  };
}

/** A column that holds users' data. `place` is SQL for what `Cipher.encrypt` is given, and `key` finds a row. */
type Column = {
  readonly table: string;
  readonly name: string;
  readonly key: readonly (readonly [name: string, type: 'bigint' | 'text'])[];
  readonly place: string;
  readonly only?: string;
};

function columns({ prefix, position }: Sql): Column[] {
  const ofRevision = (what: string): string =>
    `'${what} ' || revision || ' of run ' || (SELECT id FROM ${prefix}runs WHERE n = run)`;
  const revision = [
    ['run', 'bigint'],
    ['revision', 'bigint'],
  ] as const;
  return [
    { table: 'journal', name: 'patch', key: revision, place: ofRevision('revision') },
    { table: 'checkpoints', name: 'state', key: revision, place: ofRevision('checkpoint') },
    {
      table: 'approvals',
      name: 'body',
      key: [
        ['run', 'bigint'],
        ['id', 'text'],
      ],
      place: "'approval ' || id",
    },
    { table: 'deliveries', name: 'body', key: [['id', 'text']], place: "'event ' || id" },
    { table: 'items', name: 'body', key: [['name', 'text']], place: "'item ' || name" },
    {
      table: 'runs',
      name: 'summary',
      key: [
        ['id', 'text'],
        ['revision', 'bigint'],
      ],
      place: "'summary of run ' || id",
      only: `(${position}(summary, '"error":null') = 0 OR needs >= 2)`,
    },
  ];
}

const ROWS_AT_ONCE = 500;
const BYTES_AT_ONCE = 8_000_000;

type Value = string | number;
type Row = { readonly [column: string]: Value } & { place: string; text: string | null };

/** Each step is one statement, and skips what a worker has rewritten meanwhile. So it can be stopped and begun again. */
export async function reencrypt(sql: Sql, cipher: Cipher, where: string): Promise<Reencrypted> {
  const [first] = cipher.ids;
  if (first === undefined)
    throw new KeelsonError(
      'invalid_config',
      'There is no key to encrypt with. Set KEELSON_KEYS, or encryption.keys.',
    );
  const { prefix } = sql;
  await listKey(sql, cipher, where);
  // It sets every row, so of two that race the later wins, and one key always writes.
  await sql.all(
    `UPDATE ${prefix}keys SET writes = CASE WHEN id = ? THEN ${WRITES} ELSE ${READS} END WHERE writes <> ${RETIRED} RETURNING id`,
    [first],
  );
  let values = 0;
  // A commit that began just before the other keys stopped writing may land behind a pass.
  for (let before = -1; values > before;) {
    before = values;
    const damaged: string[] = [];
    for (const column of columns(sql)) values += await rewrite(sql, cipher, column, damaged);
    if (damaged.length > 0) {
      const message = `${where} has ${damaged.length} values that cannot be decrypted, the first in ${damaged[0]}. All others are under the first key now, and no key was retired. Restore those runs from a backup, or prune them if they have ended, and try again.`;
      throw new KeelsonError('run_corrupt', message, { details: { damaged: damaged.slice(0, 100) } });
    }
  }
  const retired = await sql.all<{ id: string }>(
    `UPDATE ${prefix}keys SET writes = ${RETIRED} WHERE writes = ${READS} AND ${mayWrite(prefix, '?')} RETURNING id`,
    [first],
  );
  await checkKeys(sql, cipher, where);
  return { values, retired: retired.map(({ id }) => id) };
}

async function rewrite(sql: Sql, cipher: Cipher, column: Column, damaged: string[]): Promise<number> {
  const { name, key, place, only = '1 = 1' } = column;
  const table = sql.prefix + column.table;
  const names = key.map(([each]) => each);
  const typed = key.map(([, type]) => `CAST(? AS ${type})`).join(', ');
  const pending = `substr(${name}, 1, ${cipher.prefix.length}) <> ?`;
  let after: Value[] = key.map(([, type]) => (type === 'text' ? '' : 0));
  let count = 0;
  for (;;) {
    const page = await sql.all<Row>(
      `SELECT ${names.join(', ')}, ${place} AS place,
         CASE WHEN sum(size) OVER (ORDER BY ${names.join(', ')}) - size < ${BYTES_AT_ONCE}
           THEN (SELECT ${name} FROM ${table} found WHERE ${names.map((each) => `found.${each} = page.${each}`).join(' AND ')}) END AS text
       FROM (
         SELECT ${names.join(', ')}, octet_length(${name}) AS size FROM ${table}
         WHERE (${names.join(', ')}) > (${typed}) AND ${pending} AND ${only} ORDER BY ${names.join(', ')} LIMIT ${ROWS_AT_ONCE}
       ) page ORDER BY ${names.join(', ')}`,
      [...after, cipher.prefix],
    );
    const rows = page.filter(({ text }) => text !== null);
    const last = rows.at(-1);
    if (!last) return count;
    const keyOf = (row: Row): Value[] => names.map((each) => row[each] ?? '');
    after = keyOf(last);
    const rewritten = rows.flatMap((row) => {
      try {
        return [[...keyOf(row), cipher.encrypt(cipher.decrypt(row.text ?? '', row.place), row.place)]];
      } catch (error) {
        if (!isKeelsonError(error)) throw error;
        damaged.push(row.place);
        return [];
      }
    });
    if (rewritten.length === 0) continue;
    const changed = await sql.all(
      `WITH given (${names.map((each) => `given_${each}`).join(', ')}, text) AS (VALUES ${rewritten.map(() => `(${typed}, ?)`).join(', ')})
       UPDATE ${table} SET ${name} = given.text FROM given
       WHERE ${names.map((each) => `${each} = given_${each}`).join(' AND ')} AND ${pending}
         AND ${mayWrite(sql.prefix, '?')} RETURNING 1`,
      [...rewritten.flat(), cipher.prefix, cipher.ids[0] ?? ''],
    );
    count += changed.length;
  }
}
