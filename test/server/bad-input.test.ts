import fc from 'fast-check';
import { createApp } from 'keelson/server';
import { describe, expect, it } from 'vitest';
import { KeelsonError } from '../../src/core/errors.ts';
import { LIMITS } from '../../server/limits.ts';
import { Service } from '../../server/service.ts';
import { client, problem, testApp } from './harness.ts';

const START = '/v1/workflows/notes/runs';
const anyText = fc.string({
  unit: fc.oneof(
    fc.constantFrom('\0', '\ud800', '\udfff', '"', '\\', '\r', '\n', '\ufeff', '%'),
    fc.string({ unit: 'binary', maxLength: 1 }),
  ),
});

describe('a body', () => {
  it.each([
    ['{"input":', problem(400, 'invalid_json')],
    [Uint8Array.of(0x22, 0xe9, 0x22), problem(400, 'invalid_json', /UTF-8/)],
    ['[]', problem(400, 'invalid_request', /object/)],
    ['{"amount":5}', problem(400, 'invalid_request', /amount/)],
    ['{"input":1e999}', problem(422, 'invalid_input', /Infinity/)],
  ])('%s is refused', async (body, refusal) => {
    expect(await (await testApp()).post(START, body)).toMatchObject(refusal);
  });

  it('must say that it is JSON', async () => {
    const reply = await (await testApp()).post(START, '{}', { 'Content-Type': 'text/plain' });
    expect(reply).toMatchObject(problem(415, 'invalid_request', /Content-Type: application\/json/));
  });

  it('reads the same with a byte order mark, as UTF-16 and with CRLF', async () => {
    const { post } = await testApp();
    const text = '\ufeff{\r\n"input": "é\\r\\n日本"\r\n}';
    for (const bytes of [
      Buffer.from(text),
      Buffer.from(text, 'utf16le'),
      Buffer.from(text, 'utf16le').swap16(),
    ]) {
      expect((await post(START, bytes)).body.input).toBe('é\r\n日本');
    }
  });
});

describe('a limit names itself', () => {
  const over = (status, limit) => ({
    status,
    body: { code: 'limit_exceeded', details: { limit, max: LIMITS[limit] } },
  });

  it('for the size of a body, declared or not', async () => {
    const { post, call } = await testApp();
    expect(await post(START, '{}', { 'Content-Length': `${LIMITS.bodyBytes + 1}` })).toMatchObject(
      over(413, 'bodyBytes'),
    );
    const endless = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(2 ** 20)) });
    expect(await call(START, { method: 'POST', body: endless, duplex: 'half' })).toMatchObject(
      over(413, 'bodyBytes'),
    );
  });

  it('for depth, where brackets in text do not count', async () => {
    const { post } = await testApp();
    const nested = (depth) => `{"input":${'['.repeat(depth - 1)}"\\"[[[\\\\"${']'.repeat(depth - 1)}}`;
    expect((await post(START, nested(100))).status).toBe(201);
    expect(await post(START, nested(101))).toMatchObject(over(400, 'jsonDepth'));
  });

  it('for objects and fields, which take far more memory than text', async () => {
    const { post } = await testApp();
    expect(await post(START, `[${'{},'.repeat(500_000)}1]`)).toMatchObject(over(400, 'jsonObjects'));
    expect(await post(START, `{${'"a":[],'.repeat(100_000)}"b":1}`)).toMatchObject(over(400, 'jsonFields'));
  });

  it('for pages, waits and keys', async () => {
    const { get, post } = await testApp();
    expect(await get('/v1/runs?limit=1001')).toMatchObject(over(400, 'pageSize'));
    expect(await get('/v1/runs/any/log?limit=10001')).toMatchObject(over(400, 'logPageSize'));
    expect(await post(`${START}?wait=301`)).toMatchObject(over(400, 'waitSeconds'));
    expect(await post(START, {}, { 'Idempotency-Key': 'k'.repeat(256) })).toMatchObject(
      over(400, 'keyLength'),
    );
    expect((await get('/v1/runs?limit=1000')).body.items).toEqual([]);
  });

  it('for held requests, until one leaves', () => {
    const service = new Service({}, {});
    const clients = Array.from({ length: LIMITS.heldRequests }, () => new AbortController());
    for (const { signal } of clients) service.holdEngine(signal);
    const another = () => service.hold(new AbortController().signal);
    expect(another).toThrow(/limit of 10000/);
    clients[0].abort();
    expect(another().signal.aborted).toBe(false);
  });

  it('for the backlog, with a time to come back', async () => {
    const start = () => Promise.reject(new KeelsonError('overloaded', 'Too many runs wait for a worker.'));
    const reply = await client(createApp({ workflows: [{ name: 'notes' }], start })).post(START);
    expect(reply).toMatchObject(problem(429, 'overloaded'));
    expect(reply.headers.get('retry-after')).toBe('1');
  });
});

