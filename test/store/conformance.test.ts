import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { postgres } from '../../src/store/postgres/index.ts';
import { sqlite } from '../../src/store/sqlite/index.ts';
import { describePostgres, freshSchema, sql } from '../support/postgres.ts';
import { approvalOf, commitOf, idsOf, iso, opened, range, raw as rawDatabase } from './commits.ts';

describe('the SQLite store', () =>
  conforms(() => {
    const folder = mkdtempSync(join(tmpdir(), 'keelson-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const path = join(folder, 'runs.db');
    const raw = (text) => {
      const db = rawDatabase(path);
      const statement = db.prepare(text.replaceAll('$.', ''));
      const rows = text.startsWith('SELECT') ? statement.all() : statement.run();
      db.close();
      return rows;
    };
    return {
      connect: () => sqlite(path),
      raw,
      twoSeconds: '2000',
      upgrade: () => raw('PRAGMA user_version = 99'),
    };
  }));

describePostgres('the Postgres store', () =>
  conforms(() => {
    const options = freshSchema();
    const raw = (text) => sql(text.replaceAll('$.', `${options.schema}.`));
    return {
      connect: () => postgres(options),
      raw,
      twoSeconds: "interval '2 seconds'",
      upgrade: () => raw('UPDATE $.keelson_format SET version = 99'),
    };
  }),
);

const now = 10_000;
const HOUR = 3_600_000;
const ODD = 'a\0b \ud800 \\u0000 \' " ? $1 % é 😀';
const poll = (store, fields = {}) =>
  store.due({ worker: 'me', workflows: [{ name: 'refund', version: 1 }], now, limit: 10, ...fields });

function conforms(newDatabase) {
  const newStore = () => opened(newDatabase().connect());

  test('a commit applies only on top of the revision before, and a loser writes nothing', async () => {
    const store = await newStore();
    expect(await store.commit([commitOf('b'), commitOf('a'), commitOf('c', 2)])).toEqual([true, true, false]);
    const extras = { checkpoint: 'lost', opened: [approvalOf('a', 1)] };
    expect(await store.commit([commitOf('a', 3, extras), commitOf('b', 2)])).toEqual([false, true]);
    expect(await store.commit([commitOf('a', 1, extras), commitOf('b', 2)])).toEqual([false, false]);
    expect(await store.commit([])).toEqual([]);
    expect(await store.read('a', { now })).toStrictEqual({
      workflow: 'refund',
      revision: 1,
      owner: null,
      ownerAlive: false,
      patches: [{ revision: 1, seq: 2, patch: '"a 1"' }],
    });
    expect(await idsOf(store.approvals({}))).toEqual([]);
  });

  test('a read starts at the last checkpoint, and history keeps everything, also after reopening', async () => {
    const store = await newStore();
    for (const revision of [1, 2, 3, 4]) {
      await store.commit([commitOf('a', revision, revision % 2 ? { checkpoint: `at ${revision}` } : {})]);
    }
    await store.close();
    await expect(store.read('a', { now })).rejects.toMatchObject({ code: 'store_unavailable' });
    await store.open();
    const revisions = (patches) => patches.map(({ revision }) => revision);
    const run = await store.read('a', { now });
    expect(run.checkpoint).toEqual({ revision: 3, seq: 6, state: 'at 3' });
    expect(revisions(run.patches)).toEqual([4]);
    const later = await store.read('a', { now, after: 1 });
    expect([later.checkpoint, revisions(later.patches)]).toEqual([undefined, [2, 3, 4]]);
    expect((await store.read('a', { now, after: 4 })).patches).toEqual([]);
    expect(revisions(await store.history('a', 1, 2))).toEqual([2, 3]);
    expect(await store.fsyncs()).toBe(true);
  });

  test('keys are unique within a workflow, whatever their text or length', async () => {
    const store = await newStore();
    const long = range(3000, String).join();
    const keys = ['', 'a', 'a\0', '\ud800', '\ud801', '\\ud800', ODD, `${long}a`, `${long}b`];
    const start = (prefix, workflow) =>
      store.commit(keys.map((key, n) => commitOf(`${prefix}${n}`, 1, { summary: { key, workflow } })));
    expect(await start('a', 'refund')).toEqual(keys.map(() => true));
    expect(await start('b', 'refund')).toEqual(keys.map(() => false));
    expect(await start('c', 'other')).toEqual(keys.map(() => true));
    for (const [n, key] of keys.entries()) expect(await store.find('refund', key)).toBe(`a${n}`);
  });

  test('any text and dates come back as they went in, and find nothing that they should not', async () => {
    const store = await newStore();
    const error = {
      code: 'step_failed',
      message: ODD,
      state: ODD,
      details: { at: new Date(5), no: undefined },
    };
    const approval = approvalOf('a', 1, { why: ODD, input: { [ODD]: [new Date(7), ODD] } });
    const summary = { key: ODD, states: [ODD], error };
    const commit = commitOf('a', 1, { summary, opened: [approval], patch: JSON.stringify(ODD) });
    await store.commit([commit]);
    expect((await store.runs({ state: ODD })).items).toStrictEqual([commit.summary]);
    expect((await store.approvals({})).items).toStrictEqual([approval]);
    expect((await store.read('a', { now })).patches[0].patch).toBe(commit.patch);
    expect(await store.read(ODD, { now })).toBeUndefined();
    expect(await store.history(ODD, 0, 5)).toEqual([]);
    expect(await store.find(ODD, ODD)).toBeUndefined();
    expect(await idsOf(store.runs({ workflow: ODD }))).toEqual([]);
    expect(await idsOf(store.approvals({ runId: ODD, workflow: ODD }))).toEqual([]);
  });

  test('lists filter by everything, as of the last commit', async () => {
    const store = await newStore();
    const runs = {
      a: { status: 'done', outcome: 'failed', states: ['pay.card'] },
      b: { status: 'waiting', states: ['payment', 'x.pay'], waitingFor: [{ type: 'settlement' }] },
      c: { workflow: 'other', states: ['pay/draft'], waitingFor: [{ type: 'migration' }] },
    };
    for (const revision of [1, 2]) {
      await store.commit(
        Object.entries(runs).map(([id, last], n) => {
          const fields = revision === 2 ? last : { workflow: last.workflow ?? 'refund' };
          const chart = id === 'c' && revision === 2 ? 'new' : 'old';
          return commitOf(id, revision, { chart, summary: { ...fields, createdAt: iso(n) } });
        }),
      );
    }
    for (const [filter, ids] of [
      [{}, 'cba'],
      [{ workflow: 'refund' }, 'ba'],
      [{ status: 'waiting' }, 'b'],
      [{ outcome: 'failed' }, 'a'],
      [{ state: 'pay' }, 'ca'],
      [{ state: 'x.pay' }, 'b'],
      [{ state: 'pay/draft' }, 'c'],
      [{ state: 'paying' }, ''],
      [{ needs: 'settlement' }, 'b'],
      [{ needs: 'migration' }, 'c'],
      [{ since: new Date(1) }, 'cb'],
      [{ until: new Date(1) }, 'a'],
      [{ outdatedBy: 'new' }, 'b'],
      [{ workflow: 'refund', state: 'pay', since: new Date(0) }, 'a'],
    ]) {
      expect((await idsOf(store.runs(filter))).join(''), JSON.stringify(filter)).toBe(ids);
    }
  });

  test('cursors neither skip nor repeat while runs arrive, and bad ones are refused', async () => {
    const store = await newStore();
    const ids = range(60, (n) => `r${n + 10}`);
    await store.commit(ids.map((id) => commitOf(id, 1, { opened: [approvalOf(id, 1)] })));
    const first = await store.runs({});
    await store.commit([commitOf('new'), commitOf('r11', 2)]);
    const second = await store.runs({ cursor: first.next, limit: 10 });
    expect([...(await idsOf(first)), ...(await idsOf(second))]).toEqual(ids.toReversed());
    expect(second.next).toBeNull();
    const { next } = await store.approvals({ limit: 58 });
    expect(await idsOf(store.approvals({ cursor: next }))).toEqual(['r68.1', 'r69.1']);
    const bad = [{ cursor: '' }, { cursor: ODD }, { cursor: next }, { limit: 0 }, { since: new Date('x') }];
    for (const filter of bad)
      await expect(store.runs(filter)).rejects.toMatchObject({ code: 'invalid_request' });
  });

  test('approvals open, change and close with their commits', async () => {
    const store = await newStore();
    const older = approvalOf('b', 1, { workflow: 'other', createdAt: iso(1) });
    await store.commit([
      commitOf('a', 1, { opened: [approvalOf('a', 1), approvalOf('a', 2)] }),
      commitOf('b', 1, { opened: [older] }),
    ]);
    expect(await idsOf(store.approvals({}))).toEqual(['b.1', 'a.1', 'a.2']);
    expect(await idsOf(store.approvals({ workflow: 'other' }))).toEqual(['b.1']);
    const changed = approvalOf('a', 2, { input: 6 });
    await store.commit([commitOf('a', 2, { opened: [changed, approvalOf('a', 3)], closed: ['a.1', 'a.3'] })]);
    expect((await store.approvals({ runId: 'a' })).items).toEqual([changed]);
  });

  test('due gives what has woken, longest overdue first, to a worker that can run it', async () => {
    const store = await newStore();
    await store.lease('me', HOUR, now);
    await store.lease('you', HOUR, now);
    await store.commit([
      commitOf('mine', 1, { wakeAt: now, owner: 'me' }),
      commitOf('first', 1, { wakeAt: 5.5 }),
      commitOf('yours', 1, { wakeAt: 1, owner: 'you' }),
      commitOf('newer', 1, { wakeAt: 1, version: 2 }),
      commitOf('other', 1, { wakeAt: 7, summary: { workflow: 'other' } }),
      commitOf('later', 1, { wakeAt: 8e15 }),
      commitOf('idle'),
    ]);
    expect(await poll(store)).toEqual({ ids: ['first', 'mine'], next: 8e15 });
    const workflows = ['refund', 'other'].map((name) => ({ name, version: 1 }));
    expect((await poll(store, { workflows, limit: 2 })).ids).toEqual(['first', 'other']);
    expect(await poll(store, { workflows: [] })).toEqual({ ids: [], next: null });
    await store.commit([commitOf('first', 2), commitOf('later', 2, { wakeAt: now + 1 })]);
    expect(await poll(store)).toEqual({ ids: ['mine'], next: now + 1 });
  });

  test("a worker's runs fall due when its lease lapses or is given up", async () => {
    const store = await newStore();
    await store.lease('you', HOUR, now);
    await store.commit([
      commitOf('a', 1, { owner: 'you' }),
      commitOf('newer', 1, { owner: 'you', version: 2 }),
    ]);
    const seen = async (time) => [
      (await store.read('a', { now: time })).ownerAlive,
      (await poll(store, { now: time })).ids,
    ];
    expect(await seen(now)).toEqual([true, []]);
    await store.lease('you', 0, now);
    expect(await seen(now)).toEqual([false, ['a']]);
    await store.lease('you', HOUR, now);
    expect(await seen(now)).toEqual([true, []]);
    await store.lease('you', 1, now);
    await expect.poll(() => seen(now + 1)).toEqual([false, ['a']]);
  });

  test("a dead worker's runs are shared among the living, and then go to whoever asks", async () => {
    const { connect, raw, twoSeconds } = newDatabase();
    const store = await opened(connect());
    for (const worker of ['me', 'other', 'silent']) await store.lease(worker, HOUR, now);
    // Every third run is the dead worker's, as behind a load balancer.
    await store.commit(range(270, (n) => commitOf(`run${n + 100}`, 1, { owner: n % 3 ? null : 'you' })));
    await store.commit([commitOf('newer', 1, { owner: 'you', version: 2 })]);
    const offered = async (worker) => (await poll(store, { worker, now: now + 1, limit: 100 })).ids;
    const taken = [];
    for (const worker of ['me', 'other']) {
      await store.lease('you', 1, now);
      await expect.poll(async () => (await store.read('newer', { now: now + 1 })).ownerAlive).toBe(false);
      const share = await offered(worker);
      expect(Math.abs(share.length - 30)).toBeLessThan(10);
      await store.commit(share.map((id) => commitOf(id, 2, { owner: worker })));
      taken.push(...share);
    }
    await raw(`UPDATE $.leases SET expires_at = expires_at - ${twoSeconds} WHERE worker = 'you'`);
    expect(await offered('me')).toHaveLength(90 - taken.length);
  });

  test('prune removes all of every run that is over, and frees its key', async () => {
    const { connect, raw } = newDatabase();
    const store = await opened(connect());
    const done = (id, fields = {}, time = 1000) =>
      commitOf(id, 1, { ...fields, summary: { status: 'done', key: id, updatedAt: iso(time) } });
    await store.commit([
      ...range(450, (n) => done(`old${n}`, { checkpoint: 'x' })),
      done('owned', { owner: 'me' }),
      done('waking', { wakeAt: 1 }),
      done('recent', {}, 2000),
      done('retried'),
    ]);
    await store.commit([commitOf('retried', 2)]);
    expect(await store.prune(2000)).toBe(450);
    expect((await idsOf(store.runs({}))).sort()).toEqual(['owned', 'recent', 'retried', 'waking']);
    expect(await raw('SELECT run FROM $.journal UNION ALL SELECT run FROM $.checkpoints')).toHaveLength(5);
    expect(await store.commit([commitOf('again', 1, { summary: { key: 'old0' } })])).toEqual([true]);
  });

  test('items are versioned', async () => {
    const store = await newStore();
    const results = [];
    for (const revision of [2, 1, 1, 3, 2, 2])
      results.push(await store.putItem(ODD, { revision, body: ODD + revision }));
    expect(results).toEqual([false, true, false, false, true, false]);
    expect(await store.item(ODD)).toEqual({ revision: 2, body: `${ODD}2` });
    expect(await store.item('a')).toBeUndefined();
  });

  test('a corrupt row affects only its run', async () => {
    const { connect, raw } = newDatabase();
    const store = await opened(connect());
    await store.commit(['a', 'b'].map((id) => commitOf(id, 1, { wakeAt: 1, opened: [approvalOf(id, 1)] })));
    await raw("UPDATE $.runs SET summary = '{\"id' WHERE id = 'a'");
    await raw("UPDATE $.approvals SET body = '7' WHERE id = 'a.1'");
    expect((await store.runs({})).items).toMatchObject([
      { id: 'b', error: null },
      { id: 'a', error: { code: 'run_corrupt' } },
    ]);
    expect(await idsOf(store.approvals({}))).toEqual(['b.1']);
    expect((await poll(store)).ids).toEqual(['a', 'b']);
  });

  test('stores open together, and each overlapping commit has exactly one winner', async () => {
    const { connect } = newDatabase();
    const stores = await Promise.all(range(4, () => opened(connect())));
    for (let round = 1; round <= 6; round++) {
      const results = await Promise.all(
        stores.map((store, n) => {
          const batch = range(20, (run) => [
            commitOf(`r${run}`, round, { summary: { key: `r${run}` } }),
            commitOf(`${n}-${round}-${run}`, 1, { summary: { key: `${round - (n % 2)}-${run}` } }),
          ]).flat();
          const ordered = n < 2 ? batch : batch.toReversed();
          return store.commit(ordered).then((won) => ordered.filter((_, place) => won[place]));
        }),
      );
      const keys = results.flat().map(({ summary }) => summary.key);
      expect(new Set(keys).size).toBe(keys.length);
      expect(keys).toHaveLength(round === 1 ? 60 : 40);
    }
  });

  test('a page ends before 32 MB, whatever its rows take, and holds at least one item', async () => {
    const store = await newStore();
    // The first two take little room, because a row holds a repeated value once.
    const inputs = [range(33, () => 'x'.repeat(1e6)), range(20, () => 'y'.repeat(1e6)), 'z'.repeat(12e6), 1];
    await store.commit([
      commitOf('a', 1, { opened: inputs.map((input, n) => approvalOf('a', n, { input })) }),
    ]);
    const pages = [];
    for (let cursor; cursor !== null;) {
      const { items, next } = await store.approvals({ cursor });
      pages.push(items.map(({ id }) => id));
      cursor = next;
    }
    expect(pages).toEqual([['a.0'], ['a.1'], ['a.2', 'a.3']]);
    expect(await idsOf(store.approvals({ runId: 'a', id: 'a.3' }))).toEqual(['a.3']);
  });

  test('it gives sizes and revisions without the runs, and history in bytes', async () => {
    const store = await newStore();
    const patch = 'é'.repeat(50);
    for (const revision of [1, 2, 3, 4])
      await store.commit([
        commitOf('a', revision, { patch, checkpoint: revision === 2 ? 'state' : undefined }),
      ]);
    await store.commit([commitOf('b', 1, { patch })]);
    expect(await store.sizes(['b', ODD, 'a'])).toEqual([100, 0, 205]);
    expect(await store.revisions(['b', ODD, 'a'])).toEqual([1, 0, 4]);
    const lengths = await Promise.all(
      [1, 100, 199, undefined].map(async (max) => (await store.history('a', 0, 9, max)).length),
    );
    expect(lengths).toEqual([1, 2, 2, 4]);
  });

  test('a newer format is refused, also by a store that was already open', async () => {
    const { connect, raw, upgrade } = newDatabase();
    const store = await opened(connect());
    await upgrade();
    await expect(connect().open()).rejects.toMatchObject({ code: 'store_too_new' });
    await expect(store.commit([commitOf('a')])).rejects.toMatchObject({ code: 'store_too_new' });
    expect(await raw('SELECT id FROM $.runs')).toEqual([]);
  });
}
