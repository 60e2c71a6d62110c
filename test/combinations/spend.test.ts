import { describe, expect, test } from 'vitest';
import { cluster, outage } from '../engine/cluster.ts';
import { flow, heldCalls, think, write } from '../support/engine-flows.ts';

/** A call reserves $1 and costs $0.01. In a batch both are half. */
const prices = { priced: { input: 0, output: 1000 } };
const ANSWER = {
  type: 'answer',
  model: 'priced',
  content: [{ type: 'text', text: '{"ok":true}' }],
  stop: 'end',
  tokens: { input: 0, output: 10, cacheRead: 0, cacheWrite: 0 },
};
const asking = () => think({ model: 'priced', maxTokens: 1000, prompt: (name) => String(name) });
const daily = { usd: 1.25, per: 'day' };
const budget = { usd: 5, time: '1d' };

function desk(start, workflows = [flow({ asking: asking() }, { budget })]) {
  const [it, asked] = [cluster(start), []];
  const model = {
    call: async ({ messages }) => (asked.push(messages[0].content[0].text), ANSWER),
    batches: { submit: async () => ({ type: 'submitted', id: 'batch' }), results: async () => 'pending' },
  };
  return { ...it, asked, open: (options) => it.open(workflows, { model, prices, ...options }) };
}

describe('a call that waits for the spend that a batch has reserved', () => {
  test("goes on at midnight in a process with worker: 'own'", async () => {
    const { open, advance, asked } = desk('2030-03-02T23:58:00Z');
    const engine = await open({ worker: 'own', spend: [daily] });
    await engine.start('flow', 'batched', { batch: true });
    await advance('6s');
    const { id } = await engine.start('flow', 'direct');
    await advance('6s');
    expect((await engine.get(id)).waitingFor).toMatchObject([{ for: 'spend' }]);
    await advance('10m');
    expect(asked).toEqual(['direct']);
  });

  test('follows a higher limit after a rolling deploy, and holds up no later call', async () => {
    const { open, advance, asked } = desk('2030-03-02T08:00:00Z');
    const old = await open({ spend: [daily] });
    await old.start('flow', 'batched', { batch: true });
    await advance('6s');
    const raised = await open({ spend: [{ usd: 100, per: 'day' }] });
    await advance('1m');
    await old.start('flow', 'through the old');
    await advance('1s');
    old.kill();
    await raised.start('flow', 'through the new');
    await advance('10m');
    expect(asked.sort()).toEqual(['through the new', 'through the old']);
  });

  test('keeps its place in line over midnight', async () => {
    const { open, advance, asked } = desk('2030-03-02T23:59:25Z');
    const engine = await open({ spend: [daily] });
    await engine.start('flow', 'batched', { batch: true });
    await advance('6s');
    await engine.start('flow', 'early');
    for (let second = 0; second < 31; second++) await advance('1s');
    for (const name of ['late 1', 'late 2']) {
      await engine.start('flow', name);
      await advance('1s');
    }
    await advance('1m');
    expect(asked).toEqual(['early', 'late 1', 'late 2']);
  });
});

test("a sweep after an outage of the store leaves another worker's effect in flight alone", async () => {
  const bank = heldCalls();
  const both = () => ({
    invoke: [{ src: write(bank.run, { timeout: '1h' }) }, { src: asking() }],
    on: { GO: 'end' },
  });
  const workflows = [flow({ asking: asking() }, { budget }), flow({ both }, { name: 'both', budget })];
  const { open, advance } = desk('2030-03-02T23:59:20Z', workflows);
  const owner = await open({ spend: [daily] });
  await owner.start('flow', 'batched', { batch: true });
  await advance('6s');
  const { id } = await owner.start('both', 'x');
  await advance('1s');
  const other = await open({ spend: [daily] });
  expect([bank.calls.length, (await other.get(id)).waitingFor[0]]).toMatchObject([1, { for: 'spend' }]);

  const cut = ({ store }) => {
    const whole = { ...store };
    for (const [name, value] of Object.entries(store)) if (typeof value === 'function') store[name] = outage;
    return () => Object.assign(store, whole);
  };
  await advance('13s'); // 23:59:40
  const mend = [cut(other), cut(owner)];
  await advance('19s');
  mend[0]();
  await advance('1500ms'); // Past midnight, when the other sweeps
  mend[1]();
  await advance('10s');
  expect((await other.log(id)).filter(({ type }) => type === 'effect.uncertain')).toEqual([]);
});

test('two workers with different limits do not take turns at rewriting the runs that wait', async () => {
  const { open, advance, clock, store } = desk('2030-03-02T08:00:00Z');
  const lower = await open({ spend: [daily] });
  await lower.start('flow', 'batched', { batch: true });
  await advance('6s');
  // Real timers are a little late, so the two sweep at different times.
  const late = { ...clock, after: (ms, ...rest) => clock.after(ms + 7, ...rest) };
  await open({ spend: [{ usd: 1.3, per: 'day' }], clock: late });
  const { id } = await lower.start('flow', 'direct');
  async function revisionAMinuteLater() {
    for (let second = 0; second < 60; second++) await advance('1s');
    return (await store.read(id, { now: clock.now() })).revision;
  }
  expect(await revisionAMinuteLater()).toBe(await revisionAMinuteLater());
});
