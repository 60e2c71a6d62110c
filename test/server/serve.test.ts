import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished, vi } from 'vitest';
import { KeelsonError } from '../../src/core/errors.ts';
import { serve } from '../../server/serve.ts';
import notes from './fixtures/notes.ts';
import { client, problem, recordingLogger, testEngine } from './harness.ts';

async function serving(options = {}) {
  const { engine } = await testEngine();
  const server = await serve({ engine, port: 0, logger: recordingLogger(), ...options });
  onTestFinished(() => server.close());
  return { engine, server, ...client(server.url) };
}

it('listens on loopback', async () => {
  const { server, get } = await serving();
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(await get('/healthz')).toMatchObject({ status: 200, body: { status: 'ok' } });
});

it.each(['0.0.0.0', '::', ''])('will not listen on "%s" without tokens', async (host) => {
  await expect(serve({ engine: {}, port: 0, host, tokens: [] })).rejects.toMatchObject({
    code: 'invalid_config',
    message: expect.stringContaining('KEELSON_TOKENS'),
  });
});

it('says so when its port is in use, or is no port', async () => {
  const { server, engine } = await serving();
  await expect(serve({ engine, port: Number(new URL(server.url).port) })).rejects.toThrow(
    /port is in use.*--port/,
  );
  await expect(serve({ engine, port: 70_000 })).rejects.toThrow(/0 to 65535/);
});

it('is unhealthy once its engine is closed', async () => {
  const { engine, get } = await serving();
  await engine.close();
  expect(await get('/healthz')).toMatchObject(problem(503, 'engine_closed'));
});

it.each([
  [{ Host: 'not a host' }, problem(400, 'invalid_request')],
  [{ 'Content-Length': 2 ** 30 }, problem(413, 'limit_exceeded')],
])('answers %j at once, with a problem', async (headers, refusal) => {
  const { server } = await serving();
  const sent = request(`${server.url}/v1/workflows/notes/runs`, { method: 'POST', headers });
  sent.flushHeaders();
  const [response] = await once(sent, 'response');
  expect({ status: response.statusCode, body: JSON.parse(await text(response)) }).toMatchObject(refusal);
  sent.destroy();
});

it('drains: streams end, waits are answered, and a request in flight finishes', async () => {
  const { server, engine, start, stream, get, post } = await serving();
  const { id, seq } = await start('notes');
  const events = await stream(`/v1/runs/${id}/log?after=${seq}`);
  const waits = vi.spyOn(engine, 'wait');
  const waiting = get(`/v1/runs/${id}?wait=300&until=done`);
  const begin = engine.start.bind(engine);
  let resume;
  vi.spyOn(engine, 'start').mockImplementation(
    (...given) => new Promise((resolve) => (resume = () => resolve(begin(...given)))),
  );
  const starting = post('/v1/workflows/notes/runs');
  await vi.waitUntil(() => resume && waits.mock.calls.length > 0, { interval: 1 });

  const closed = server.close();
  expect(await events.rest()).toEqual([]);
  expect(await waiting).toMatchObject({ status: 200, body: { id, status: 'waiting' } });
  resume();
  expect((await starting).status).toBe(201);
  await closed;
});

it('tells the studio of each reload and load error, and serves the last good engine', async () => {
  const { server, start, stream, get } = await serving();
  const names = async () => (await get('/v1/workflows')).body.items.map(({ name }) => name);
  const status = await stream('/v1/status');
  const first = (await status.next()).data;
  const run = await start('notes');
  const log = await stream(`/v1/runs/${run.id}/log?after=${run.seq}`);

  server.swap(new KeelsonError('invalid_workflow', 'State "a" is missing.'));
  expect((await status.next()).data).toEqual({
    ...first,
    loadError: { code: 'invalid_workflow', message: 'State "a" is missing.' },
  });
  expect(await names()).toEqual(['payout', 'notes']);

  server.swap((await testEngine({ workflows: [notes] })).engine);
  const second = (await status.next()).data;
  expect([second.loadError, second.load === first.load]).toEqual([null, false]);
  expect(await names()).toEqual(['notes']);
  expect(await log.rest()).toEqual([]);
});

it('starts with nothing but a load error', async () => {
  const { get } = await serving({ engine: new Error('Unexpected token') });
  expect((await get('/v1/status')).body.loadError).toEqual({
    code: 'load_failed',
    message: 'Unexpected token',
  });
  expect(await get('/v1/runs')).toMatchObject(problem(503, 'load_failed'));
  expect((await get('/')).status).toBe(200);
});
