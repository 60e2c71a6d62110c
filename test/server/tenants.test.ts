import { approval } from 'keelson';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { parseTokens } from '../../server/tokens.ts';
import { flow, until } from '../support/engine-flows.ts';
import { as, problem, testApp } from './harness.ts';

const token = (name, access) => `${name}:${access}:${name}-secret-0123456789`;
const ALL = 'read+run+approve';
const tokens = parseTokens(
  [
    token('ann', `${ALL}+tenant=acme+role=finance`),
    token('abe', 'approve+tenant=acme+role=finance'),
    token('amy', 'approve+tenant=acme+role=sales'),
    token('eve', `${ALL}+tenant=evil+role=finance`),
    token('bank', 'run'),
    token('admin', ALL),
  ].join(),
);

const review = approval({
  input: z.object({ invoice: z.string() }),
  count: 2,
  eligible: ({ name, roles }, _, { startedBy }) => roles.includes('finance') && name !== startedBy,
});
const reviewing = (target) => ({
  invoke: { src: review, input: ({ context }) => context.input, onDone: target },
  on: { NOTE: { actions: () => {} } },
});
const workflow = flow(
  { reviewing, waiting: until('PAID') },
  {
    labels: ({ input }) => [input && `invoice:${input.invoice}`],
    schedule: { cron: '0 0 1 1 *', timezone: 'UTC' },
  },
);

async function desk() {
  const app = await testApp({ tokens }, { workflows: [workflow] });
  const run = await app.start('flow', { invoice: 'PRIVATE' }, { ...as('ann'), 'Idempotency-Key': 'k' });
  return { ...app, run, approvalId: run.waitingFor[0].id };
}

const BODIES = {
  startRun: { input: { invoice: 'mine' } },
  sendEvent: { type: 'NOTE' },
  deliverEvent: { event: { type: 'NOTE' }, labels: ['invoice:PRIVATE'] },
  settleEffect: { applied: true },
  forkRun: { at: 'reviewing' },
  decideApproval: { decision: 'reject' },
  start_flow: { input: { invoice: 'mine' } },
};

test("no route shows or changes another tenant's run, or answers otherwise than if there were none", async () => {
  const [full, empty] = [await desk(), await testApp({ tokens }, { workflows: [workflow] })];
  const { run, approvalId, engine } = full;
  const { paths } = (await full.get('/openapi.json', as('eve'))).body;
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, op]) => ({ path, method, ...op })),
  );
  const ids = [run.id, approvalId, 'flow:k', 'flow@acme:k'];
  const queries = {
    runId: run.id,
    tenant: 'acme',
    label: 'invoice:PRIVATE',
    search: 'private',
    count: 'true',
    all: 'true',
    wait: '1',
  };
  const statuses = {};

  // Starts go last, because their replies have new ids.
  const isStart = ({ operationId }) => Number(operationId.startsWith('start'));
  for (const { path, method, operationId, parameters = [] } of operations.sort(
    (a, b) => isStart(a) - isStart(b),
  )) {
    const known = Object.entries(queries).filter(([name]) => parameters.some((each) => each.name === name));
    for (const id of path.includes('{id}') ? ids : ['']) {
      for (const query of ['', ...known.map((pair) => `?${pair.join('=')}`)]) {
        const url = path.replace('{id}', id).replace('{name}', 'flow') + query;
        const headers = { ...as('eve'), 'Idempotency-Key': 'k' };
        const call = (app) =>
          method === 'get' ? app.get(url, headers) : app.post(url, BODIES[operationId] ?? {}, headers);
        const [real, expected] = [await call(full), await call(empty)];
        (statuses[operationId] ??= new Set()).add(real.status);
        expect(real.status, url).toBe(expected.status);
        if (operationId.startsWith('start'))
          expect(real.body).toMatchObject({ tenant: 'evil', input: { invoice: 'mine' } });
        else if (operationId !== 'getStatus') expect(real.body, url).toEqual(expected.body);
      }
    }
  }
  expect(await engine.get(run.id)).toEqual(run);

  // A route with an id must have got as far as looking for it: a 400 would show nothing.
  const withId = operations.filter(({ path }) => path.includes('{id}'));
  expect(withId.length).toBeGreaterThanOrEqual(10);
  for (const { operationId } of withId)
    expect([...statuses[operationId]], operationId).toEqual([operationId === 'getProgress' ? 401 : 404]);
  for (const { path, operationId } of operations)
    if (path.includes('schedules')) expect([...statuses[operationId]]).toEqual([403]);
  for (const url of [`/v1/runs/${run.id}/log`, '/v1/runs/flow@acme:k/log'])
    expect(await full.get(url, { ...as('eve'), Accept: 'text/event-stream' })).toMatchObject(
      problem(404, 'run_not_found'),
    );
});

