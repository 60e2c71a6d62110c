import { backtest } from 'keelson/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { cluster } from '../engine/cluster.ts';
import { ANSWER, ask, flow, think, work } from '../support/engine-flows.ts';

test('unchanged code does not call a fork changed that is in line, or was cancelled there', async () => {
  const { open, advance } = cluster();
  const workflows = [
    flow({ reading: work(), reviewing: ask() }, { concurrency: { key: () => 'all', limit: 1 } }),
  ];
  const engine = await open(workflows);
  const source = await engine.start('flow', null);
  await advance('1s');
  await engine.fork(source.id, { at: 'reviewing' });
  await engine.cancel((await engine.fork(source.id, { at: 'reviewing' })).id);
  expect((await backtest({ workflows, from: engine })).changed).toEqual([]);
});

test('a lower budget is not called the same for a run that spend stopped, and that was retried as it was', async () => {
  const { open, advance } = cluster();
  // The call reserves $1.
  const prices = { priced: { input: 0, output: 1000 } };
  const under = (usd) => flow({ asking: think({ model: 'priced', maxTokens: 1000 }) }, { budget: { usd } });
  const options = { prices, model: { call: async () => ({ ...ANSWER, model: 'priced' }) } };
  const capped = await open(under(5), { ...options, spend: [{ usd: 0.1, per: 'day' }] });
  const { id } = await capped.start('flow', null);
  await advance('1s');
  capped.kill();
  const engine = await open(under(5), options);
  await engine.retry(id);
  await advance('1s');
  expect((await engine.get(id)).outcome).toBe('unverified');
  expect(await backtest({ workflows: [under(0.4)], from: engine, prices })).toMatchObject({
    runs: 1,
    same: 0,
  });
});

test('a lower budget.steps is not the same for a run whose retry set no budget', async () => {
  const { open, advance } = cluster();
  let calls = 0;
  const a = work(() => (calls++ === 0 ? Promise.reject(new Error('Away.')) : 1), { retries: 0 });
  const steps = { a, b: work(), c: work(), d: work() };
  const engine = await open(flow(steps, { budget: { steps: 10 } }));
  const retried = await engine.start('flow', null);
  await advance('1s');
  await engine.retry(retried.id);
  const plain = await engine.start('flow', null);
  await advance('1s');
  const { changed, undecided } = await backtest({
    workflows: [flow(steps, { budget: { steps: 2 } })],
    from: engine,
  });
  expect([...changed, ...undecided].map(({ id }) => id).sort()).toEqual([plain.id, retried.id].sort());
});

test("a fork's given output is not refused by the schema that has just made it", async () => {
  const { open, advance } = cluster();
  const output = z.object({
    amount: z
      .number()
      .max(100)
      .overwrite((dollars) => dollars * 100),
  });
  const engine = await open(flow({ a: work(() => ({ amount: 1 }), { output }), b: work() }));
  const source = await engine.start('flow', null);
  await advance('1s');
  const fork = await engine.fork(source.id, { at: 'a', output: { amount: 40 } });
  await advance('1s');
  expect((await engine.get(fork.id)).error).toBeNull();
});
