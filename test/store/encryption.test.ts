import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { createEngine, sqlite } from 'keelson';
import { postgres } from 'keelson/postgres';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tempDatabase } from '../engine/cluster.ts';
import { codeOf } from '../support/desk-suite.ts';
import { ask, flow, until, work } from '../support/engine-flows.ts';
import { silentLogger } from '../support/logger.ts';
import { describePostgres, freshSchema, sql } from '../support/postgres.ts';
import { raw } from './commits.ts';

const SECRET = 'the-private-iban';
const [OLD, NEW] = [randomBytes(32).toString('base64'), randomBytes(32).toString('base64')];
const TABLES = [
  'runs',
  'journal',
  'checkpoints',
  'approvals',
  'labels',
  'deliveries',
  'items',
  'keys',
  'leases',
];

// Values that come and go make it write a checkpoint.
const churn = Object.fromEntries(
  [1, 2, 3, 4, 5, 6].map((n) => [`step${n}`, work(() => randomBytes(15_000).toString('hex'))]),
);
const workflows = [
  flow({ ...churn, review: ask(), waiting: until('PAID') }, { labels: () => ['invoice:1'] }),
  flow({ failing: work((input) => Promise.reject(new Error(input))) }, { name: 'failing' }),
];

function suite(newDatabase) {
  async function filled(keys) {
    const database = newDatabase();
    const open = async (own, options = {}) => {
      const store = database.store();
      const engine = await createEngine({
        workflows,
        store,
        logger: silentLogger,
        encryption: own && { keys: own },
        ...options,
      });
      onTestFinished(() => engine.close());
      return Object.assign(engine, { store });
    };
    const engine = await open(keys);
    const [waiting, failed] = await Promise.all(
      workflows.map(async ({ name }) => engine.wait((await engine.start(name, SECRET)).id)),
    );
    await engine.deliver('flow', { type: 'PAID', note: SECRET }, { labels: ['invoice:1'], hold: '1d' });
    const log = await engine.log(waiting.id);
    await engine.close();
    expect(await database.query('SELECT run FROM checkpoints')).not.toEqual([]);
    const dump = async () =>
      JSON.stringify(await Promise.all(TABLES.map((table) => database.query(`SELECT * FROM ${table}`))));

    async function finish(own) {
      const reader = await open(own);
      expect(await reader.log(waiting.id)).toEqual(log);
      expect((await reader.runs({ outcome: 'failed' })).items).toMatchObject([
        { id: failed.id, error: { message: SECRET } },
      ]);
      expect((await reader.chart(waiting.id)).name).toBe('flow');
      const [approval] = (await reader.approvals()).items;
      expect(approval.input).toBe(SECRET);
      await reader.decide(approval.id, { decision: 'approve' });
      expect((await reader.wait(waiting.id)).status).toBe('done');
    }
    return { ...database, open, dump, finish, waiting };
  }

  test("stores none of users' data in the clear, and reads all of it back", async () => {
    const { dump, finish } = await filled([OLD]);
    expect(await dump()).not.toContain(SECRET);
    expect(await dump()).toContain('invoice:1');
    await finish([NEW, OLD]);
  });

  test('refuses a wrong or a missing key, and changes nothing', async () => {
    const { open, dump } = await filled([OLD]);
    const before = await dump();
    await expect(open([NEW])).rejects.toMatchObject({ code: 'wrong_key', message: /has only/ });
    await expect(open(undefined)).rejects.toMatchObject({ code: 'wrong_key', message: /has no key/ });
    await expect(open([OLD.slice(4)])).rejects.toMatchObject({
      code: 'invalid_config',
      message: expect.not.stringContaining(OLD.slice(4)),
    });
    expect(await dump()).toBe(before);
  });

  test.each([[undefined], [[OLD]]])(
    'encrypts what was stored under the keys %#, and stops the processes that had only those',
    async (keys) => {
      const { open, dump, finish, file } = await filled(keys);
      const behind = await open(keys, { worker: 'none' });
      const current = await open([NEW, OLD], { worker: 'none' });
      const result = await current.store.reencrypt();
      expect(result.values).toBeGreaterThan(10);
      expect(result.retired).toHaveLength(keys ? 1 : 0);
      expect(await current.store.reencrypt()).toEqual({ values: 0, retired: [] });
      expect(await codeOf(behind.start('failing', SECRET))).toBe('wrong_key');
      expect(await codeOf(behind.deliver('flow', { type: 'PAID' }, { labels: ['other'], hold: '1d' }))).toBe(
        'wrong_key',
      );
      expect((await dump()) + (file?.() ?? '')).not.toContain(SECRET);
      expect(await codeOf(open([OLD]))).toBe('wrong_key');
      if (keys) expect(await codeOf(open([OLD, NEW]))).toBe('wrong_key');
      await finish([NEW]);
    },
  );

  test('a damaged approval is not taken for a closed one', async () => {
    const { open, query, waiting } = await filled([OLD]);
    await query('UPDATE approvals SET body = substr(body, 1, 80) RETURNING id');
    expect(await codeOf((await open([OLD])).approval(waiting.waitingFor[0].id))).toBe('run_corrupt');
  });

  test('opening with a stray key locks nobody out', async () => {
    const { open, finish } = await filled(undefined);
    await (await open([OLD], { worker: 'none' })).runs();
    await finish(undefined);
  });

  test('of two that encrypt under different keys, one wins', async () => {
    const { open, finish } = await filled([OLD]);
    const orders = [
      [NEW, OLD],
      [OLD, NEW],
    ];
    const engines = await Promise.all(orders.map((keys) => open(keys, { worker: 'none' })));
    const results = await Promise.allSettled(engines.map(({ store }) => store.reencrypt()));
    await finish(orders[results.findIndex(({ status }) => status === 'fulfilled')].slice(0, 1));
  });

  test.each([
    [
      'a changed character',
      "UPDATE checkpoints SET state = substr(state, 1, 99) || CASE substr(state, 100, 1) WHEN 'A' THEN 'B' ELSE 'A' END || substr(state, 101)",
    ],
    ['a cut', 'UPDATE checkpoints SET state = substr(state, 1, 50)'],
    [
      "another row's text",
      'UPDATE checkpoints SET state = (SELECT patch FROM journal WHERE run = checkpoints.run AND revision = 1)',
    ],
  ])('detects %s, and then retires no key', async (_, damage) => {
    const { open, query, waiting } = await filled([OLD]);
    await query(`${damage} RETURNING run`);
    const engine = await open([NEW, OLD], { worker: 'none' });
    await expect(engine.get(waiting.id)).rejects.toMatchObject({
      code: 'run_corrupt',
      message: /damaged or changed/,
    });
    await expect(engine.store.reencrypt()).rejects.toMatchObject({
      code: 'run_corrupt',
      message: /no key was retired/,
    });
    expect(await query('SELECT id FROM keys')).toHaveLength(2);
  });
}

describe('on SQLite', () => {
  suite(() => {
    const path = tempDatabase();
    const query = async (text) => {
      const db = raw(path);
      const rows = db.prepare(text).all();
      db.close();
      return rows;
    };
    const file = () =>
      [path, `${path}-wal`]
        .filter(existsSync)
        .map((each) => readFileSync(each, 'latin1'))
        .join('');
    return { store: () => sqlite(path), query, file };
  });
});

describePostgres('on Postgres', () => {
  suite(() => {
    const options = freshSchema();
    const url = `${options.url}?options=-csearch_path%3D${options.schema}`;
    return { store: () => postgres(options), query: (text) => sql(text, [], url) };
  });
});
