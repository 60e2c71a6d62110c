import { describe, expect, onTestFinished, test } from 'vitest';
import { summarize } from '../../src/check/summary.ts';
import { createLocalEngine } from '../../src/create-engine.ts';
import { fanOut, sqlite } from '../../src/index.ts';
import { PRICES } from '../../src/model/prices.ts';
import { fakeClock, scriptedModel } from '../../src/testing/index.ts';
import { flow, think, work } from '../support/engine-flows.ts';
import { looking } from '../support/model-suite.ts';

const [OK, BUSY, TURN] = [
  { answer: { ok: true } },
  { error: 'unavailable' },
  { toolCalls: [{ name: 'look', input: {} }] },
];
const MINUTE = 60_000;

/** `reply` is a list, or is told the milliseconds since the start. */
async function setUp(workflow, reply, options = {}) {
  const clock = fakeClock();
  const [began, times] = [clock.now(), []];
  const model = scriptedModel((_request, index) => {
    times.push(clock.now() - began);
    return Array.isArray(reply) ? reply[index] : reply(times.at(-1));
  });
  const engine = await createLocalEngine({
    workflows: [workflow],
    store: sqlite(':memory:'),
    model,
    clock,
    ...options,
  });
  onTestFinished(() => engine.kill());
  const pass = (duration) => clock.advance(duration, () => engine.idle());
  const after = async (duration, id) => (await pass(duration), engine.get(id));
  const run = async (duration, input?) => after(duration, (await engine.start('flow', input)).id);
  return { engine, model, times, pass, after, run };
}

test('200 runs outlast an outage of ten minutes with few calls, and do not resume together', async () => {
  const reply = (ms) => (ms < 10 * MINUTE ? BUSY : OK);
  const { engine, times, pass } = await setUp(flow({ ask: think() }), reply, { patience: '30m' });
  await Promise.all(Array.from({ length: 200 }, () => engine.start('flow')));
  await pass('13m');
  const { items } = await engine.runs({ limit: 200 });
  expect(items.map(({ outcome }) => outcome)).toEqual(Array(200).fill('unverified'));
  expect(times.length).toBeLessThan(600);
  const seconds = times.filter((ms) => ms >= 10 * MINUTE).map((ms) => Math.floor(ms / 1000));
  expect(
    Math.max(...Object.values(seconds.reduce((by, at) => ({ ...by, [at]: (by[at] ?? 0) + 1 }), {}))),
  ).toBeLessThan(30);
});

test('runs that fail together retry at different times', async () => {
  const { engine, times, pass } = await setUp(flow({ ask: think({ retries: 1 }) }), () => BUSY);
  await Promise.all(Array.from({ length: 20 }, () => engine.start('flow')));
  await pass('1m');
  const retries = times.slice(20);
  expect(new Set(retries).size).toBeGreaterThan(10);
  expect(retries.filter((ms) => ms < 500 || ms > 1000)).toEqual([]);
});

describe('patience', () => {
  test('is off unless set, and the error names it', async () => {
    const { run } = await setUp(flow({ ask: think() }), () => BUSY);
    expect(await run('1m')).toMatchObject({
      error: { code: 'model_unavailable', message: expect.stringMatching(/4 retries.*set patience/) },
      usage: { modelCalls: 5 },
    });
  });

  test.each(['2m', '30m', '2d'])(
    'of %s ends with a last probe, within the bound that check gives',
    async (patience) => {
      const workflow = flow({ ask: think({ patience }) }, { budget: { time: '1s' } });
      const { run, times } = await setUp(workflow, () => BUSY);
      const { error, usage } = await run('3d');
      expect(error).toMatchObject({
        code: 'model_unavailable',
        message: expect.stringContaining(`after ${patience}, and`),
      });
      expect(usage.modelCalls).toBe(times.length);
      expect(times.length).toBeLessThanOrEqual(summarize(workflow, { prices: PRICES }).modelCalls.most);
    },
  );

  test("of the engine is in check's bound, unless the step has 0", () => {
    const most = (step) => summarize(flow({ step }), { prices: PRICES, patience: MINUTE }).modelCalls.most;
    expect(
      [think(), think({ patience: 0 }), looking({ maxTurns: 3, repairs: 1, retries: 2 })].map(most),
    ).toEqual([27, 7, 92]);
  });

  test('is renewed by a retry for every item of a fan-out', async () => {
    const all = fanOut({ each: think({ patience: '30m' }), max: 3, concurrency: 3 });
    const { engine, run, after } = await setUp(flow({ all }), (ms) => (ms < 65 * MINUTE ? BUSY : OK));
    const { id, retryable } = await run('1h', [1, 2, 3]);
    expect(retryable).toBe(true);
    await engine.retry(id);
    expect(await after('20m', id)).toMatchObject({ status: 'done', error: null });
  });

  test('keeps to a retry-after', async () => {
    const script = [{ ...BUSY, retryAfter: 5 * MINUTE }, OK];
    const { run, times } = await setUp(flow({ ask: think({ retries: 0, patience: '30m' }) }), script);
    expect([(await run('1h')).error, times]).toEqual([null, [0, 5 * MINUTE]]);
  });

  const patient = (options) => think({ retries: 0, patience: '1h', ...options });
  const catching = (target) => ({ invoke: { src: 'ask', onDone: target, onError: target } });
  test.each([
    ['a fallback', () => flow({ ask: patient({ fallback: work(() => ({ ok: false })) }) })],
    ['a fan-out that tolerates it', () => flow({ all: fanOut({ each: patient(), max: 1, tolerate: 1 }) })],
    [
      'an onError',
      () => flow({ first: (ask) => ({ ...catching('end'), on: { SKIP: ask } }), ask: patient() }),
    ],
  ])('gives way to %s', async (_what, make) => {
    const { run } = await setUp(make(), () => BUSY);
    expect(await run('1s', [1])).toMatchObject({ status: 'done', error: null, usage: { modelCalls: 1 } });
  });
});

describe('an agent', () => {
  test('counts its retries from its last answer', async () => {
    const script = [...Array.from({ length: 6 }, () => [BUSY, TURN]).flat(), OK];
    const { run } = await setUp(flow({ ask: looking({ retries: 1 }) }), script);
    expect(await run('1m')).toMatchObject({ error: null, usage: { modelCalls: 13 } });
  });

  test.each([
    ['model_unavailable', [TURN, TURN, BUSY, BUSY, BUSY, OK], {}],
    ['budget_exceeded', [TURN, TURN, OK], { modelCalls: 2 }],
  ])('goes on after %s from the turn that failed', async (error, script, budget) => {
    const { engine, model, run, after } = await setUp(
      flow({ ask: looking({ retries: 1 }) }, { budget }),
      script,
    );
    const { id, ...stopped } = await run('1m');
    expect(stopped).toMatchObject({ error: { code: error }, retryable: true, waitingFor: [] });
    await engine.retry(id, { budget: { modelCalls: 10 } });
    expect(await after('1m', id)).toMatchObject({ error: null, usage: { modelCalls: script.length } });
    expect(model.requests.at(-1).messages).toHaveLength(5);
  });
});
