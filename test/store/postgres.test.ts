import { execFileSync } from 'node:child_process';
import { inspect } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { postgres } from '../../src/store/postgres/index.ts';
import { describePostgres, freshSchema, postgresUrl, sql } from '../support/postgres.ts';
import { commitOf, idsOf, opened, range } from './commits.ts';

const workflows = [{ name: 'refund', version: 1 }];

test.each([
  undefined,
  'mysql://me:hunter2@127.0.0.1/db',
  'postgres://me:1/hunter2@127.0.0.1/db',
  { url: 'postgres://me:hunter2@127.0.0.1/db', schema: 'a"b' },
  { url: 'postgres://me:hunter2@127.0.0.1/db', connections: 0 },
])('bad settings are refused without the password: %j', (options) => {
  expect(() => postgres(options)).toThrow(
    expect.objectContaining({ code: 'invalid_config', message: expect.not.stringContaining('hunter2') }),
  );
});

test('without pg it says what to install', async () => {
  vi.doMock('pg', () => Promise.reject(new Error('not installed')));
  onTestFinished(() => vi.doUnmock('pg'));
  await expect(postgres('postgres://127.0.0.1/db').open()).rejects.toMatchObject({
    code: 'missing_dependency',
    message: expect.stringContaining('npm install pg'),
  });
});

describePostgres('Postgres', () => {
  test('a failure names the cause and never the password', async () => {
    const url = Object.assign(new URL(postgresUrl), { username: 'nobody', password: 'hunter2' });
    const error = await postgres(url.href)
      .open()
      .catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: 'store_unavailable',
      message: expect.stringContaining('Check the user'),
    });
    expect(inspect(error, { depth: null })).not.toContain('hunter2');
  });

  test("a schema with another program's tables is left as it was", async () => {
    const options = freshSchema();
    await sql(`CREATE SCHEMA ${options.schema} CREATE TABLE runs (a int)`);
    await expect(postgres(options).open()).rejects.toThrow('another program');
    expect(await sql('SELECT FROM pg_tables WHERE schemaname = $1', [options.schema])).toHaveLength(1);
  });

  test('workers that poll together get different runs, until a commit frees one', async () => {
    const store = await opened(postgres(freshSchema()));
    await store.commit(range(40, (n) => commitOf(`r${n}`, 1, n % 2 ? { wakeAt: n } : { owner: 'dead' })));
    const poll = async (worker, limit) => (await store.due({ worker, workflows, now: 100, limit })).ids;
    const ids = (await Promise.all(range(4, (n) => poll(`w${n}`, 5)))).flat();
    ids.push(...(await poll('late', 40)));
    expect([ids.length, new Set(ids).size]).toEqual([40, 40]);
    await store.commit([commitOf(ids[0], 2, { wakeAt: 1 })]);
    expect(await poll('last', 40)).toContain(ids[0]);
  });

  test("leases go by the database's clock", async () => {
    const store = await opened(postgres(freshSchema()));
    await store.lease('slow', 3_600_000, 0);
    await store.commit([commitOf('a', 1, { owner: 'slow' })]);
    expect((await store.read('a', { now: 8e15 })).ownerAlive).toBe(true);
    expect((await store.due({ worker: 'fast', workflows, now: 8e15, limit: 1 })).ids).toEqual([]);
  });

  test("a store hears of others' commits, and works and hears again after losing its connections", async () => {
    const options = freshSchema();
    const url = new URL(options.url);
    url.searchParams.set('application_name', options.schema);
    const store = await opened(postgres({ ...options, url: url.href }));
    const other = await opened(postgres(options));
    const heard = [];
    store.listen((ids) => heard.push(...ids));
    const ours = 'FROM pg_stat_activity WHERE application_name = $1';
    const listening = () =>
      sql(`SELECT ${ours} AND query LIKE 'LISTEN%' AND state = 'idle'`, [options.schema]);

    await expect.poll(listening, { timeout: 30_000 }).toHaveLength(1);
    await sql(`SELECT pg_terminate_backend(pid, 30000) ${ours}`, [options.schema]);
    await expect.poll(listening, { timeout: 30_000 }).toHaveLength(1);

    expect(await store.commit([commitOf('own')])).toEqual([true]);
    const ids = range(400, (n) => `${n}`.padStart(36, '0'));
    await other.commit(ids.map((id) => commitOf(id)));
    await expect.poll(() => heard, { timeout: 30_000 }).toEqual(ids);
  });

  test('a dump taken while the store is open restores what was committed', async () => {
    const options = freshSchema();
    const store = await opened(postgres(options));
    await store.commit([commitOf('a')]);
    const input = execFileSync('pg_dump', ['--format=custom', `--schema=${options.schema}`, postgresUrl]);
    await store.commit([commitOf('b')]);
    await store.close();
    await sql(`DROP SCHEMA ${options.schema} CASCADE`);
    execFileSync('pg_restore', ['--single-transaction', '--no-owner', `--dbname=${postgresUrl}`], { input });
    await store.open();
    expect(await store.commit([commitOf('a', 2), commitOf('c')])).toEqual([true, true]);
    expect(await idsOf(store.runs({}))).toEqual(['c', 'a']);
  });
});
