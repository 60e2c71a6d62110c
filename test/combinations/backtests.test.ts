import { backtest } from 'keelson/testing';
import { expect, test } from 'vitest';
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
