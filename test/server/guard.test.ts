import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { createApp } from 'keelson/server';
import { describe, expect, it } from 'vitest';
import { KeelsonError } from '../../src/core/errors.ts';
import { parseTokens } from '../../server/tokens.ts';
import { as, client, problem, recordingLogger, testApp, testEngine, TOKENS } from './harness.ts';

// Every request here goes to the app in this process; the names are only header values.

describe('without a sign-in', () => {
  it.each([
    [{ Host: 'localhost:4100' }, 200],
    [{ Host: '127.0.0.1:4100', Origin: 'http://127.0.0.1:4100' }, 200],
    [{ Host: '[::1]:4100' }, 200],
    [{ 'Sec-Fetch-Site': 'cross-site', 'Sec-Fetch-Mode': 'navigate' }, 200],
    [{ Host: 'other.example' }, 403],
    [{ Host: 'localhost.other.example' }, 403],
    [{ Host: '127.0.0.1.other.example' }, 403],
    [{ Origin: 'https://other.example' }, 403],
    [{ Host: 'localhost:4100', Origin: 'http://localhost:3000' }, 403],
    [{ Origin: 'null' }, 403],
    [{ 'Sec-Fetch-Site': 'cross-site', 'Sec-Fetch-Mode': 'no-cors' }, 403],
    [{ 'X-Forwarded-For': '192.0.2.1' }, 403],
  ])('answers %j with %i', async (headers, status) => {
    const { get } = client(createApp({ workflows: [], health: async () => {} }));
    for (const path of ['/v1/workflows', '/healthz', '/openapi.json', '/']) {
      expect((await get(path, headers)).status, path).toBe(status);
    }
  });

  it('lets no other page start a run', async () => {
    const { post, get } = await testApp();
    expect(await post('/v1/workflows/notes/runs', {}, { Origin: 'https://other.example' })).toMatchObject(
      problem(403, 'forbidden'),
    );
    expect((await get('/v1/runs')).body.items).toEqual([]);
  });

  it('refuses another machine, whatever Host it gives', async () => {
    const { app } = await testApp();
    const from = async (remoteAddress) =>
      (await app.request('/v1/runs', {}, { incoming: { socket: { remoteAddress } } })).status;
    expect([await from('192.0.2.1'), await from('::ffff:127.0.0.1')]).toEqual([403, 200]);
  });

  it('answers the hosts and origins that it is given', async () => {
    const { get } = await testApp({ allowedHosts: ['Flows.test'], allowedOrigins: ['https://admin.test/'] });
    expect((await get('/v1/runs', { Host: 'flows.test:80', Origin: 'https://admin.test' })).status).toBe(200);
    expect(() => createApp({}, { allowedHosts: ['https://flows.test'] })).toThrow(/allowedHosts takes names/);
  });
});

describe('with tokens', () => {
  it('guards every route of the API', async () => {
    const { app, call, get } = await testApp({ tokens: TOKENS });
    const routes = app.routes.filter(
      ({ method, path }) => method !== 'OPTIONS' && /^\/(v1|openapi)/.test(path),
    );
    expect(routes.length).toBeGreaterThan(20);
    for (const { method, path } of routes) {
      const reply = await call(path, { method, headers: as('stranger') });
      expect(reply, path).toMatchObject(problem(401, 'unauthorized'));
      expect(reply.headers.get('www-authenticate')).toBe('Bearer');
      if (method === 'POST' && !/\/(walk|watchers)$/.test(path))
        expect((await call(path, { method, headers: as('reader') })).status, path).toBe(403);
    }
    expect((await get('/healthz', { Host: '192.0.2.1' })).status).toBe(200);
    expect((await get('/')).status).toBe(200);
  });

  it('keeps the scopes apart', async () => {
    const { get, post, start } = await testApp({ tokens: TOKENS });
    const run = await start('payout', { amount: 1 }, as('runner'));
    const decide = post(`/v1/approvals/${run.waitingFor[0].id}`, { decision: 'approve' }, as('runner'));
    expect(await decide).toMatchObject(problem(403, 'forbidden', /scope approve/));
    expect((await post(`/v1/runs/${run.id}/cancel`, {}, as('finance'))).status).toBe(403);
    expect((await get('/v1/runs', as('finance'))).status).toBe(403);
    expect((await get('/v1/approvals', as('finance'))).status).toBe(200);
    expect((await get('/v1/me', as('finance'))).body).toEqual({
      name: 'finance',
      scopes: ['approve'],
      signedIn: true,
    });
  });

  it('reads them from one line of text', () => {
    expect(parseTokens(undefined)).toEqual([]);
    expect(parseTokens(' ci:read+run:0123456789:abcdef,\r\nana:approve:fedcba9876543210\r\n')).toEqual([
      { name: 'ci', scopes: ['read', 'run'], secret: '0123456789:abcdef' },
      { name: 'ana', scopes: ['approve'], secret: 'fedcba9876543210' },
    ]);
  });

  it.each([
    ['hunter2hunter2hunter2', /Token 1 in KEELSON_TOKENS is not name:scopes:secret/],
    ['ci:hunter2hunter2hunter2:read', /scopes read, run, approve/],
    ['ci:read:hunter2', /16 or more/],
    [':read:hunter2hunter2hunter2', /no name/],
    ['a:read:hunter2hunter2hunter2,b:run:hunter2hunter2hunter2', /Token 2 .* an earlier one/],
  ])('refuses %s without repeating it', (text, message) => {
    expect(() => parseTokens(text)).toThrow(message);
    expect(() => parseTokens(text)).not.toThrow(/hunter2/);
  });
});

