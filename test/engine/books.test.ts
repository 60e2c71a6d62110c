import { StepError } from 'keelson';
import { expect, test } from 'vitest';
import { ANSWER, each, flow, heldCalls, think, work, write } from '../support/engine-flows.ts';
import { cluster } from './cluster.ts';

const entries = async (engine, id, type) => (await engine.log(id)).filter((entry) => entry.type === type);

test('a function in line has its whole timeout from its launch', async () => {
  const { open, advance } = cluster();
  const held = heldCalls();
  const engine = await open(flow({ all: each(work(held.run, { timeout: '1s' }), 4) }), { concurrency: 1 });
  const { id } = await engine.start('flow', [0, 1, 2, 3]);
  for (const index of [0, 1, 2]) {
    await advance(900);
    held.calls[index].end(index);
  }
  await advance(999);
  expect((await engine.get(id)).status).toBe('running');
  await advance(1);
  expect((await engine.get(id)).error.details).toMatchObject({ index: 3, error: { code: 'step_timeout' } });
});

test("a call does not time out while other calls' reservations hold it back", async () => {
  const { open, advance } = cluster();
  const held = heldCalls();
  const workflow = flow({ all: each(think({ timeout: '1s' }), 3) }, { budget: { tokens: 12_000 } });
  const engine = await open(workflow, { model: { call: held.run } });
  const { id } = await engine.start('flow', [0, 1, 2]);
  for (const index of [0, 1, 2]) {
    await advance(900);
    expect(held.calls).toHaveLength(index + 1);
    held.calls[index].end(ANSWER);
  }
  expect((await engine.wait(id)).outcome).toBe('unverified');
});

test("a model step's timeout counts its time before and after a wait in line", async () => {
  const { open, advance } = cluster();
  const held = heldCalls();
  const workflows = [flow({ a: think({ timeout: '1s' }) }), flow({ a: think() }, { name: 'other' })];
  const engine = await open(workflows, { model: { call: held.run }, modelConcurrency: 1 });
  const { id } = await engine.start('flow');
  await advance(0);
  await engine.start('other');
  await advance(600);
  held.calls[0].end({ ...ANSWER, content: [{ type: 'text', text: '{}' }] });
  await advance('3s');
  held.calls[1].end(ANSWER);
  await advance(399);
  expect([held.calls.length, (await engine.get(id)).status]).toEqual([3, 'running']);
  await advance(1);
  expect((await engine.get(id)).error.code).toBe('step_timeout');
});

test('a crash is charged for the call in flight, and not for those in line', async () => {
  const { open, advance } = cluster();
  const workflow = flow({ all: each(think(), 5) });
  const first = await open(workflow, { model: { call: heldCalls().run }, modelConcurrency: 1 });
  const { id } = await first.start('flow', [0, 1, 2, 3, 4]);
  await advance(0);
  first.kill();
  const second = await open(workflow, { model: { call: async () => ANSWER } });
  await advance('7s');
  expect((await second.wait(id)).usage.modelCalls).toBe(6);
});

test('the time before a retry is in no step of the log', async () => {
  const { open, advance } = cluster();
  const held = heldCalls();
  const engine = await open(flow({ all: each(work(held.run), 1) }));
  const { id } = await engine.start('flow', [0]);
  await advance('1s');
  held.calls[0].fail(new Error('down'));
  await advance('72m');
  await engine.retry(id);
  await advance('2s');
  held.calls[1].end('up');
  await engine.wait(id);
  expect((await entries(engine, id, 'step.finished')).map(({ ms }) => ms)).toEqual([2000, 3000]);
});

test.each([
  ['time', { time: '1s' }, () => new Promise(() => {}), { time: '2s' }],
  ['modelCalls', { modelCalls: 1 }, async () => ({ type: 'rejected', message: 'No.' }), { modelCalls: 2 }],
])('a retry needs some %s left for its step', async (name, budget, call, raised) => {
  const { open, advance } = cluster();
  const engine = await open(flow({ a: think() }, { budget }), { model: { call } });
  const { id } = await engine.start('flow');
  await advance('1s');
  await expect(engine.retry(id, { budget })).rejects.toThrow(`Raise budget.${name} to go on.`);
  expect((await engine.retry(id, { budget: raised })).status).toBe('running');
});

test('a limit that is used up does not stop a retry that needs no more of it', async () => {
  let tries = 0;
  const flaky = work(() => (++tries < 2 ? Promise.reject(new Error('down')) : 'up'));
  const workflow = flow({ a: think(), flaky }, { budget: { modelCalls: 1 } });
  const engine = await cluster().open(workflow, { model: { call: async () => ANSWER } });
  const { id } = await engine.wait((await engine.start('flow')).id);
  expect((await engine.wait((await engine.retry(id)).id)).output).toBe('up');
});

test('an uncertain effect outlasts a cancel, and only an effect can be uncertain', async () => {
  const held = heldCalls();
  const workflows = [flow({ pay: write(held.run) }), flow({ read: work(held.run) }, { name: 'read' })];
  const engine = await cluster().open(workflows);
  const [paying, reading] = [await engine.start('flow'), await engine.start('read')];
  await engine.cancel(paying.id);
  for (const call of held.calls) call.fail(new StepError('No answer.', { uncertain: true }));
  expect((await engine.wait(paying.id)).waitingFor).toMatchObject([{ type: 'settlement' }]);
  expect((await engine.wait(reading.id)).error.code).toBe('step_failed');
});
