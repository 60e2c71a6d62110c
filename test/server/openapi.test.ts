import { Validator } from '@seriousme/openapi-schema-validator';
import { hc } from 'hono/client';
import { code } from 'keelson';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { operationOf } from '../../server/operation.ts';
import notes from './fixtures/notes.ts';
import payout from './fixtures/payout.ts';
import { as, oneStep, testApp, TOKENS } from './harness.ts';
import { tsc } from '../support/tsc.ts';

const step = code({ input: z.unknown(), output: z.number(), run: () => 1 });
const Tree = z.object({ name: z.string(), children: z.lazy(() => z.array(Tree)) });
const workflows = [
  payout,
  notes,
  oneStep('木', step, { input: Tree, output: z.object({ tree: Tree }).transform(() => 1) }),
  oneStep('daily', step, { schedule: { cron: '0 9 * * *', timezone: 'UTC' } }),
];

it('describes every route in valid OpenAPI 3.1', async () => {
  const { get, app } = await testApp({ tokens: TOKENS }, { workflows });
  const document = (await get('/openapi.json', as('reader'))).body;
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe('3.1');
  // This throws on a reference that leads nowhere.
  validator.resolveRefs();

  const routes = app.routes.filter(({ method, path }) => path.startsWith('/v1') && method !== 'OPTIONS');
  expect(routes.length).toBeGreaterThan(20);
  for (const { method, path } of routes) {
    expect(document.paths[path.replace(/:(\w+)/, '{$1}')], path).toHaveProperty(method.toLowerCase());
  }
  const ids = Object.values(document.paths).flatMap((item) =>
    Object.values(item).map((op) => op.operationId),
  );
  expect(new Set(ids).size).toBe(ids.length);
  expect(document.security).toEqual([{ token: [] }]);
});

it("holds each workflow's own input, output and events", async () => {
  const { get } = await testApp({}, { workflows });
  const { paths, components } = (await get('/openapi.json')).body;
  const body = (path) => paths[path].post.requestBody.content['application/json'].schema;
  expect(body('/v1/workflows/payout/runs')).toMatchObject({
    properties: { input: { $ref: '#/components/schemas/payout.Input' } },
    required: ['input'],
  });
  expect(components.schemas).toMatchObject({
    'payout.Input': { required: ['amount'], properties: { due: { type: 'string', format: 'date-time' } } },
    'payout.Output': { properties: { amount: { type: 'number' } } },
    'notes.Event.add': { properties: { type: {}, text: { type: 'string' } } },
    '.u6728..Input': { properties: { children: { items: { $ref: '#/components/schemas/.u6728..Input' } } } },
  });
  expect(body('/v1/runs/{id}/events').anyOf[0].allOf[0].properties.type).toEqual({ const: 'add' });
});

it('replies as it says it does, with no field left out of the description', async () => {
  const { app, start, get, post } = await testApp({}, { workflows });
  const paid = await start('payout', { amount: 1 });
  await post(`/v1/approvals/${paid.waitingFor[0].id}?wait=30`, { decision: 'approve' });
  const declined = await start('payout', { amount: 2 });
  await post(`/v1/approvals/${declined.waitingFor[0].id}?wait=30`, { decision: 'reject' });
  const waiting = await start('payout', { amount: 3 });
  await start('notes');

  const reads = app.routes.filter(
    ({ method, path, handler }) => method === 'GET' && path.startsWith('/v1') && operationOf(handler)?.reply,
  );
  expect(reads.length).toBeGreaterThan(10);
  // Only `keelson dev` has refused workflows, and refused.test.ts holds that reply to its schema.
  for (const { path, handler } of reads.filter((read) => !read.path.endsWith('/refused'))) {
    for (const id of path.includes('approvals')
      ? [waiting.waitingFor[0].id]
      : [paid.id, declined.id, waiting.id]) {
      const url =
        path.replace(':name', 'payout').replace(':id', id) +
        (path.endsWith('diagram') ? '?format=layout' : '');
      const { body } = await get(url);
      expect(operationOf(handler).reply.parse(body), url).toEqual(body);
    }
  }
});

it('works through hono/client', async () => {
  const { app } = await testApp();
  const api = hc('http://localhost', { fetch: app.request });
  const started = await api.v1.workflows[':name'].runs.$post({
    param: { name: 'payout' },
    query: { wait: '30' },
    header: { 'Idempotency-Key': 'a' },
    json: { input: { amount: 5 } },
  });
  expect(await started.json()).toMatchObject({ key: 'a', state: 'reviewing' });
});

it('types that client: right calls compile, and wrong ones do not', () => {
  expect(tsc('test/server/client')).toEqual({ stdout: '', status: 0 });
});