describe('in another application', () => {
  async function mounted(prefix: string, options = {}) {
    const { engine } = await testEngine();
    const authenticate = (c) => c.get('user') && { name: c.get('user'), scopes: ['read', 'run'] };
    const host = new Hono()
      .use(async (c, next) => {
        c.set('user', c.req.header('Cookie'));
        if (c.req.method === 'POST') await c.req.json();
        await next();
      })
      .route(prefix, createApp(engine, { authenticate, logger: recordingLogger(), ...options }))
      .get(`${prefix.replace(/\/$/, '')}/v1/own`, (c) => c.text('own'))
      .get('/broken', () => {
        throw new Error('theirs');
      })
      .notFound((c) => c.text('their 404', 404))
      .onError((error, c) => c.text(`their ${error.message}`, 500));
    return { engine, ...client(host) };
  }

  it.each([
    ['/flows', '/flows'],
    ['/', ''],
    ['/teams/:team/flows', '/teams/red/flows'],
  ])("works under %s, and leaves the host's routes and errors alone", async (prefix, base) => {
    const { get, post, engine } = await mounted(prefix);
    const user = { Cookie: 'ana', Host: 'app.example' };
    const { headers, body } = await post(`${base}/v1/workflows/notes/runs`, {}, user);
    expect(headers.get('location')).toBe(`${base}/v1/runs/${body.id}`);
    expect((await engine.log(body.id))[0].by).toBe('ana');
    expect((await get(`${base}/openapi.json`, user)).body.servers).toEqual([{ url: base || '/' }]);
    expect(await get(`${base}/v1/runs/nope`, user)).toMatchObject(problem(404, 'run_not_found'));
    expect(await get(`${base}/v1/runs`)).toMatchObject(problem(401, 'unauthorized'));
    expect((await get(`${base}/`)).body).toMatch(/<html/);
    expect((await get(`${base}/v1/own`)).body).toBe('own');
    expect((await get(`${base}/missing`)).body).toBe('their 404');
    expect((await get('/broken')).body).toBe('their theirs');
  });

  it("does not let another site use a visitor's cookie, even behind a proxy", async () => {
    const { post } = await mounted('/');
    const from = async (Origin, site) =>
      (
        await post(
          '/v1/workflows/notes/runs',
          {},
          { Cookie: 'ana', Host: 'inner:3000', Origin, 'Sec-Fetch-Site': site },
        )
      ).status;
    expect(await from('https://other.example', 'cross-site')).toBe(403);
    expect(await from('https://blog.app.example', 'same-site')).toBe(403);
    expect(await from('https://app.example', 'same-origin')).toBe(201);
  });

  it('leaves / to the host when the studio is off', async () => {
    expect((await (await mounted('/', { studio: false })).get('/')).body).toBe('their 404');
  });

  it('fails closed when authenticate misbehaves, and passes on its own reply', async () => {
    const status = async (authenticate) =>
      (await (await mounted('/', { authenticate })).get('/v1/runs')).status;
    expect(await status(() => true)).toBe(500);
    expect(await status(() => ({ name: 'ana' }))).toBe(500);
    expect(await status(() => Promise.reject('no Error'))).toBe(500);
    expect(await status(() => Promise.reject(new HTTPException(402)))).toBe(402);
  });
});

it.each([
  [
    new Error(
      'reader-secret-0123456789 at postgres://app:p@ss@db/x with sk-ant-abc\n    at f (/srv/app.js:1:1)',
    ),
    500,
  ],
  [new KeelsonError('store_unavailable', 'Cannot reach postgres://app:p@ss@db/x'), 503],
])('keeps secrets and stack traces out of replies and the log', async (error, status) => {
  const logger = recordingLogger();
  const { get } = client(createApp({ runs: () => Promise.reject(error) }, { tokens: TOKENS, logger }));
  const reply = await get('/v1/runs', as('reader'));
  expect(reply.status).toBe(status);
  expect(reply.body.detail).toContain(logger.lines[0].reference);
  expect(reply.body.detail).not.toContain('postgres');
  expect(logger.lines).toMatchObject([
    { level: 'error', error: expect.stringContaining('postgres://app:[hidden]@db/x') },
    { level: 'info', message: 'listRuns', method: 'GET', path: '/v1/runs', status, by: 'reader' },
  ]);
  expect(JSON.stringify([reply.body, logger.lines])).not.toMatch(/secret-0123|p@ss|sk-ant|app\.js/);
});
