import { randomBytes } from 'node:crypto';
import { approval, chart, effect, llm, sqlite, workflow } from 'keelson';
import { postgres } from 'keelson/postgres';
import { backtest, scriptedModel } from 'keelson/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { createLocalEngine } from '../../src/create-engine.ts';
import { cluster, tempDatabase } from '../engine/cluster.ts';
import { raw } from '../store/commits.ts';
import { codeOf } from '../support/desk-suite.ts';
import { silentLogger } from '../support/logger.ts';
import { describePostgres, freshSchema, sql } from '../support/postgres.ts';

const HOUR = 3_600_000;
const [TEXT, IBAN, COMMENT] = ['the private letter', 'the-private-iban', 'the private remark'];
const Bill = z.object({ amount: z.number(), iban: z.string() });
const Letter = z.object({ text: z.string() });
const inTurn = { concurrency: { key: () => 'all', limit: 1 } };

/** A call costs $0.25, and reads an amount of 400. */
const prices = { priced: { input: 0, output: 1000 } };
const reader = () => scriptedModel(() => ({ answer: { amount: 400, iban: IBAN }, tokens: { output: 250 } }));
const read = llm({
  input: Letter,
  output: Bill,
  model: 'priced',
  maxTokens: 1000,
  prompt: ({ text }) => text,
});

const review = approval({
  input: Bill,
  covers: ['pay'],
  editable: ['amount'],
  count: 2,
  eligible: ({ name }, _value, { startedBy, forkedBy }) => name !== startedBy && name !== forkedBy,
});
const pay = effect({
  input: Bill,
  output: z.void(),
  irreversible: true,
  run: ({ amount }, { deps, runId, tenant }) => deps.paid.push({ amount, runId, tenant }),
});

function payable({ reviewing = {}, delays = {}, ...options } = {}) {
  const machine = chart({ input: Letter, actors: { read, review, pay }, delays }).createMachine({
    initial: 'reading',
    states: {
      reading: { invoke: { src: 'read', onDone: 'reviewing' } },
      reviewing: { invoke: { src: 'review', onDone: 'paying' }, ...reviewing },
      paying: { invoke: { src: 'pay', onDone: 'end' } },
      end: { type: 'final' },
    },
  });
  return workflow({ name: 'payable', budget: { usd: 5 }, machine, ...options });
}

async function sign(engine, { id }, by, more = {}) {
  const { waitingFor } = await engine.wait(id);
  const request = waitingFor.find(({ type }) => type === 'approval');
  return engine.decide(request.id, { decision: 'approve', by, ...more });
}

function suite(newDatabase) {
  test.each(['source', 'fork'])(
    "an encrypted tenant's run is forked between its signatures, and only the %s pays",
    async (first) => {
      const [database, model, paid] = [newDatabase(), reader(), []];
      const [old, fresh] = [1, 2].map(() => randomBytes(32).toString('base64'));
      const spend = [{ usd: 10, per: 'month', by: 'tenant' }];
      async function open(keys) {
        const store = database.store();
        const settings = { store, model, prices, spend, deps: { paid }, logger: silentLogger };
        const engine = await createLocalEngine({ workflows: [payable()], encryption: { keys }, ...settings });
        onTestFinished(() => engine.close({ grace: 0 }));
        return Object.assign(engine, { store });
      }
      async function expectNoPlainText() {
        const dump = await database.dump();
        expect(dump).toContain('invoice:7');
        expect([TEXT, IBAN, COMMENT].filter((secret) => dump.includes(secret))).toEqual([]);
      }

      const before = await open([old]);
      const owner = { tenant: 'acme', labels: ['invoice:7'] };
      const source = await before.start('payable', { text: TEXT }, { ...owner, by: 'sam' });
      await sign(before, source, 'ann', { value: { amount: 300 }, comment: COMMENT });
      const forking = { at: 'reviewing', by: 'Kim', key: 'again' };
      const fork = await before.fork(source.id, forking);
      await expectNoPlainText();
      await before.close();
      const rotating = await open([fresh, old]);
      await rotating.store.reencrypt();
      await rotating.close();

      const [one, other] = [await open([fresh]), await open([fresh])];
      expect((await other.fork(source.id, forking)).id).toBe(fork.id);
      expect(await one.get('payable@acme:again')).toMatchObject({
        ...owner,
        startedBy: 'sam',
        forkedBy: 'Kim',
      });
      expect((await one.approvals({ tenant: 'acme' })).items).toMatchObject([
        { runId: source.id, signedBy: ['ann'], input: { amount: 300 } },
        {
          runId: fork.id,
          signedBy: [],
          input: { amount: 400 },
          forkedBy: 'Kim',
          modelWritten: ['amount', 'iban'],
        },
      ]);
      const inboxOf = async (name) =>
        (await other.approvals({ approver: { name } })).items.map(({ runId }) => runId);
      expect(await Promise.all(['ann', 'kim', 'sam'].map(inboxOf))).toEqual([[fork.id], [source.id], []]);
      for (const name of ['kim', 'sam']) expect(await codeOf(sign(one, fork, name))).toBe('not_eligible');
      expect((await sign(one, fork, 'bob')).open).toMatchObject({ count: 2, signedBy: ['bob'] });

      const [winner, loser] = first === 'source' ? [source, fork] : [fork, source];
      await sign(one, winner, 'cy');
      expect((await one.wait(winner.id, { until: 'done' })).outcome).toBe('verified');
      await sign(other, loser, 'cy');
      const lost = { outcome: 'failed', error: { code: 'effect_applied', details: { runId: winner.id } } };
      expect(await other.wait(loser.id, { until: 'done' })).toMatchObject(lost);
      await expectNoPlainText();
      expect(await backtest({ workflows: [payable()], from: one, prices })).toMatchObject({ same: 2 });
      expect(await one.stats('payable', { tenant: 'acme' })).toMatchObject({
        usd: 0.25,
        approvals: [{ approved: 2, fields: { amount: 1 } }],
      });

      await other.retry(loser.id);
      expect(await other.wait(loser.id, { until: 'done' })).toMatchObject(lost);
      expect(await codeOf(one.fork(loser.id, { at: 'reviewing' }))).toBe('effect_applied');
      expect(paid).toEqual([{ amount: first === 'source' ? 300 : 400, runId: winner.id, tenant: 'acme' }]);
      expect(model.requests).toHaveLength(1);
      expect((await one.spend())[0].buckets).toEqual([{ name: 'acme', spent: 0.25, reserved: 0 }]);
    },
  );
}

