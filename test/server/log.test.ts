import { llm } from 'keelson';
import { createApp } from 'keelson/server';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { KeelsonError } from '../../src/core/errors.ts';
import { client, oneStep, problem, testApp } from './harness.ts';

/** An app over an engine whose one run says what `watch` yields. */
function watching(watch) {
  return client(createApp({ get: async () => ({ id: 'run', status: 'running', seq: 0 }), watch }));
}

it('gives the log in pages', async () => {
  const { start, post, get, engine } = await testApp();
  const { id } = await start('notes');
  for (const text of 'abc') await post(`/v1/runs/${id}/events`, { type: 'add', text });
  const whole = await engine.log(id);
  const first = (await get(`/v1/runs/${id}/log?limit=3`)).body;
  const second = (await get(`/v1/runs/${id}/log?cursor=${first.next}&limit=${whole.length - 3}`)).body;
  expect([...first.items, ...second.items]).toEqual(whole);
  expect(second.next).toBeNull();
  expect((await get(`/v1/runs/${id}/log?after=3`)).body).toEqual(second);
});

it('ends a page early when its entries are large', async () => {
  const input = 'x'.repeat(12 * 2 ** 20);
  const log = async () => [1, 2, 3].map((seq) => ({ seq, input }));
  const { body } = await client(createApp({ log })).get('/v1/runs/run/log');
  expect([body.items.length, body.next]).toEqual([2, '2']);
});

it('streams each entry once, across a dropped connection, and then says that it is over', async () => {
  const { start, post, get, stream, engine } = await testApp();
  const { id } = await start('notes');
  const url = `/v1/runs/${id}/log?after=0`;
  const first = await stream(url);
  await post(`/v1/runs/${id}/events`, { type: 'add', text: 'one\n\ndata: two\r\nid: 99' });
  const before = await first.until(({ data }) => data.type === 'event.received');
  await first.drop();
  await post(`/v1/runs/${id}/events`, { type: 'close' });
  const after = await (await stream(url, { 'Last-Event-ID': before.at(-1).id })).rest();

  expect(after.pop()).toEqual({ event: 'end', data: { outcome: 'unverified' } });
  expect([...before, ...after]).toEqual((await engine.log(id)).map((data) => ({ id: `${data.seq}`, data })));
  expect((await get(url, { Accept: 'text/event-stream', 'Last-Event-ID': after.at(-1).id })).status).toBe(
    204,
  );
});

it('refuses a stream before it starts', async () => {
  const { get } = await testApp();
  const headers = { Accept: 'text/event-stream' };
  expect(await get('/v1/runs/nope/log', headers)).toMatchObject(problem(404, 'run_not_found'));
  expect(await get('/v1/runs/nope/log', { ...headers, 'Last-Event-ID': 'x' })).toMatchObject(
    problem(400, 'invalid_request'),
  );
});

it("streams a model's text, with a reset when the call is made again", async () => {
  const calls = [];
  const model = { call: (_request, { onText }) => new Promise((resolve) => calls.push({ onText, resolve })) };
  const step = llm({
    input: z.string(),
    output: z.object({ n: z.number() }),
    model: 'claude-haiku-5-5',
    prompt: (text) => text,
  });
  const { post, stream } = await testApp({}, { workflows: [oneStep('ask', step)], model });
  const { id } = (await post('/v1/workflows/ask/runs', { input: 'Count' })).body;
  const events = await stream(`/v1/runs/${id}/log`);

  const seen = [];
  for (const [index, text] of ['not json', '{"n":1}'].entries()) {
    await events.until(({ data }) => data.type === 'model.called');
    await vi.waitUntil(() => calls[index], { interval: 1 });
    calls[index].onText(text);
    seen.push(...(await events.until(({ event }) => event === 'text')));
    const tokens = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
    calls[index].resolve({
      type: 'answer',
      model: 'claude-haiku-5-5',
      content: [{ type: 'text', text }],
      stop: 'end',
      tokens,
    });
  }
  expect(seen.map(({ event, id, data }) => [event, id, data.text])).toEqual([
    ['text', undefined, 'not json'],
    ['reset', undefined, undefined],
    ['text', undefined, '{"n":1}'],
  ]);
});

it('sends a heartbeat while nothing happens', async () => {
  const { start, stream } = await testApp();
  const { id, seq } = await start('notes');
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const events = await stream(`/v1/runs/${id}/log?after=${seq}`);
  vi.advanceTimersByTime(15_000);
  expect(await events.next()).toEqual({ comment: 'heartbeat' });
  await events.drop();
  await vi.waitUntil(() => vi.getTimerCount() === 0, { interval: 1 });
});

it('takes no more from the engine than a slow reader has read, and lets go when it leaves', async () => {
  let [taken, ended] = [0, false];
  const { stream } = watching(async function* () {
    try {
      while (taken < 1000) yield { type: 'transition', seq: ++taken };
    } finally {
      ended = true;
    }
  });
  const events = await stream('/v1/runs/run/log');
  await events.next();
  for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate);
  expect(taken).toBeLessThan(5);
  await events.drop();
  await vi.waitUntil(() => ended, { interval: 1 });
  expect(taken).toBeLessThan(10);
});

it('reports a failure in the middle of a stream as a problem', async () => {
  const { stream } = watching(async function* () {
    yield { type: 'transition', seq: 1 };
    throw new KeelsonError('engine_closed', 'Closed.');
  });
  expect(await (await stream('/v1/runs/run/log')).rest()).toMatchObject([
    { id: '1' },
    { event: 'problem', data: { code: 'engine_closed' } },
  ]);
});