test('a tenant has its own runs and keys, and a caller without one has all', async () => {
  const { get, post, run } = await desk();
  expect(run).toMatchObject({ tenant: 'acme', startedBy: 'ann', labels: ['invoice:PRIVATE'] });
  expect((await get('/v1/runs/flow:k', as('ann'))).body.id).toBe(run.id);
  expect((await get('/v1/runs/flow@acme:k', as('admin'))).body.id).toBe(run.id);
  expect((await get('/v1/me', as('ann'))).body).toMatchObject({ tenant: 'acme', roles: ['finance'] });

  const start = { input: { invoice: '2' }, tenant: 'acme', labels: ['by:admin'] };
  expect(await post('/v1/workflows/flow/runs', start, as('eve'))).toMatchObject(problem(403, 'forbidden'));
  const { id } = (await post('/v1/workflows/flow/runs', start, as('admin'))).body;
  expect((await get('/v1/runs?label=by:admin&label=invoice:2', as('ann'))).body.items).toMatchObject([
    { id },
  ]);
  expect(await get('/v1/runs?labels=by:admin', as('ann'))).toMatchObject(problem(400, 'invalid_request'));
});

test('an inbox holds what its owner can decide', async () => {
  const { get, post, approvalId } = await desk();
  const total = async (name, query = '') =>
    (await get(`/v1/approvals?count=true${query}`, as(name))).body.total;
  expect([
    await total('abe'),
    await total('amy'),
    await total('ann'),
    await total('ann', '&all=true'),
  ]).toEqual([1, 0, 0, 1]);
  expect(await get('/v1/approvals?all=true', as('amy'))).toMatchObject(problem(403, 'forbidden'));

  const url = `/v1/approvals/${approvalId}`;
  expect(await get(url, as('amy'))).toMatchObject(problem(403, 'not_eligible'));
  expect((await get(url, as('ann'))).body.refusal).toMatch(/started the run/);
  expect(await post(url, { decision: 'approve' }, as('ann'))).toMatchObject(problem(403, 'not_eligible'));
  expect(await post(url, { decision: 'approve', roles: ['finance'] }, as('amy'))).toMatchObject(
    problem(400, 'invalid_request'),
  );
  expect((await post(`${url}?wait=1`, { decision: 'approve' }, as('abe'))).body.open).toEqual({
    id: approvalId,
    count: 2,
    signedBy: ['abe'],
  });
  expect(await total('abe')).toBe(0);
});

test('a webhook is delivered, or held, by a label', async () => {
  const { post, run } = await desk();
  const deliver = (type, more = {}) =>
    post('/v1/workflows/flow/events', { event: { type }, labels: ['invoice:PRIVATE'], ...more }, as('bank'));
  expect(await deliver('NOTE')).toMatchObject({
    status: 200,
    body: { run: { id: run.id, withheld: true, input: null }, heldUntil: null },
  });
  expect(await deliver('PAID')).toMatchObject(problem(409, 'event_not_accepted'));
  expect(await deliver('PAID', { hold: '1h' })).toMatchObject({
    status: 202,
    body: { run: null, heldUntil: expect.any(String) },
  });
});

test.each([undefined, null, '', 7])(
  'a sign-in that gives the tenant %j is refused, not taken for all tenants',
  async (tenant) => {
    const { get } = await testApp({ authenticate: () => ({ name: 'ann', scopes: ['read'], tenant }) });
    expect(await get('/v1/runs')).toMatchObject(problem(500, 'invalid_config'));
    expect(() => parseTokens(token('ann', 'read+tenant='))).toThrow('A tenant is');
  },
);

test('a decided value is not told to an approver who could not have seen it while it was open', async () => {
  const { get, post, approvalId, engine } = await desk();
  const url = `/v1/approvals/${approvalId}`;
  await engine.decide(approvalId, { decision: 'reject', by: 'fay', roles: ['finance'], comment: 'PRIVATE' });
  const ask = async (name) => [
    await get(url, as(name)),
    await post(`${url}/preview`, {}, as(name)),
    await post(url, { decision: 'approve' }, as(name)),
  ];
  for (const reply of await ask('amy')) {
    expect(reply).toMatchObject(problem(403, 'not_eligible'));
    expect(JSON.stringify(reply.body)).not.toContain('PRIVATE');
  }
  // The one is eligible, and the other may read.
  for (const reply of [...(await ask('abe')), ...(await ask('ann'))])
    expect(reply).toMatchObject({ status: 409, body: { details: { value: { invoice: 'PRIVATE' } } } });
});

test("a tenant's request reads its run once to check whose it is", async () => {
  const { get, run, engine } = await desk();
  const read = vi.spyOn(engine, 'get');
  for (const path of ['', '/log', '/diagram?format=mermaid']) {
    read.mockClear();
    expect((await get(`/v1/runs/${run.id}${path}`, as('ann'))).status).toBe(200);
    expect(read, path).toHaveBeenCalledOnce();
  }
});
