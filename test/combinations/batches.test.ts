import { chart, check, effect, llm, workflow } from 'keelson';
import { backtest } from 'keelson/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { cluster } from '../engine/cluster.ts';
import { ask, flow, think } from '../support/engine-flows.ts';

const HOUR = 3_600_000;
const NO_TOKENS = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const Letter = z.object({ text: z.string() });
const Amount = z.object({ amount: z.number() });

/** A call reserves $1 and costs $0.25. In a batch both are half. */
const prices = { priced: { input: 0, output: 1000 } };
const saying = (answer) => ({
  type: 'answer',
  model: 'priced',
  content: [{ type: 'text', text: JSON.stringify(answer) }],
  stop: 'end',
  tokens: { ...NO_TOKENS, output: 250 },
});

function refund({ most = 100, prompt = ({ text }) => text, usd = 5 } = {}) {
  const actors = {
    read: llm({ input: Letter, output: Amount, model: 'priced', maxTokens: 1000, timeout: '1m', prompt }),
    verify: check({ input: Amount, run: ({ amount }) => ({ pass: amount > 0 }) }),
    pay: effect({ input: Amount, output: z.void(), run: ({ amount }, { deps }) => deps.paid.push(amount) }),
  };
  const isTooMuch = ({ context }) => context.amount > most;
  const machine = chart({ input: Letter, actors }).createMachine({
    initial: 'reading',
    states: {
      reading: { invoke: { src: 'read', onDone: 'verifying' } },
      verifying: { invoke: { src: 'verify', onDone: [{ guard: isTooMuch, target: 'declined' }, 'paying'] } },
      paying: { invoke: { src: 'pay', onDone: 'paid' } },
      paid: { type: 'final' },
      declined: { type: 'final' },
    },
  });
  return workflow({ name: 'refund', budget: { usd, time: '1m' }, machine });
}

/** An engine at 20:00. Its model reads a letter as a number, once it has given the letter's `mishaps`. */
async function desk({ mishaps = {}, ...first } = {}) {
  const { open, clock, advance } = cluster('2030-03-02T20:00:00Z');
  const [paid, batches] = [[], []];
  function answerTo({ messages }) {
    const { text } = messages[0].content[0];
    return mishaps[text]?.shift() ?? saying({ amount: Number(text) });
  }
  const model = {
    call: async (request) => answerTo(request),
    batches: {
      submit: async (calls) => ({ type: 'submitted', id: String(batches.push({ calls }) - 1) }),
      results: async (id) => batches[id].results ?? 'pending',
    },
  };
  const it = {
    paid,
    batches,
    engine: undefined,
    async restart(options = first) {
      it.engine?.kill();
      it.engine = await open(refund(), { model, prices, deps: { paid }, ...options });
    },
    /** Time passes, and then enough more to gather a batch. */
    async pass(ms = 0) {
      clock.jump(ms);
      await advance('6s');
    },
    async start(text, options = {}) {
      const { id } = await it.engine.start('refund', { text }, options);
      await advance(100);
      return id;
    },
    async endBatches() {
      for (const batch of batches)
        batch.results ??= batch.calls.map(({ id, request }) => ({ id, result: answerTo(request) }));
      await it.pass(HOUR / 6);
    },
    spent: async () =>
      (await it.engine.spend()).map(({ buckets: [{ spent, reserved }] }) => [spent, reserved]),
  };
  await it.restart();
  return it;
}

test('a backtest follows batched runs through a restart, a repair, a retry, a cancel and a fork', async () => {
  const it = await desk({
    spend: [{ usd: 100, per: 'month' }],
    mishaps: {
      20: [saying({ amount: 'twenty' })],
      30: [{ type: 'unavailable', message: 'Expired.', tokens: NO_TOKENS }],
      40: [{ type: 'rejected', message: 'Cancelled.', tokens: NO_TOKENS }],
    },
  });
  const ids = {};
  for (const text of ['10', '20', '30', '40', '50', '200']) ids[text] = await it.start(text, { batch: true });
  await it.pass();
  await it.restart();
  await it.engine.cancel(ids[50]);
  await it.pass(20 * HOUR);
  await it.endBatches();
  await it.engine.retry(ids[40]);
  const fork = await it.engine.fork(ids[200], { at: 'reading' });
  await it.pass();
  await it.endBatches();
  await it.start('60', { batch: true });
  await it.pass();

  const submitted = () => it.batches.flatMap(({ calls }) => calls).length;
  const costs = await Promise.all([...Object.values(ids), fork.id].map((id) => it.engine.get(id)));
  expect(costs.map(({ outcome, usage }) => [outcome, usage.usd])).toEqual([
    ['verified', 0.125],
    ['verified', 0.25],
    ['verified', 0.125],
    ['verified', 0.125],
    ['incomplete', 0.5],
    ['verified', 0.125],
    ['verified', 0.125],
  ]);
  expect([await it.spent(), (await it.engine.stats('refund')).usd]).toEqual([[[1.375, 0.5]], 1.375]);

  const under = (changes) => backtest({ workflows: [refund(changes)], from: it.engine, prices });
  expect(await under({})).toMatchObject({ runs: 8, same: 8, usd: 0 });
  expect(await under({ most: 15 })).toMatchObject({
    changed: [30, 20].map((text) => ({ id: ids[text], before: 'paying', after: 'declined' })),
    // One retry of a batched run may have covered several failures, which leaves a doubt.
    undecided: [{ id: ids[40] }],
  });
  expect(await under({ prompt: () => 'Another' })).toMatchObject({ changed: [], undecided: { length: 6 } });
  // A batched call reserves $0.50, so only the repair no longer fits.
  expect((await under({ usd: 0.6 })).changed).toMatchObject([{ id: ids[20], after: 'stops at budget.usd' }]);
  expect([it.paid.sort(), submitted()]).toEqual([[10, 20, 30, 40], 11]);
});

