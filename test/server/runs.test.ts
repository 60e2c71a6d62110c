import { code, effect } from 'keelson';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { oneStep, problem, testApp } from './harness.ts';

describe('starting a run', () => {
  it('answers 201 with the run and where to find it', async () => {
    const { post, get } = await testApp();
    const { status, headers, body } = await post('/v1/workflows/payout/runs?wait=30', {
      input: { amount: 5 },
    });
    expect(status).toBe(201);
    expect(body).toMatchObject({ status: 'waiting', state: 'reviewing', waitingFor: [{ type: 'approval' }] });
    expect((await get(headers.get('location'))).body).toEqual(body);
  });

  it('gives one run to racing requests with one key, and 422 to another body', async () => {
    const { post, get } = await testApp();
    const start = (amount) =>
      post('/v1/workflows/payout/runs', { input: { amount } }, { 'Idempotency-Key': 'a/b:c' });
    const replies = await Promise.all(Array.from({ length: 20 }, () => start(5)));
    expect(new Set(replies.map(({ status, body }) => `${status} ${body.id}`))).toEqual(
      new Set([`201 ${replies[0].body.id}`]),
    );
    expect(await start(6)).toMatchObject(problem(422, 'key_reused'));
    expect((await get('/v1/runs')).body.items).toHaveLength(1);
    expect((await get(`/v1/runs/${encodeURIComponent('payout:a/b:c')}`)).body.id).toBe(replies[0].body.id);
  });

  it('names the fields that break the schema, and starts nothing', async () => {
    const { post, get } = await testApp();
    const reply = await post('/v1/workflows/payout/runs', { input: { amount: 'five' } });
    expect(reply).toMatchObject(problem(422, 'invalid_input', /amount/));
    expect(reply.headers.get('content-type')).toBe('application/problem+json');
    expect(reply.body.details.issues).toMatchObject([{ path: 'amount' }]);
    expect((await get('/v1/runs')).body).toEqual({ items: [], next: null });
  });

  it('reads ISO text as a Date where the schema has one', async () => {
    const { start, engine } = await testApp();
    const text = '2030-05-01T12:00:00+02:00';
    const run = await start('payout', { amount: 5, due: text, note: text });
    expect((await engine.get(run.id)).input).toEqual({ amount: 5, due: new Date(text), note: text });
    expect(run.input.due).toBe('2030-05-01T10:00:00.000Z');
  });
});

describe('?wait=', () => {
  it('gives the run as it is when the time is up', async () => {
    const { start, get, clock } = await testApp();
    const { id } = await start('notes');
    const reply = get(`/v1/runs/${id}?wait=1.5&until=done`);
    await clock.advance(0);
    await clock.advance(1500);
    expect(await reply).toMatchObject({ status: 200, body: { status: 'waiting' } });
  });

  it('holds until another request ends the run', async () => {
    const { start, get, post } = await testApp();
    const { id } = await start('notes');
    const reply = get(`/v1/runs/${id}?wait=60&until=done`);
    await post(`/v1/runs/${id}/events`, { type: 'close' });
    expect((await reply).body.status).toBe('done');
  });
});

describe('listing runs', () => {
  it('filters by workflow, status, outcome, state and time', async () => {
    const { start, post, get, clock } = await testApp();
    const first = await start('notes');
    await post(`/v1/runs/${first.id}/events`, { type: 'close' });
    await clock.advance('1s');
    const second = await start('payout', { amount: 1 });
    const ids = async (query) => (await get(`/v1/runs?${query}`)).body.items.map(({ id }) => id);
    expect(await ids('')).toEqual([second.id, first.id]);
    for (const query of [
      'workflow=notes',
      'status=done',
      'outcome=unverified',
      `until=${second.createdAt}`,
    ]) {
      expect(await ids(query), query).toEqual([first.id]);
    }
    for (const query of ['state=reviewing', `since=${second.createdAt}`]) {
      expect(await ids(query), query).toEqual([second.id]);
    }
  });

  it('keeps its place while new runs arrive', async () => {
    const { start, get } = await testApp();
    const started = [];
    for (let count = 0; count < 5; count++) started.push((await start('notes')).id);
    const seen = [];
    for (let query = ''; query !== undefined;) {
      const { items, next } = (await get(`/v1/runs?limit=2${query}`)).body;
      seen.push(...items.map(({ id }) => id));
      await start('notes');
      query = next === null ? undefined : `&cursor=${encodeURIComponent(next)}`;
    }
    expect(seen).toEqual(started.reverse());
  });
});

