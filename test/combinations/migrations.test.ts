import { approval, chart, createEngine, effect, llm, sqlite, StepError, workflow } from 'keelson';
import { postgres } from 'keelson/postgres';
import { scriptedModel } from 'keelson/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { cluster, tempDatabase } from '../engine/cluster.ts';
import { codeOf } from '../support/desk-suite.ts';
import { silentLogger } from '../support/logger.ts';
import { describePostgres, freshSchema } from '../support/postgres.ts';

const Bill = z.object({ invoice: z.string(), amount: z.number() });
const inTurn = { concurrency: { key: () => 'all', limit: 1 } };

/** Version 1 counts in dollars. Version 2 counts in cents, and has renamed its first state. */
function payable(version, bank, { count = 2, once, ...options } = {}) {
  const first = version === 1 ? 'reviewing' : 'checking';
  const pay = effect({
    input: Bill,
    output: z.void(),
    irreversible: true,
    once,
    run: ({ invoice, amount }) => bank(invoice, version === 1 ? amount * 100 : amount),
  });
  const review = approval({ input: Bill, covers: ['pay'], count });
  const machine = chart({ input: Bill, actors: { review, pay } }).createMachine({
    initial: first,
    states: {
      [first]: { invoke: { src: 'review', onDone: 'paying' } },
      paying: { invoke: { src: 'pay', onDone: 'paid' } },
      paid: { type: 'final' },
    },
  });
  return workflow({ name: 'payable', version, machine, ...options });
}

const toCents = ({ state, context }) => ({
  state: state === 'reviewing' ? 'checking' : state,
  context: { ...context, amount: context.amount * 100 },
});

function suite(newDatabase) {
  test('runs in line keep their order through a migration, and a stranded one keeps its turn', async () => {
    const [newStore, paid] = [newDatabase(), []];
    async function deploy(version, migrate?) {
      const workflows = [payable(version, (...payment) => paid.push(payment), { ...inTurn, migrate })];
      const engine = await createEngine({ workflows, store: newStore(), logger: silentLogger });
      onTestFinished(() => engine.close({ grace: 0 }));
      return engine;
    }
    const start = (engine, invoice, amount) => engine.start('payable', { invoice, amount }, { key: invoice });
    async function waits(engine) {
      const { items } = await engine.runs({ status: 'waiting' });
      return Object.fromEntries(items.map(({ key, waitingFor }) => [key, waitingFor[0].type]));
    }
    /** Signs the one request that is open, which must be for this bill and have no signature yet. */
    async function approve(engines, input) {
      const open = async () => (await engines[0].approvals()).items;
      await expect.poll(open).toMatchObject([{ input, state: 'checking', signedBy: [] }]);
      const [{ id, runId }] = await open();
      await engines[0].decide(id, { decision: 'approve', by: 'ann' });
      await engines.at(-1).decide(id, { decision: 'approve', by: 'bob' });
      expect((await engines.at(-1).wait(runId, { until: 'done' })).outcome).toBe('verified');
    }

    const old = await deploy(1);
    for (const [index, invoice] of ['a', 'b', 'c', 'd'].entries()) await start(old, invoice, index + 1);
    const [halfSigned] = (await old.approvals()).items;
    await old.decide(halfSigned.id, { decision: 'approve', by: 'ann' });
    await old.close();

    const faulty = await deploy(2, (stored) =>
      'bc'.includes(stored.context.invoice) ? {} : toCents(stored),
    );
    await start(faulty, 'e', 500);
    const inLine = { b: 'migration', c: 'migration', d: 'turn', e: 'turn' };
    await expect.poll(() => waits(faulty)).toEqual({ a: 'approval', ...inLine });
    await approve([faulty], { invoice: 'a', amount: 100 });
    expect(await codeOf(faulty.decide(halfSigned.id, { decision: 'approve', by: 'bob' }))).toBe(
      'approval_closed',
    );
    expect(await waits(faulty)).toEqual(inLine);
    await faulty.cancel('payable:c');
    await faulty.close();

    const engines = await Promise.all([deploy(2, toCents), deploy(2, toCents)]);
    await start(engines[1], 'f', 600);
    const rest = Object.entries({ b: 200, d: 400, e: 500, f: 600 });
    for (const [invoice, amount] of rest) await approve(engines, { invoice, amount });
    expect(paid).toEqual([['a', 100], ...rest]);
    expect(await start(engines[0], 'g', 700)).toMatchObject({ waitingFor: [{ type: 'approval' }] });
  });
}

describe('on SQLite', () => {
  suite(() => {
    const path = tempDatabase();
    return () => sqlite(path);
  });
});

