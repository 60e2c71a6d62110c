import { approval, fanOut } from 'keelson';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { DecidedRun, Run } from '../../server/schemas/replies.ts';
import { afterReading, payOf } from '../support/unseen-flows.ts';
import payout from './fixtures/payout.ts';
import { as, oneStep, problem, testApp, TOKENS } from './harness.ts';

async function asked(options = {}) {
  const api = await testApp(options);
  const run = await api.start('payout', { amount: 50, due: '2030-02-01' }, as('runner'));
  return { ...api, run, url: `/v1/approvals/${run.waitingFor[0].id}` };
}

it('shows an approval with its schema and what it allows', async () => {
  const { get, url, run } = await asked();
  expect((await get('/v1/approvals')).body).toMatchObject({
    items: [{ runId: run.id, input: { amount: 50 } }],
    next: null,
  });
  expect((await get('/v1/approvals?workflow=notes')).body.items).toEqual([]);
  expect((await get(url)).body).toMatchObject({
    editable: ['amount', 'due'],
    schema: { properties: { amount: { type: 'number' }, due: { type: 'string', format: 'date-time' } } },
    effects: [{ step: 'pay', why: 'Sends the money', irreversible: true }],
  });
});

it('omits large values from the list when asked to', async () => {
  const { start, get } = await testApp({}, { workflows: [oneStep('large', approval({ input: z.any() }))] });
  const input = { amount: 5, pdf: 'x'.repeat(20_000) };
  await start('large', input);
  const [listed] = (await get('/v1/approvals?omit=true')).body.items;
  expect(listed.input).toEqual({ amount: 5, pdf: { omitted: 20_002 } });
  expect((await get('/v1/approvals?omit=false')).body.items[0].input).toEqual(input);
  expect((await get(`/v1/approvals/${listed.id}`)).body.input).toEqual(input);
});

it('finds the schema inside a child and a fan-out', async () => {
  const each = fanOut({ each: approval({ input: z.object({ size: z.number() }) }), max: 5 });
  const { start, get } = await testApp({}, { workflows: [oneStep('parent', payout), oneStep('many', each)] });
  const fields = async (run) =>
    Object.keys((await get(`/v1/approvals/${run.waitingFor[0].id}`)).body.schema.properties);
  expect(await fields(await start('parent', { amount: 1 }))).toContain('amount');
  expect(await fields(await start('many', [{ size: 1 }]))).toEqual(['size']);
});

it("records the token's name, and takes edits", async () => {
  const { post, url, engine, run } = await asked({ tokens: TOKENS });
  const decision = { decision: 'approve', value: { amount: 40, due: '2030-03-01' } };
  const { body } = await post(`${url}?wait=30`, decision, as('finance'));
  expect(body).toMatchObject({ outcome: 'verified', withheld: true, output: null, evidence: [] });
  expect(await engine.get(run.id)).toMatchObject({ output: { amount: 40 }, evidence: [{ by: 'finance' }] });
  expect((await engine.get(run.id)).context.due).toEqual(new Date('2030-03-01'));
  expect((await engine.log(run.id))[0]).toMatchObject({ type: 'run.started', by: 'runner' });
  expect((await post(url, decision, as('finance'))).status).toBe(200);
});

it('lets the first decision stand, and says whose it was', async () => {
  const { post, get, url, run } = await asked();
  await post(url, { decision: 'reject', comment: 'Too much' });
  expect(await post(url, { decision: 'approve' })).toMatchObject(problem(409, 'approval_closed'));
  const closed = await get(url);
  expect(closed).toMatchObject(problem(409, 'approval_closed', /local has already rejected/));
  expect(closed.body.details).toMatchObject({ runId: run.id, decision: 'reject', comment: 'Too much' });
});

it('tells a second approver whose decision counted, and logs them', async () => {
  const second = { name: 'second', scopes: ['approve'], secret: 'second-secret-0123456789' };
  const { post, get, url, engine, run } = await asked({ tokens: [...TOKENS, second] });
  const decision = { decision: 'approve', value: { amount: 40 } };
  const { approval } = (await post(`${url}?wait=30`, { ...decision, comment: 'Less postage' }, as('finance')))
    .body;
  expect(approval).toMatchObject({
    status: 'decided',
    by: 'finance',
    comment: 'Less postage',
    value: { amount: 40 },
  });

  const headers = { Authorization: `Bearer ${second.secret}` };
  const repeat = await post(url, { ...decision, comment: 'Me too' }, headers);
  expect(repeat).toMatchObject({ status: 200, body: { withheld: true, approval } });
  expect(DecidedRun.parse(repeat.body)).toEqual(repeat.body);
  expect((await engine.log(run.id)).at(-1)).toMatchObject({
    type: 'approval.repeated',
    by: 'second',
    comment: 'Me too',
  });
  expect((await get(url, headers)).body.details).toEqual(approval);
  expect((await post(url, { decision: 'reject' }, headers)).body.details).toEqual(approval);
});

it('says that an approval was withdrawn', async () => {
  const { post, get, url, engine, run } = await asked();
  const { updatedAt: at } = await engine.cancel(run.id);
  for (const reply of [await get(url), await post(url, { decision: 'approve', value: { amount: 1 } })]) {
    expect(reply).toMatchObject(problem(409, 'approval_closed', /withdrawn/));
    expect(reply.body.details).toMatchObject({ status: 'withdrawn', reason: 'cancelled', at });
  }
});

it('shows unseen values only to a caller who may read', async () => {
  const workflows = [afterReading({ paying: payOf() })];
  const { start, get } = await testApp({ tokens: TOKENS }, { workflows, offline: true });
  const run = await start('payment', {}, as('runner'));
  expect(run).toMatchObject({ outcome: 'unverified', withheld: true, unseen: [] });
  const { body } = await get(`/v1/runs/${run.id}`, as('reader'));
  expect(body.unseen).toContainEqual({ state: 'paying', field: 'iban', from: ['reading'] });
  expect(Run.parse(body)).toEqual(body);
});

it('refuses a decision after expiry', async () => {
  const { post, get, url, clock } = await asked();
  clock.jump('4d');
  expect(await post(url, { decision: 'approve' })).toMatchObject(problem(409, 'approval_closed'));
  await clock.advance(0);
  expect(await get(url)).toMatchObject(problem(409, 'approval_closed', /expired/));
});

it('stays open after a bad decision', async () => {
  const { post, get, url } = await asked();
  expect(await post(url, { decision: 'maybe' })).toMatchObject(problem(400, 'invalid_request', /decision/));
  expect(await post(url, { decision: 'approve', by: 'ceo' })).toMatchObject(
    problem(400, 'invalid_request', /by/),
  );
  expect(await post(url, { decision: 'approve', value: { note: 'x' } })).toMatchObject(
    problem(422, 'invalid_input', /note/),
  );
  expect((await get(url)).status).toBe(200);
});

it('answers 404 for an approval that never was', async () => {
  const { post, get, run } = await asked();
  for (const id of ['nonsense', 'no-such-run.1', `${run.id}.999`]) {
    expect(await get(`/v1/approvals/${id}`)).toMatchObject(problem(404, 'approval_not_found'));
    expect(await post(`/v1/approvals/${id}`, { decision: 'approve', value: {} })).toMatchObject(
      problem(404, 'approval_not_found'),
    );
  }
});
