import { createEngine } from 'keelson';
import { postgres } from 'keelson/postgres';
import { fakeClock } from 'keelson/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { flow, until, work } from '../support/engine-flows.ts';
import { silentLogger } from '../support/logger.ts';
import { hasPgBouncer, pgBouncer } from '../support/pgbouncer.ts';
import { describePostgres, freshSchema, postgresUrl, sql } from '../support/postgres.ts';
import { commitOf, opened, range } from './commits.ts';

async function engineOn(store, workflow, options = {}) {
  const engine = await createEngine({ workflows: [workflow], store, logger: silentLogger, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

/** With keys, so that each start needs a connection of its own. */
async function startsAll(options) {
  const engine = await engineOn(postgres(options), flow({ gate: until('GO') }));
  const started = await Promise.allSettled(range(100, (n) => engine.start('flow', n, { key: `${n}` })));
  expect(started.flatMap(({ reason }) => reason?.message ?? [])).toEqual([]);
}

/** Options for a user who may have only so many connections. */
async function limitedTo(connections) {
  // These run last to first, so the role outlives its schema.
  onTestFinished(async () => {
    await sql(`DROP ROLE ${schema}`);
  });
  const { schema } = freshSchema();
  await sql(`CREATE ROLE ${schema} LOGIN PASSWORD 'test' CONNECTION LIMIT ${connections}`);
  await sql(`CREATE SCHEMA ${schema} AUTHORIZATION ${schema}`);
  return { schema, url: Object.assign(new URL(postgresUrl), { username: schema, password: 'test' }).href };
}

describePostgres('Postgres as it is hosted', () => {
  test('with four connections allowed, calls queue', async () => startsAll(await limitedTo(4)));

  test('the only connection goes to queries, not to listening', async () => {
    const options = await limitedTo(1);
    const store = await opened(postgres(options));
    const end = `SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE usename = $1`;
    await sql(end, [options.schema]);
    store.listen(() => {});
    await expect
      .poll(() => sql(`SELECT FROM pg_stat_activity WHERE usename = $1`, [options.schema]))
      .toHaveLength(1);
    expect(await store.commit([commitOf('a')])).toEqual([true]);
  });

  test('with none to be had, it gives up at its timeout and says why', async () => {
    const store = postgres({ ...(await limitedTo(0)), timeout: 150 });
    await expect(store.open()).rejects.toThrow('raise the limit');
  });

  test('a store knows that it hears', async () => {
    const store = await opened(postgres(freshSchema()));
    store.listen(() => {});
    await expect.poll(() => store.hears()).toBe(true);
  });

  test('runs that a worker declines are offered to the next', async () => {
    const store = await opened(postgres(freshSchema()));
    await store.commit(['a', 'b'].map((id) => commitOf(id, 1, { wakeAt: 1 })));
    const due = async (worker) =>
      (await store.due({ worker, workflows: [{ name: 'refund', version: 1 }], now: 2, limit: 9 })).ids;
    expect(await due('full')).toEqual(['a', 'b']);
    await store.decline('full', ['b']);
    expect(await due('free')).toContain('b');
  });

  const skipped = !hasPgBouncer() && !process.env.CI;
  if (skipped)
    process.stderr.write('Skipped the tests behind PgBouncer. To run them: apt-get install pgbouncer\n');

  describe.skipIf(skipped)('behind PgBouncer', () => {
    test('in session mode a store hears', async () => {
      const store = await opened(
        postgres({ ...freshSchema(), url: (await pgBouncer({ pool_mode: 'session' })).url }),
      );
      store.listen(() => {});
      await expect.poll(() => store.hears()).toBe(true);
    });

    test('in transaction mode a worker notices that it hears nothing, and polls ten times a second', async () => {
      const options = { ...freshSchema(), url: (await pgBouncer()).url };
      const [store, clock, workflow] = [postgres(options), fakeClock(), flow({ echo: work() })];
      const due = vi.spyOn(store, 'due');
      await engineOn(store, workflow, { clock });
      const caller = await engineOn(postgres(options), workflow, { clock, worker: 'none' });
      const { id } = await caller.start('flow');
      for (let polls = 1; polls <= 3; polls++) {
        await expect.poll(() => due.mock.settledResults.length).toBeGreaterThanOrEqual(polls);
        await clock.advance(100);
      }
      await expect.poll(async () => (await caller.get(id)).status).toBe('done');
      expect(store.hears()).toBe(false);
    });

    test('with four clients allowed, calls queue', async () =>
      startsAll({ ...freshSchema(), url: (await pgBouncer({ max_client_conn: 4 })).url }));

    test('each mistake with a private authority is told its fix', async () => {
      const { schema } = freshSchema();
      const { url, ca } = await pgBouncer({ tls: true });
      const at = (host, query) => postgres({ schema, url: `${url.replace('127.0.0.1', host)}?${query}` });
      const verify = 'sslmode=verify-full';
      await expect(at('localhost', '').open()).rejects.toThrow('add sslmode=verify-full');
      await expect(at('localhost', verify).open()).rejects.toThrow('Add sslrootcert=');
      await expect(at('localhost', `${verify}&sslrootcert=${ca}x`).open()).rejects.toThrow('Check the files');
      const store = await opened(at('localhost', `${verify}&sslrootcert=${ca}`));
      expect(await store.commit([commitOf('a')])).toEqual([true]);
    });
  });
});