describePostgres('on Postgres', () => {
  suite(() => {
    const options = freshSchema();
    return () => postgres(options);
  });
});

describe('an effect that waits for its once key', () => {
  /** Two runs of $40 for one invoice, of which the first has an uncertain payment and is cancelled. */
  async function waiting() {
    const [{ open, advance }, paid] = [cluster(), []];
    const options = { count: 1, once: ({ invoice }) => invoice };
    const unsure = () => Promise.reject(new StepError('No answer.', { uncertain: true }));
    let engine = await open(payable(1, unsure, options));
    async function approved() {
      const { id, waitingFor } = await engine.start('payable', { invoice: 'a', amount: 40 });
      await engine.decide(waitingFor[0].id, { decision: 'approve', by: 'ann' });
      await advance('1s');
      return id;
    }
    const [first, second] = [await approved(), await approved()];
    await engine.cancel(first);
    expect((await engine.get(second)).waitingFor).toMatchObject([{ for: 'once' }]);
    return {
      paid,
      deploy: async (migrate) => {
        engine.kill();
        engine = await open(payable(2, (_invoice, cents) => paid.push(cents), { ...options, migrate }));
        await advance('1s');
      },
      freeKey: async () => {
        await engine.settle(first, { applied: false });
        await advance('1s');
        return engine.get(second);
      },
    };
  }

  test.each([[[toCents]], [[undefined, toCents]]])(
    'does not start on an amount that a migration has replaced: %#',
    async (deploys) => {
      const { deploy, freeKey, paid } = await waiting();
      for (const migrate of deploys) await deploy(migrate);
      expect([await freeKey(), paid]).toMatchObject([{ error: { code: 'not_approved' } }, []]);
    },
  );

  test('can be sent back to its approval', async () => {
    const { deploy, freeKey, paid } = await waiting();
    await deploy((stored) => ({ ...toCents(stored), state: 'checking' }));
    expect([await freeKey(), paid]).toMatchObject([{ waitingFor: [{ type: 'approval' }] }, []]);
  });

  test('goes on, with its approval, if it was stranded and its input is the same', async () => {
    const { deploy, freeKey, paid } = await waiting();
    for (const migrate of [undefined, (stored) => stored]) await deploy(migrate);
    expect([await freeKey(), paid]).toMatchObject([{ outcome: 'verified' }, [40]]);
  });
});

describe('a fork in line, with an output in place of a misread amount', () => {
  const Letter = z.object({ text: z.string() });
  const Amount = z.object({ amount: z.number() });

  async function migrated(migrate) {
    const [{ open, advance }, paid] = [cluster(), []];
    const model = scriptedModel(() => ({ answer: { amount: 4000 } }));
    const input = Letter.extend({ language: z.string().default('en') });
    const actors = {
      read: llm({ input, output: Amount, model: 'claude-haiku-5-5', prompt: ({ text }) => text }),
      review: approval({ input: Amount, covers: ['pay'], auto: ({ amount }) => amount < 100 }),
      pay: effect({ input: Amount, output: z.void(), irreversible: true, run: (bill) => paid.push(bill) }),
    };
    const machine = chart({ input: Letter, actors }).createMachine({
      initial: 'reading',
      states: {
        reading: { invoke: { src: 'read', onDone: 'reviewing' } },
        reviewing: { invoke: { src: 'review', onDone: 'paying' } },
        paying: { invoke: { src: 'pay', onDone: 'paid' } },
        paid: { type: 'final' },
      },
    });
    const old = await open(workflow({ name: 'refund', machine, ...inTurn }), { model });
    const source = await old.wait((await old.start('refund', { text: '40.00' })).id);
    const { id } = await old.fork(source.id, { at: 'reading', output: { amount: 40 } });
    old.kill();
    const engine = await open(workflow({ name: 'refund', machine, version: 2, migrate, ...inTurn }), {
      model,
    });
    await engine.cancel(source.id);
    await advance('1s');
    return { fork: await engine.get(id), paid, calls: model.requests.length };
  }

  test('keeps it through a migration that changes nothing', async () => {
    expect(await migrated((stored) => stored)).toMatchObject({ paid: [{ amount: 40 }], calls: 1 });
  });

  test('is stranded by a migration that would drop it', async () => {
    const migrate = ({ state, context }) => ({ state, context: { ...context, text: `$${context.text}` } });
    const fork = { waitingFor: [{ type: 'migration' }] };
    expect(await migrated(migrate)).toMatchObject({ fork, paid: [], calls: 1 });
  });
});