test('a backtest counts the direct calls of a batched run at their full price', async () => {
  const { open, advance } = cluster();
  const asking = (model) => think({ model, maxTokens: 1000 });
  const mixed = (usd) =>
    flow({ direct: asking('far/priced'), batched: asking('priced') }, { budget: { usd } });
  const options = {
    model: { batches: { submit: async () => ({ type: 'submitted', id: 'batch' }) } },
    providers: { far: { call: async () => saying({ ok: true }) } },
    prices: { ...prices, 'far/priced': prices.priced },
  };
  async function startedUnder(usd) {
    const engine = await open(mixed(usd), options);
    const { id } = await engine.start('flow', null, { batch: true });
    await advance('6s');
    return { engine, run: await engine.get(id) };
  }
  const { engine } = await startedUnder(5);
  const { changed } = await backtest({ workflows: [mixed(0.8)], from: engine, prices: options.prices });
  engine.kill();
  expect((await startedUnder(0.8)).run.error).toMatchObject({ code: 'budget_exceeded', state: 'direct' });
  expect(changed).toMatchObject([{ state: 'direct', after: 'stops at budget.usd' }]);
});

test('a backtest does not call a run changed that was cancelled while it collected its batch', async () => {
  const { open, advance } = cluster();
  const both = () => ({ invoke: [{ src: think() }, { src: ask() }], on: { GO: 'end' } });
  const workflows = [flow({ both })];
  const batches = { submit: async () => ({ type: 'submitted', id: 'batch' }) };
  const engine = await open(workflows, { model: { batches } });
  const { id } = await engine.start('flow', null, { batch: true });
  await advance('6s');
  const [request] = (await engine.approvals()).items;
  expect((await engine.decide(request.id, { decision: 'reject' })).status).toBe('waiting');
  await advance('1s');
  expect((await engine.cancel(id)).outcome).toBe('incomplete');
  expect(await backtest({ workflows, from: engine })).toMatchObject({ runs: 1, changed: [] });
});

describe('a call that waits for the spend that a batch has reserved', () => {
  const daily = { usd: 1.25, per: 'day' };

  async function waiting(spend) {
    const it = await desk({ spend });
    await it.start('10', { batch: true });
    const id = await it.start('20');
    await it.pass();
    expect((await it.engine.get(id)).waitingFor).toMatchObject([{ for: 'spend' }]);
    return it;
  }

  test('and one that comes after midnight do not wait for each other for ever', async () => {
    const it = await waiting([daily, { usd: 2, per: 'month' }]);
    // No worker is up at midnight, so the new call is the first to claim the new day.
    await it.restart({ worker: 'own', spend: [daily, { usd: 2, per: 'month' }] });
    await it.pass(5 * HOUR);
    await it.start('30');
    await it.restart();
    await it.endBatches();
    expect([it.paid.sort(), await it.spent()]).toEqual([
      [10, 20, 30],
      [
        [0.5, 0],
        [0.625, 0],
      ],
    ]);
  });

  test('goes on at midnight, and the batch is charged to the day before', async () => {
    const it = await waiting([daily]);
    await it.pass(5 * HOUR);
    expect(it.paid).toEqual([20]);
    await it.endBatches();
    expect([it.paid, await it.spent()]).toEqual([[20, 10], [[0.25, 0]]]);
  });

  test('goes on under a higher limit, and holds up no later call', async () => {
    const it = await waiting([daily]);
    await it.restart({ spend: [{ usd: 100, per: 'day' }] });
    await it.start('30');
    await it.pass();
    expect([it.paid.sort(), await it.spent()]).toEqual([[20, 30], [[0.5, 0.5]]]);
  });
});
