import { createEngine, sqlite, StepError } from 'keelson';
import { postgres } from 'keelson/postgres';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { codeOf } from '../support/desk-suite.ts';
import {
  ANSWER,
  ask,
  each,
  flow,
  gate,
  heldCalls,
  manualClock,
  pause,
  think,
  until,
  work,
  write,
} from '../support/engine-flows.ts';
import { silentLogger } from '../support/logger.ts';
import { describePostgres, freshSchema } from '../support/postgres.ts';
import { cluster, tempDatabase } from './cluster.ts';

const DAY = 86_400_000;
const IN_LINE = { status: 'waiting', waitingFor: [{ type: 'turn' }] };
const byVendor = (limit = 1) => ({ concurrency: { key: (input) => input?.vendor, limit } });
const byInvoice = { once: (input) => input };
const byPayment = { labels: ({ last }) => [last && `payment:${last}`] };

// A call reserves $1 for its answer, and costs $0.25.
const prices = { priced: { input: 0, output: 1000 } };
const calling = think({ model: 'priced', maxTokens: 1000, retries: 0 });
const answer = { ...ANSWER, model: 'priced', tokens: { ...ANSWER.tokens, output: 250 } };
const answering = { call: async () => answer };

function suite(newDatabase) {
  /** Its engines share a database and a clock. */
  function opener() {
    const [newStore, clock] = [newDatabase(), manualClock()];
    const open = async (workflows, options = {}) => {
      const store = newStore();
      const settings = { store, clock, prices, logger: silentLogger, lease: 400 * DAY, ...options };
      const engine = await createEngine({ workflows: [workflows].flat(), ...settings });
      onTestFinished(() => engine.close({ grace: 0 }));
      const run = async (...values) => engine.wait((await engine.start(...values)).id);
      return Object.assign(engine, { store, run, ended: (id) => engine.wait(id, { until: 'done' }) });
    };
    return Object.assign(open, { clock });
  }

  describe('concurrency', () => {
    test('admits the runs of one key in order of arrival, across engines', async () => {
      const [open, began] = [opener(), []];
      const workflow = flow({ note: work(({ n }) => void began.push(n)), waiting: until('GO') }, byVendor(2));
      const engines = [await open(workflow), await open(workflow)];
      const runs = [];
      for (let n = 0; n < 5; n++) runs.push(await engines[n % 2].run('flow', { vendor: 'v', n }));
      await engines[0].run('flow', { vendor: 'other', n: 'other key' });
      await engines[0].run('flow', { vendor: 'v', n: 'other tenant' }, { tenant: 't' });
      expect(began).toEqual([0, 1, 'other key', 'other tenant']);
      expect(runs.slice(2)).toMatchObject([IN_LINE, IN_LINE, IN_LINE]);
      expect(await codeOf(engines[0].send(runs[2].id, { type: 'GO' }))).toBe('event_not_accepted');

      await engines[1].cancel(runs[2].id);
      await engines[1].send(runs[0].id, { type: 'GO' });
      expect((await engines[0].wait(runs[3].id)).state).toBe('waiting');
      expect(await engines[0].wait(runs[4].id)).toEqual(runs[4]);
      expect(began.slice(4)).toEqual([3]);
      expect(await engines[0].store.shared.claims(runs[0].id)).toEqual([]);
    });

    test('counts the timers of the first state from the turn', async () => {
      const open = opener();
      const engine = await open(flow({ first: pause('1d'), waiting: until('GO') }, byVendor()));
      // The second start waits a second for the first one's commit.
      const later = gate();
      const { commit } = engine.store;
      vi.spyOn(engine.store, 'commit').mockImplementationOnce(async (commits) => {
        later.open(engine.start('flow', { vendor: 'v' }));
        await new Promise(setImmediate);
        open.clock.jump(1000);
        return commit(commits);
      });
      const first = await engine.start('flow', { vendor: 'v' });
      const second = await later.opened;
      expect([first.waitingFor, second]).toMatchObject([[{ type: 'timer' }], IN_LINE]);
      const now = open.clock.jump(3 * DAY);
      await engine.cancel(first.id);
      expect((await engine.wait(second.id)).waitingFor).toMatchObject([
        { at: new Date(now + DAY).toISOString() },
      ]);
    });

    test('puts a retry in line again, unless it is futile', async () => {
      const engine = await opener()(
        flow({ step: work(), waiting: until('GO'), last: work() }, { ...byVendor(), budget: { steps: 1 } }),
      );
      const [first, second] = [
        await engine.run('flow', { vendor: 'v' }),
        await engine.run('flow', { vendor: 'v' }),
      ];
      expect((await engine.send(first.id, { type: 'GO' })).error.code).toBe('budget_exceeded');
      await engine.wait(second.id);
      expect(await codeOf(engine.retry(first.id))).toBe('invalid_request');
      expect(await engine.retry(first.id, { budget: { steps: 2 } })).toMatchObject({
        ...IN_LINE,
        outcome: null,
        error: null,
      });
      await engine.cancel(second.id);
      expect((await engine.wait(first.id)).outcome).toBe('unverified');
    });

    test('does not cancel a retry in line without its compensation, unless by force', async () => {
      const failing = work(({ fails }) => fails && Promise.reject(new Error('Down.')));
      const undoing = (target) => ({
        invoke: { src: failing, input: ({ context }) => context.input, onDone: target },
        on: { 'keelson.cancel': 'end' },
      });
      const engine = await opener()(flow({ step: undoing, waiting: until('GO') }, byVendor()));
      const first = await engine.run('flow', { vendor: 'v', fails: true });
      await engine.run('flow', { vendor: 'v' });
      await engine.retry(first.id);
      await expect(engine.cancel(first.id)).rejects.toThrow('cannot undo');
      expect((await engine.cancel(first.id, { force: true })).status).toBe('done');
    });

    test('migrates a run that is in line, and keeps its place', async () => {
      const open = opener();
      const old = await open(flow({ before: work(), waiting: until('GO') }, byVendor()));
      const [first, second] = [
        await old.run('flow', { vendor: 'v' }),
        await old.run('flow', { vendor: 'v' }),
      ];
      await old.close();
      const migrate = ({ context }) => ({ state: 'after', context });
      const engine = await open(
        flow({ after: work(() => 'new'), waiting: until('GO') }, { ...byVendor(), version: 2, migrate }),
      );
      await vi.waitFor(async () =>
        expect(await engine.get(second.id)).toMatchObject({ ...IN_LINE, state: 'after' }),
      );
      await engine.cancel(first.id);
      expect(await engine.wait(second.id)).toMatchObject({ state: 'waiting', context: { last: 'new' } });
    });

    test('refuses a start whose key cannot be made', async () => {
      const engine = await opener()(flow({ waiting: until('GO') }, byVendor()));
      await expect(engine.start('flow', {})).rejects.toMatchObject({
        code: 'invalid_input',
        message: /concurrency key/,
      });
      expect((await engine.runs()).items).toEqual([]);
    });
  });

  describe('once', () => {
    async function twoPayments(options = {}) {
      const [open, held] = [opener(), heldCalls()];
      const engine = await open(flow({ pay: write(held.run, { ...byInvoice, ...options }) }));
      const first = await engine.start('flow', 'invoice 1');
      const call = await held.call(0);
      const second = await engine.run('flow', 'invoice 1');
      expect(second.waitingFor).toEqual([{ type: 'turn', for: 'once', state: 'pay' }]);
      return { engine, held, call, first, second, clock: open.clock };
    }
    const appliedBy = ({ id }) => ({
      error: { code: 'already_applied', details: { runId: id, key: 'invoice 1' } },
    });

    test('refuses the key to other runs, to their retries and past a prune, but not to another tenant', async () => {
      const { engine, held, call, first, second, clock } = await twoPayments();
      call.end('paid');
      expect(await engine.ended(second.id)).toMatchObject(appliedBy(first));
      await engine.retry(second.id);
      expect(await engine.wait(second.id)).toMatchObject(appliedBy(first));
      clock.jump(1000);
      expect(await engine.prune({ olderThan: 0 })).toBe(2);
      expect(await engine.run('flow', 'invoice 1')).toMatchObject(appliedBy(first));
      expect(held.calls).toHaveLength(1);
      await engine.start('flow', 'invoice 1', { tenant: 't' });
      expect((await held.call(1)).ctx.tenant).toBe('t');
    });

    test('frees the key after a throw', async () => {
      const { engine, held, call, first, second } = await twoPayments();
      call.fail(new Error('Declined.'));
      (await held.call(1)).end('paid');
      expect((await engine.ended(second.id)).output).toBe('paid');
      await engine.retry(first.id);
      expect(await engine.wait(first.id)).toMatchObject(appliedBy(second));
    });

    test('keeps the key between the attempts of one visit', async () => {
      const { engine, held, call, first, second, clock } = await twoPayments({
        idempotent: true,
        retries: 1,
      });
      call.fail(new Error('ECONNRESET'));
      await vi.waitFor(async () =>
        expect((await engine.get(first.id)).waitingFor).toMatchObject([{ retry: true }]),
      );
      clock.jump(DAY);
      const again = await held.call(1);
      expect(again.ctx.runId).toBe(first.id);
      again.end('paid');
      expect(await engine.ended(second.id)).toMatchObject(appliedBy(first));
    });

    test('binds the effects that were queued before it was deployed', async () => {
      const [open, paid] = [opener(), []];
      const paying = (options) => flow({ pay: write((invoice) => void paid.push(invoice), options) });
      const old = await open(paying({}), { worker: 'none' });
      const queued = [await old.start('flow', 'a'), await old.start('flow', 'a')];
      const engine = await open(paying(byInvoice));
      for (const { id } of queued) await engine.ended(id);
      expect(paid).toEqual(['a']);
    });

    test.each([true, false])('keeps others waiting until a settlement as applied: %s', async (applied) => {
      const { engine, held, call, first, second } = await twoPayments();
      call.fail(new StepError('No answer.', { uncertain: true }));
      await engine.wait(first.id);
      await engine.cancel(first.id);
      expect(await engine.wait(second.id)).toEqual(second);
      await engine.settle(first.id, { applied });
      if (!applied) (await held.call(1)).end('paid');
      expect(await engine.ended(second.id)).toMatchObject(applied ? appliedBy(first) : { output: 'paid' });
    });

    test('keeps the key after a timeout, for further attempts of that same visit alone', async () => {
      const { engine, held, first, second, clock } = await twoPayments({ idempotent: true, timeout: '5s' });
      clock.jump(5000);
      expect(await engine.ended(second.id)).toMatchObject(appliedBy(first));
      expect((await engine.ended(first.id)).error.code).toBe('step_timeout');
      await engine.retry(first.id);
      (await held.call(1)).fail(new Error('Declined.'));
      await engine.ended(first.id);
      expect(await engine.run('flow', 'invoice 1')).toMatchObject(appliedBy(first));
    });

    test('keeps the key after an invalid output, until a person says that it was not applied', async () => {
      const { engine, held, call, first, second } = await twoPayments({ output: z.string() });
      call.end(7);
      expect(await engine.ended(second.id)).toMatchObject(appliedBy(first));
      await engine.retry(first.id);
      await engine.settle(first.id, { applied: false });
      (await held.call(1)).fail(new Error('Declined.'));
      await engine.ended(first.id);
      await engine.retry(second.id);
      expect((await held.call(2)).ctx.runId).toBe(second.id);
    });

    test('applies one of many equal items and runs that race on two engines', async () => {
      const [open, paid] = [opener(), []];
      const workflow = flow({
        all: each(
          write((invoice) => void paid.push(invoice), byInvoice),
          3,
        ),
      });
      const engines = [await open(workflow), await open(workflow)];
      const started = await Promise.all(
        Array.from({ length: 20 }, (_, n) => engines[n % 2].start('flow', ['a', 'a'])),
      );
      for (const { id } of started) expect((await engines[0].ended(id)).outcome).toBe('failed');
      expect(paid).toEqual(['a']);
    });
  });

  describe('spend', () => {
    const over = {
      retryable: true,
      error: { code: 'budget_exceeded', details: { limit: 'spend' } },
      usage: { modelCalls: 0, usd: 0 },
    };

    test('makes a call wait for reservations, and stops the run whose call cannot fit', async () => {
      const [open, held] = [opener(), heldCalls()];
      const options = {
        model: { call: held.run },
        spend: [{ usd: 1.25, per: 'day', timezone: 'Asia/Tokyo' }],
      };
      const [one, other] = [await open(flow({ calling }), options), await open(flow({ calling }), options)];
      await one.start('flow');
      const first = await held.call(0);
      const second = await other.start('flow');
      await vi.waitFor(async () =>
        expect((await one.get(second.id)).waitingFor).toMatchObject([{ type: 'turn', for: 'spend' }]),
      );
      expect(held.calls).toHaveLength(1);
      expect((await other.spend())[0].buckets).toEqual([{ name: null, spent: 0, reserved: 1 }]);
      first.end(answer);
      (await held.call(1)).end(answer);
      await one.ended(second.id);

      const third = await one.run('flow');
      expect(third).toMatchObject(over);
      expect(third.error.message).toContain(
        'could cost $1, and $0.5 of the $1.25 for all runs in 2090-01-01 is spent',
      );
      // It is 09:00 in Tokyo.
      open.clock.jump(15 * 3_600_000 - 1);
      await one.retry(third.id, { budget: { usd: 100 } });
      expect(await one.wait(third.id)).toMatchObject(over);
      open.clock.jump(1);
      await one.retry(third.id);
      (await held.call(2)).end(answer);
      expect((await one.ended(third.id)).outcome).toBe('unverified');
    });

    test('keeps every limit at once, with one bucket for each tenant and one for runs without', async () => {
      const spend = [
        { usd: 1.5, per: 'day', by: 'tenant' },
        { usd: 2.75, per: 'month' },
      ];
      const open = opener();
      const engines = [
        await open(flow({ calling }), { model: answering, spend }),
        await open(flow({ calling }), { model: answering, spend }),
      ];
      const spentBy = async (tenant) => {
        const runs = await Promise.all(
          Array.from({ length: 8 }, (_, n) => engines[n % 2].run('flow', n, { tenant })),
        );
        return runs.reduce((sum, { usage }) => sum + usage.usd, 0);
      };
      expect([await spentBy('a'), await spentBy(undefined), await spentBy('b')]).toEqual([0.75, 0.75, 0.5]);
      const bucket = (name, spent) => ({ name, spent, reserved: 0 });
      const day = { usd: 1.5, per: 'day', by: 'tenant', timezone: 'UTC', period: '2090-01-01' };
      expect(await engines[0].spend()).toEqual([
        { ...day, buckets: [bucket('a', 0.75), bucket(null, 0.75), bucket('b', 0.5)] },
        { usd: 2.75, per: 'month', by: null, timezone: 'UTC', period: '2090-01', buckets: [bucket(null, 2)] },
      ]);
      expect(await engines[0].spend({ tenant: 'b' })).toEqual([{ ...day, buckets: [bucket('b', 0.5)] }]);
      expect(await engines[0].spend({ tenant: 'c' })).toEqual([{ ...day, buckets: [bucket('c', 0)] }]);
      open.clock.jump(86_400_000);
      expect(await engines[0].spend()).toMatchObject([{ buckets: [] }, { buckets: [{ spent: 2 }] }]);
    });

    test('lets calls in flight finish before it stops their run, and charges one that is cut off', async () => {
      const [open, held] = [opener(), heldCalls()];
      const costly = think({ model: 'priced', maxTokens: 3000 });
      const both = () => ({
        invoke: [calling, costly].map((src) => ({ src, input: () => null })),
        on: { GO: 'end' },
      });
      const workflows = [flow({ both }, { name: 'both' }), flow({ calling })];
      const engine = await open(workflows, { model: { call: held.run }, spend: [{ usd: 2, per: 'day' }] });
      const { id } = await engine.start('both');
      const call = await held.call(0);
      call.end(answer);
      expect(await engine.ended(id)).toMatchObject({
        error: over.error,
        usage: { usd: 0.25, modelCalls: 1 },
      });
      const cut = await engine.start('flow');
      await held.call(1);
      await engine.cancel(cut.id);
      expect((await engine.run('flow')).error.message).toContain('$1.25 of the $2');
    });

    test.each([[[]], [[{ usd: 100, per: 'day' }]]])(
      'binds the calls that were queued under %j',
      async (spend) => {
        const open = opener();
        const old = await open(flow({ calling }), { model: answering, spend, worker: 'none' });
        const { id } = await old.start('flow');
        await open(flow({ calling }), { model: answering, spend: [{ usd: 0.5, per: 'day' }] });
        expect(await old.ended(id)).toMatchObject(over);
      },
    );

    test("lets no tenant hold up another, and takes a call that has waited past midnight as the new day's", async () => {
      const [open, held] = [opener(), heldCalls()];
      const spend = [
        { usd: 2, per: 'month' },
        { usd: 1, per: 'day', by: 'tenant' },
      ];
      const patient = think({ model: 'priced', maxTokens: 1000, timeout: '2d' });
      const workflow = flow({ patient }, { budget: { time: Infinity } });
      const engine = await open(workflow, { model: { call: held.run }, spend });
      await engine.start('flow', 0, { tenant: 'a' });
      const first = await held.call(0);
      const waiting = await engine.start('flow', 1, { tenant: 'a' });
      await engine.start('flow', 2, { tenant: 'b' });
      (await held.call(1)).end(answer);
      open.clock.jump(DAY);
      first.end(answer);
      (await held.call(2)).end(answer);
      expect((await engine.ended(waiting.id)).outcome).toBe('unverified');
    });

    test('keeps the wider limit for a call whose neighbour the narrower one has refused', async () => {
      const costly = think({ model: 'priced', maxTokens: 3000 });
      const both = () => ({
        invoke: [calling, costly].map((src) => ({ src, input: () => null })),
        on: { GO: 'end' },
      });
      const spend = [
        { usd: 2, per: 'day', by: 'tenant' },
        { usd: 0.5, per: 'day' },
      ];
      const engine = await opener()(flow({ both }), { model: answering, spend });
      expect(await engine.ended((await engine.start('flow')).id)).toMatchObject(over);
    });

    test('refuses a model without a price', async () => {
      const workflow = flow({ calling: think({ model: 'unpriced' }) }, { budget: { usd: Infinity } });
      const engine = await opener()(workflow, { model: answering, spend: [{ usd: 1, per: 'day' }] });
      expect(await codeOf(engine.start('flow'))).toBe('unknown_price');
    });
  });

  describe('held events', () => {
    const paying = (run = (input) => input) =>
      flow({ pay: work(run), waiting: until('PAID'), again: until('PAID') }, byPayment);
    const early = { labels: ['payment:p1'], hold: '1h', key: 'k' };
    const received = async (engine, id) =>
      (await engine.log(id)).filter(({ type }) => type === 'event.received');

    test('gives an early event to the run that comes, once', async () => {
      const open = opener();
      const [api, engine] = [await open(paying(), { worker: 'none' }), await open(paying())];
      const heldUntil = new Date(open.clock.now() + 3_600_000).toISOString();
      for (const _ of [1, 2])
        expect(await api.deliver('flow', { type: 'PAID' }, early)).toEqual({ run: null, heldUntil });
      expect(await codeOf(api.deliver('flow', { type: 'PAID', other: 1 }, early))).toBe('key_reused');

      const run = await engine.run('flow', 'p1');
      expect(run.state).toBe('again');
      expect((await api.deliver('flow', { type: 'PAID' }, early)).run.id).toBe(run.id);
      await engine.cancel(run.id);
      expect((await engine.run('flow', 'p1')).state).toBe('waiting');
      expect(await received(engine, run.id)).toHaveLength(1);
    });

    test('keeps an event from another tenant, and drops it when its time has passed', async () => {
      const open = opener();
      const engine = await open(paying());
      await engine.deliver('flow', { type: 'PAID' }, { ...early, tenant: 'a' });
      expect((await engine.run('flow', 'p1', { tenant: 'b' })).state).toBe('waiting');
      open.clock.jump(3_600_000);
      expect((await engine.run('flow', 'p1', { tenant: 'a' })).state).toBe('waiting');
      expect((await engine.deliver('flow', { type: 'PAID' }, { ...early, tenant: 'a' })).run.state).toBe(
        'again',
      );
    });

    test('keeps the order of events that come while their run gets there', async () => {
      const open = opener();
      const states = Object.fromEntries([1, 2].map((n) => [`waiting${n}`, until('PAID')]));
      const workflow = flow({ pay: work((input) => input), ...states }, { labels: ({ input }) => [input] });
      const [api, engine] = [await open(workflow, { worker: 'none' }), await open(workflow)];
      const deliver = (n) => api.deliver('flow', { type: 'PAID', n }, { labels: ['p'], hold: '1h' });
      await deliver(1);
      // The run comes just after the first event has been passed over.
      engine.store.shared = { ...engine.store.shared, held: async () => [] };
      const run = await engine.run('flow', 'p');
      vi.spyOn(api.store, 'runs').mockResolvedValueOnce({ items: [], next: null });
      await deliver(2);
      expect((await received(engine, run.id)).map(({ event }) => event.n)).toEqual([1, 2]);
    });

    test('keeps the order when the run is started in the middle of a delivery', async () => {
      const open = opener();
      const workflow = flow({ first: until('PAID'), second: until('PAID') }, { labels: () => ['p'] });
      const [api, starter] = [await open(workflow), await open(workflow, { worker: 'none' })];
      const deliver = (n) => api.deliver('flow', { type: 'PAID', n }, { labels: ['p'], hold: '1h' });
      await deliver(1);
      // The engine that starts the run is slow to offer it the first event.
      starter.store.shared = { ...starter.store.shared, held: async () => [] };
      vi.spyOn(api.store, 'runs').mockImplementationOnce(async (filter) => {
        await starter.start('flow');
        return api.store.runs(filter);
      });
      const { run } = await deliver(2);
      expect((await received(api, run.id)).map(({ event }) => event.n)).toEqual([1, 2]);
    });

    test('takes each event once when two engines deliver it while its run gets there', async () => {
      const open = opener();
      const engines = [await open(paying()), await open(paying())];
      await Promise.all(
        Array.from({ length: 30 }, async (_, n) => {
          const deliver = (engine) =>
            engine.deliver('flow', { type: 'PAID' }, { labels: [`payment:p${n}`], hold: '1h', key: `k${n}` });
          const [{ id }] = await Promise.all([
            engines[0].start('flow', `p${n}`),
            ...engines.map(deliver),
            deliver(engines[0]),
          ]);
          expect((await engines[1].wait(id)).state).toBe('again');
          expect(await received(engines[0], id)).toHaveLength(1);
        }),
      );
    });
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

test('runs in line write nothing and are not read, for a day', async () => {
  const { open, advance } = cluster();
  const engine = await open(flow({ waiting: until('GO') }, byVendor()), { lease: '1h' });
  for (let n = 0; n < 5; n++) await engine.start('flow', { vendor: 'v' });
  await advance('1s');
  const calls = ['commit', 'read'].map((name) => vi.spyOn(engine.store, name));
  await advance('1d');
  for (const spy of calls) expect(spy).not.toHaveBeenCalled();
});

test('a sweep delivers the event whose run got there just before a crash', async () => {
  const { open, advance } = cluster();
  const workflow = flow({ waiting: until('PAID') }, { labels: () => ['payment:p1'] });
  const crashing = await open(workflow);
  await crashing.deliver('flow', { type: 'PAID' }, { labels: ['payment:p1'], hold: '1h' });
  const survivor = await open(workflow);
  crashing.store.shared = { ...crashing.store.shared, held: async () => (crashing.kill(), []) };
  const { id } = await crashing.start('flow');
  await advance('1s');
  expect((await survivor.get(id)).status).toBe('waiting');
  await advance('10s');
  expect((await survivor.get(id)).status).toBe('done');
});

test('a held event that cannot be read is reported, and holds up no other', async () => {
  const { open, store, logged } = cluster();
  const engine = await open(flow({ waiting: until('PAID') }, { labels: () => ['p'] }));
  await store.shared.hold({ id: 'damaged', workflow: 'flow', labels: ['p'], until: 9e15, body: '{' }, 0);
  await engine.deliver('flow', { type: 'PAID' }, { labels: ['p'], hold: '1h' });
  expect((await engine.wait((await engine.start('flow')).id)).status).toBe('done');
  expect(logged).toMatchObject([{ message: 'A held event cannot be delivered' }]);
});

test('labels follow the context, and a fault in them is logged and stops nothing', async () => {
  const labels = ({ last }) =>
    last === 'throw' ? last.no.such : [last && `at:${last}`, 'x'.repeat(last === 'long' ? 201 : 1)];
  const steps = Object.fromEntries(['one', 'throw', 'long'].map((name) => [name, work(() => name)]));
  const engine = await cluster().open(flow(steps, { labels }));
  const run = await engine.wait((await engine.start('flow')).id);
  expect(run).toMatchObject({ outcome: 'unverified', labels: ['at:long'] });
  expect((await engine.runs({ labels: ['at:one'] })).items).toEqual([]);
  const faults = (await engine.log(run.id)).filter(({ type }) => type === 'labels.failed');
  expect(faults).toMatchObject([{ message: /It threw/ }, { message: /1 to 200 characters/ }]);
});

test('a deploy that adds labels labels the runs that wait', async () => {
  const { open } = cluster();
  const old = await open(flow({ waiting: until('GO') }));
  const { id } = await old.start('flow');
  await old.close();
  const engine = await open(flow({ waiting: until('GO') }, { labels: () => ['new'] }));
  await vi.waitFor(async () =>
    expect((await engine.runs({ labels: ['new'] })).items).toMatchObject([{ id }]),
  );
});

test('a store of the first release is refused, by name, for what it cannot do', async () => {
  const { open, store } = cluster();
  const { shared: _, ...methods } = store;
  const old = { store: { ...methods, close: async () => {} } };
  const plain = flow({ waiting: until('GO') });
  const needs = {
    concurrency: [flow({ step: work() }, byVendor())],
    once: [
      flow({
        all: each(
          write(() => {}, byInvoice),
          1,
        ),
      }),
    ],
    labels: [flow({ step: work() }, byPayment)],
    spend: [plain, { spend: [{ usd: 1, per: 'day' }] }],
    encryption: [plain, { encryption: { keys: ['a'.repeat(43)] } }],
  };
  for (const [feature, [workflow, options]] of Object.entries(needs))
    await expect(open(workflow, { ...old, ...options })).rejects.toThrow(`uses ${feature},`);
  const engine = await open(plain, old);
  await engine.start('flow', 1, { key: 'k' });
  await expect(engine.start('flow', 1, { tenant: 'a' })).rejects.toThrow('uses tenant,');
  await expect(engine.runs({ tenant: 'a' })).rejects.toThrow('uses tenant,');
  await expect(engine.deliver('flow', { type: 'GO' }, { labels: ['x'] })).rejects.toThrow('uses deliver,');
  expect(await codeOf(engine.get('flow@a:k'))).toBe('run_not_found');
});

test.each([
  [{ usd: -1, per: 'day' }, 'usd must be'],
  [{ usd: 1, per: 'week' }, 'per is'],
  [{ usd: 1, per: 'day', by: 'user' }, 'by is'],
  [{ usd: 1, per: 'day', timezone: 'Paris' }, 'IANA'],
  [{ usd: 1, per: 'day', timeZone: 'UTC' }, 'not an option'],
])('spend refuses %j', async (limit, message) => {
  await expect(cluster().open([], { spend: [limit] })).rejects.toThrow(message);
});

test("a child's concurrency is refused, not ignored", () => {
  expect(() => flow({ child: flow({ step: work() }, { name: 'inner', ...byVendor() }) })).toThrow(
    'child "inner" has concurrency',
  );
});

describe('after a deploy', () => {
  const reviewing = (state, count, options) =>
    flow({ [state]: ask({ count, eligible: ({ name }) => name !== 'eve' }) }, options);
  const inboxOf = async (engine, name) => (await engine.approvals({ approver: { name } })).items;

  async function signedByAnn(deployed) {
    const { open } = cluster();
    const old = await open(reviewing('review', 2));
    const [{ id }] = (await old.wait((await old.start('flow', 1)).id)).waitingFor;
    await old.decide(id, { decision: 'approve', by: 'ann' });
    await old.close();
    return { id, engine: await open(deployed) };
  }

  test('that renames its state, an approval is in the same inboxes', async () => {
    const migrate = ({ context }) => ({ state: 'checking', context });
    const { engine } = await signedByAnn(reviewing('checking', 2, { version: 2, migrate }));
    await vi.waitFor(async () => expect(await inboxOf(engine, 'bob')).toMatchObject([{ state: 'checking' }]));
    expect(await inboxOf(engine, 'eve')).toEqual([]);
    expect((await engine.approvals({ search: 'checking' })).items).toHaveLength(1);
  });

  test.each([3, undefined])(
    'that sets the count to %s, lists and the approval itself give it',
    async (count) => {
      const { engine, id } = await signedByAnn(flow({ review: ask({ count }) }));
      const { items } = await engine.approvals();
      expect([items[0].count, (await engine.approval(id)).count]).toEqual([count ?? 1, count ?? 1]);
    },
  );

  test('that lowers the count, a signer can complete the approval', async () => {
    const { engine, id } = await signedByAnn(reviewing('review', 1));
    expect(await inboxOf(engine, 'ann')).toHaveLength(1);
    expect((await engine.decide(id, { decision: 'approve', by: 'ann' })).outcome).toBe('verified');
  });
});