describe('acting on a run', () => {
  it('takes an event once for each key', async () => {
    const { start, post, engine } = await testApp();
    const { id } = await start('notes');
    const add = (text) =>
      post(`/v1/runs/${id}/events`, { type: 'add', text, at: '2030-01-02' }, { 'Idempotency-Key': 'k' });
    expect([(await add('a')).status, (await add('a')).status]).toEqual([200, 200]);
    expect(await add('b')).toMatchObject(problem(422, 'key_reused'));
    expect((await engine.get(id)).context).toEqual({ notes: [{ text: 'a', at: new Date('2030-01-02') }] });
  });

  it.each([
    [{ type: 'reopen' }, problem(409, 'event_not_accepted', /It takes/)],
    [{ type: 'unheard' }, problem(409, 'event_not_accepted', /unheard/)],
    [{ type: 'xstate.done.actor.0.(machine).open' }, problem(409, 'event_not_accepted', /reserved/)],
    [{ type: 'add', text: 5 }, problem(422, 'invalid_input', /text/)],
    [{ text: 'a' }, problem(400, 'invalid_request', /type/)],
  ])('refuses the event %j', async (event, refusal) => {
    const { start, post, get } = await testApp();
    const run = await start('notes');
    expect(await post(`/v1/runs/${run.id}/events`, event)).toMatchObject(refusal);
    expect((await get(`/v1/runs/${run.id}`)).body).toEqual(run);
  });

  it('cancels, without a body', async () => {
    const { start, call, post } = await testApp();
    const { id } = await start('notes');
    const { body } = await call(`/v1/runs/${id}/cancel`, { method: 'POST' });
    expect(body).toMatchObject({ outcome: 'incomplete', error: { code: 'cancelled' } });
    expect(await post(`/v1/runs/${id}/retry`)).toMatchObject(problem(409, 'not_retryable'));
    expect(await post(`/v1/runs/${id}/settle`, { applied: true })).toMatchObject(
      problem(409, 'nothing_to_settle'),
    );
  });

  it('retries with a new budget', async () => {
    const step = code({ input: z.unknown(), output: z.number(), run: () => 1 });
    const { start, post } = await testApp(
      {},
      { workflows: [oneStep('tight', step, { budget: { steps: 0 } })] },
    );
    const { id, error } = await start('tight');
    expect(error.code).toBe('budget_exceeded');
    const { body } = await post(`/v1/runs/${id}/retry?wait=30`, { budget: { steps: 5, time: '1m' } });
    expect(body).toMatchObject({ outcome: 'unverified', budget: { limits: { steps: 5, time: 60_000 } } });
  });

  it('settles an uncertain effect, with a Date in its output', async () => {
    const output = z.object({ sent: z.date() });
    const step = effect({ input: z.unknown(), output, timeout: '1s', run: () => new Promise(() => {}) });
    const { post, get, clock } = await testApp({}, { workflows: [oneStep('mail', step)] });
    const { id } = (await post('/v1/workflows/mail/runs')).body;
    await clock.advance('2s');
    await get(`/v1/runs/${id}?wait=30`);
    expect((await get('/v1/runs?needs=settlement')).body.items).toMatchObject([{ id }]);
    const { body } = await post(`/v1/runs/${id}/settle?wait=30`, {
      applied: true,
      output: { sent: '2030-01-01T00:00:00Z' },
    });
    expect(body).toMatchObject({ status: 'done', state: 'done' });
  });
});

it('lists, pauses and resumes schedules', async () => {
  const step = code({ input: z.unknown(), output: z.number(), run: () => 1 });
  const daily = oneStep('daily', step, { schedule: { cron: '0 9 * * *', timezone: 'UTC' } });
  const { get, post } = await testApp({}, { workflows: [daily] });
  expect((await get('/v1/schedules')).body.items[0].next[0]).toBe('2030-01-01T09:00:00.000Z');
  expect((await post('/v1/schedules/daily/pause')).body).toMatchObject({ paused: true, next: [] });
  expect((await post('/v1/schedules/daily/resume')).body).toMatchObject({ paused: false });
  expect((await post('/v1/schedules/nightly/pause')).status).toBe(404);
});

it('forks a run once for each key, and counts both', async () => {
  const pay = effect({
    input: z.any(),
    output: z.any(),
    irreversible: true,
    unattended: 'A test',
    run: () => 1,
  });
  const day = code({
    input: z.any(),
    output: z.object({ day: z.date() }),
    run: () => ({ day: new Date(0) }),
  });
  const { post, get, start, engine } = await testApp(
    {},
    { workflows: [oneStep('pay', pay), oneStep('day', day)] },
  );
  const [paid, source] = [await start('pay'), await start('day')];
  const fork = ({ id }, body) =>
    post(`/v1/runs/${id}/fork?wait=30`, { at: 'working', ...body }, { 'Idempotency-Key': 'k' });
  expect(await fork(paid)).toMatchObject(problem(409, 'effect_applied'));
  expect(await fork(source, { output: { day: 'soon' } })).toMatchObject(problem(422, 'invalid_input', /day/));

  const { status, headers, body } = await fork(source, { output: { day: '2030-05-31' } });
  expect([status, body]).toMatchObject([201, { status: 'done', forkedFrom: { runId: source.id } }]);
  expect((await get(headers.get('location'))).body).toEqual(body);
  expect((await fork(source, { output: { day: '2030-05-31' } })).body.id).toBe(body.id);
  expect(await engine.log(body.id)).toContainEqual(
    expect.objectContaining({ output: { day: new Date('2030-05-31') } }),
  );
  expect((await get('/v1/workflows/day/stats')).body).toMatchObject({
    runs: 2,
    states: [{ visits: 2 }, { visits: 2 }],
  });
  expect((await get('/v1/workflows/day/stats?since=2099-01-01')).body).toMatchObject({ runs: 0 });
});