it.each([
  ['/v1/workflows/constructor', problem(404, 'workflow_not_found', /payout, notes/)],
  ['/v1/runs/%00', problem(404, 'run_not_found')],
  ['/v1/runs/%E0%A4', problem(404, 'run_not_found')],
  ['/v1/runs?staus=done', problem(400, 'invalid_request', /staus/)],
  ['/v1/runs?status=done&status=waiting', problem(400, 'invalid_request', /status/)],
  ['/v1/runs?since=yesterday', problem(400, 'invalid_request', /since: Expected a time/)],
  ['/v1/runs?limit=0', problem(400, 'invalid_request', /limit/)],
  ['/v1/runs?cursor=junk', problem(400, 'invalid_request', /cursor/)],
  ['/v1/runs/any?until=done', problem(400, 'invalid_request', /until: Expected wait=/)],
  ['/v1/nothing', problem(404, 'not_found')],
  [START, problem(405, 'invalid_request', /POST/)],
])('GET %s is refused', async (path, refusal) => {
  expect(await (await testApp()).get(path)).toMatchObject(refusal);
});

it('stores any text faithfully', async () => {
  const { start, post, get } = await testApp();
  await fc.assert(
    fc.asyncProperty(anyText, async (text) => {
      const run = await start('payout', { amount: 1, note: text });
      const { items } = (await get(`/v1/approvals?runId=${run.id}`)).body;
      await post(`/v1/approvals/${items[0].id}`, { decision: 'reject', comment: text });
      const log = (await get(`/v1/runs/${run.id}/log`)).body.items;
      const decided = log.find(({ type }) => type === 'approval.decided');
      expect([items[0].input.note, log[0].input.note, decided.comment]).toEqual([text, text, text]);
    }),
    { seed: 5, numRuns: 40 },
  );
});

it('answers nothing sent to any route with a 500, and changes no other run', async () => {
  const { app, start, call, get, logged } = await testApp();
  const bystanders = [await start('payout', { amount: 1 }), await start('notes')];
  const routes = [
    ...new Set(
      app.routes.filter(({ path }) => path.startsWith('/v1')).map(({ method, path }) => `${method} ${path}`),
    ),
  ];

  const word = fc.constantFrom(
    'add',
    'close',
    'approve',
    'reject',
    'done',
    'true',
    'mermaid',
    'reviewing',
    'review',
    'output',
    'event',
    'time',

    'xstate.init',
    'keelson.cancel',
    '__proto__',
    'constructor',
    '*',
    '',
    '0',
    '1',
    '-1',
    '2030-01-01',
    '9'.repeat(30),
  );
  const inUrl = fc.oneof(
    word,
    fc.constantFrom('%', '%00', '%ED%A0%80', 'notes:%00', 'a.1'),
    fc.string({ unit: 'binary' }).map(encodeURIComponent),
  );
  const field = fc.constantFrom(
    ...'input type text at amount due decision comment value applied output id force reason budget usd time moves state step ms event __proto__'.split(
      ' ',
    ),
  );
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      word,
      anyText,
      fc.jsonValue({ maxDepth: 1 }),
      fc.array(tie('json'), { maxLength: 2 }),
      tie('object'),
    ),
    object: fc.dictionary(field, tie('json'), { maxKeys: 2 }),
  }));
  const likely = fc.oneof(
    fc.record({ input: json }),
    fc.record({ type: word, text: json }, { requiredKeys: ['type'] }),
    fc.record(
      { decision: fc.constantFrom('approve', 'reject'), value: json },
      { requiredKeys: ['decision'] },
    ),
    fc.record({ applied: fc.boolean(), output: json }),
    fc.record({
      moves: fc.array(fc.record({ type: word, state: word, step: word, output: json }), { maxLength: 2 }),
    }),
  );
  const parameter = fc.constantFrom(
    ...'workflow status state since limit cursor runId after hash open review'.split(' '),
  );
  const request = fc.record({
    name: fc.oneof(fc.constantFrom('payout', 'notes'), inUrl),
    id: fc.oneof({ arbitrary: fc.nat(1), weight: 2 }, { arbitrary: inUrl, weight: 1 }),
    query: fc.option(fc.tuple(parameter, inUrl), { freq: 2 }),
    key: fc.option(fc.string(), { freq: 2 }),
    body: fc.oneof(
      likely.map((value) => JSON.stringify(value)),
      json.map((value) => JSON.stringify(value)),
      fc.uint8Array(),
      fc.constant(''),
    ),
  });

  const statuses = new Set();
  for (const route of routes) {
    const [method, template] = route.split(' ');
    const targets = [await start('payout', { amount: 2 }), await start('notes')];
    const ids = template.includes('approvals')
      ? [targets[0].waitingFor[0].id, `${targets[1].id}.1`]
      : targets.map(({ id }) => id);
    await fc.assert(
      fc.asyncProperty(request, async ({ name, id, query, key, body }) => {
        const path = template
          .replace(':name', () => name)
          .replace(':id', () => (typeof id === 'number' ? ids[id] : id));
        const headers = {
          'Content-Type': 'application/json',
          ...(key !== null && { 'Idempotency-Key': key }),
        };
        const reply = await call(query ? `${path}?${query.join('=')}` : path, {
          method,
          headers,
          body: method === 'POST' ? body : undefined,
        });
        statuses.add(reply.status);
        expect(reply.status, JSON.stringify([route, reply.body, logged.slice(-2)])).toBeLessThan(500);
        if (reply.status >= 400)
          expect(reply.body).toMatchObject({ status: reply.status, code: expect.any(String) });
      }),
      { seed: 5, numRuns: method === 'POST' ? 150 : 40 },
    );
  }
  expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 400, 404, 409, 422]));
  for (const run of bystanders) expect((await get(`/v1/runs/${run.id}`)).body).toEqual(run);
});