describe('on SQLite', () => {
  suite(() => {
    const path = tempDatabase();
    function dump() {
      const db = raw(path);
      const tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
      const rows = tables.map(({ name }) => db.prepare(`SELECT * FROM ${name}`).all());
      db.close();
      return JSON.stringify(rows);
    }
    return { store: () => sqlite(path), dump };
  });
});

describePostgres('on Postgres', () => {
  suite(() => {
    const options = freshSchema();
    async function dump() {
      const rows = "query_to_xml(format('SELECT * FROM %I.%I', schemaname, tablename), true, false, '')";
      return JSON.stringify(
        await sql(`SELECT ${rows} FROM pg_tables WHERE schemaname = $1`, [options.schema]),
      );
    }
    return { store: () => postgres(options), dump };
  });
});

describe('a fork in line', () => {
  test('is the same in a backtest, though it waited for longer than its computed delay', async () => {
    const { open, advance, clock } = cluster();
    const delays = { patience: ({ context }) => context.amount * 60_000 };
    const workflows = [payable({ ...inTurn, delays, reviewing: { after: { patience: 'end' } } })];
    const paid = [];
    const engine = await open(workflows, { model: reader(), prices, deps: { paid }, lease: '100d' });
    const source = await engine.wait((await engine.start('payable', { text: TEXT })).id);
    const fork = await engine.fork(source.id, { at: 'reviewing' });
    clock.jump(7 * HOUR);
    await advance('1s');
    for (const name of ['ann', 'bob']) await sign(engine, fork, name);
    expect([(await engine.wait(fork.id)).outcome, paid]).toMatchObject(['verified', [{ amount: 400 }]]);
    expect(await backtest({ workflows, from: engine, prices })).toMatchObject({ changed: [], same: 2 });
  });

  test('is not cancelled without its compensation, unless by force', async () => {
    const stock = [];
    const change = (by) => effect({ input: z.object({}), output: z.void(), run: () => stock.push(by) });
    const actors = { reserve: change(-1), release: change(1), ask: approval({ input: z.object({}) }) };
    const machine = chart({ input: z.object({}), actors }).createMachine({
      initial: 'reserving',
      states: {
        reserving: { invoke: { src: 'reserve', onDone: 'asking' } },
        asking: { invoke: { src: 'ask', onDone: 'end' }, on: { 'keelson.cancel': 'releasing' } },
        releasing: { invoke: { src: 'release', onDone: 'end' } },
        end: { type: 'final' },
      },
    });
    const { open, advance } = cluster();
    const engine = await open(workflow({ name: 'order', machine, ...inTurn }));
    const source = await engine.wait((await engine.start('order', {})).id);
    const fork = await engine.fork(source.id, { at: 'asking' });
    expect(await codeOf(engine.cancel(fork.id))).toBe('invalid_request');

    await engine.cancel(source.id, { force: true });
    await advance('1s');
    await engine.cancel(fork.id);
    expect([(await engine.wait(fork.id)).status, stock]).toEqual(['done', [-1, 1]]);
  });
});

test('a run and its fork are the same in a backtest, though no worker was up for two of their timers', async () => {
  const { open, advance, clock } = cluster();
  const delays = { patience: ({ context }) => context.amount * 60_000 };
  const workflows = [payable({ delays, reviewing: { after: { '1h': 'end', patience: 'reading' } } })];
  const stopped = await open(workflows, { model: reader(), prices });
  const source = await stopped.wait((await stopped.start('payable', { text: TEXT })).id);
  await stopped.fork(source.id, { at: 'reviewing' });
  stopped.kill();
  clock.jump(7 * HOUR);
  const engine = await open(workflows, { model: reader(), prices });
  await advance('1s');
  expect((await engine.runs({ state: 'end' })).items).toHaveLength(2);
  expect(await backtest({ workflows, from: engine, prices })).toMatchObject({ changed: [], same: 2 });
});
