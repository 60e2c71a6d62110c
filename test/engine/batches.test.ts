import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createLocalEngine } from '../../src/create-engine.ts';
import { anthropic, sqlite } from '../../src/index.ts';
import { tempFolder } from '../faults/processes.ts';
import { ANSWER, each, flow, gate, think } from '../support/engine-flows.ts';
import { silentLogger } from '../support/logger.ts';
import { mockBatches } from '../support/mock-batches.mjs';
import { hurriedClock, looking, settled, toEnd } from '../support/model-suite.ts';

const OK = { json: { ok: true } };
/** Half of what the mock's usage costs. */
const USD = 0.000075;
const asking = (options) => think({ prompt: String, ...options });

async function setUp(workflow, answer = () => OK, intercept?) {
  const clock = hurriedClock();
  const mock = await mockBatches(answer, { now: clock.now, intercept });
  onTestFinished(mock.close);
  const file = join(tempFolder(), 'runs.db');
  async function open(options = {}) {
    const model = anthropic(mock.options);
    const store = sqlite(file, { fsync: false });
    const engine = await createLocalEngine({
      workflows: [workflow],
      store,
      model,
      clock,
      logger: silentLogger,
      ...options,
    });
    onTestFinished(() => engine.kill());
    return engine;
  }
  const engine = await open();
  const start = async (input) => (await engine.start('flow', input, { batch: true })).id;
  const finish = (id, on = engine) => toEnd(on, id, clock, () => mock.end());
  return { engine, mock, clock, open, start, finish };
}

test('the calls of several runs share a batch, and each gets its own answer', async () => {
  const answer = ({ messages }) => ({ json: { ok: messages[0].content[0].text === 'b' } });
  const { engine, mock, start, finish } = await setUp(flow({ ask: asking() }), answer);
  const ids = await Promise.all(['a', 'b', 'c'].map(start));
  expect(await engine.wait(ids[0])).toMatchObject({ status: 'waiting', waitingFor: [{ batch: true }] });
  const runs = [];
  for (const id of ids) runs.push(await finish(id));
  expect(runs.map(({ output, usage }) => [output.ok, usage.usd])).toEqual([
    [false, USD],
    [true, USD],
    [false, USD],
  ]);
  expect(mock.batches).toHaveLength(1);
});

test.each([
  ['an expiry', { type: 'expired' }, USD],
  ['an overload', { error: 'overloaded_error' }, USD],
  ['an answer that needs a repair', { json: {} }, 2 * USD],
  ["an agent's turn", { tool: 'look' }, 2 * USD],
])('after %s the next call goes in the next batch', async (_what, first, usd) => {
  const replies = [first, OK];
  const { mock, start, finish } = await setUp(flow({ ask: looking() }), () => replies.shift());
  expect(await finish(await start())).toMatchObject({ output: { ok: true }, usage: { modelCalls: 2, usd } });
  expect(mock.batches).toHaveLength(2);
});

test('a run that one item has stopped collects the others, and a retry submits only that one', async () => {
  let broken = true;
  const answer = ({ messages }) =>
    broken && messages[0].content[0].text === '1' ? { error: 'invalid_request_error' } : OK;
  const { engine, mock, clock, start, finish } = await setUp(flow({ all: each(asking(), 3) }), answer);
  const id = await start([0, 1, 2]);
  await settled(engine, id, clock);
  const stopped = await finish(id);
  expect(stopped).toMatchObject({ error: { code: 'items_failed' }, usage: { usd: 2 * USD } });
  broken = false;
  await engine.retry(id);
  expect(await finish(id)).toMatchObject({ error: null, usage: { modelCalls: 4, usd: 0.000225 } });
  expect(mock.prompts().sort()).toEqual(['0', '1', '1', '2']);
});

test('one retry covers all the calls that a batch failed', async () => {
  let reply = { type: 'canceled' };
  const { engine, mock, start, finish } = await setUp(flow({ all: each(asking(), 4) }), () => reply);
  const id = await start([0, 1, 2, 3]);
  expect((await finish(id)).retryable).toBe(true);
  reply = OK;
  await engine.retry(id);
  expect([(await finish(id)).error, mock.prompts().length]).toEqual([null, 8]);
});

test('an answer that cannot be stored fails only its own call', async () => {
  const deep = JSON.parse(`${'{"a":'.repeat(2000)}1${'}'.repeat(2000)}`);
  const content = [{ type: 'tool_use', id: 't', name: 'look', input: deep }];
  const unreadable = { type: 'succeeded', message: { content, stop_reason: 'tool_use', usage: {} } };
  const answer = ({ messages }) => (messages[0].content[0].text === 'b' ? unreadable : OK);
  const { engine, start, finish } = await setUp(flow({ ask: asking({ retries: 0 }) }), answer);
  const [a, b] = await Promise.all(['a', 'b'].map(start));
  await engine.wait(b);
  expect([(await finish(a)).error, (await finish(b)).error.message]).toEqual([
    null,
    expect.stringContaining('cannot be read'),
  ]);
});

test('a close submits what has been gathered, and a worker without batches leaves it alone', async () => {
  const { engine, mock, clock, open, finish } = await setUp(flow({ ask: asking({ retries: 0 }) }));
  engine.kill();
  const closing = await open({
    clock: { ...clock, after: (ms, wake) => (ms === 5000 ? () => {} : clock.after(ms, wake)) },
  });
  const { id } = await closing.start('flow', 'a', { batch: true });
  await expect.poll(async () => (await closing.get(id)).usage.modelCalls).toBe(1);
  await closing.close();
  expect(mock.prompts()).toEqual(['a']);

  clock.jump(30_000);
  const logged = gate();
  const plain = await open({
    model: { call: async () => ANSWER },
    logger: { ...silentLogger, error: logged.open },
  });
  expect((await logged.opened).error).toContain('has no batches');
  await plain.close();
  mock.end();
  expect(await finish(id, await open())).toMatchObject({ error: null, usage: { modelCalls: 1 } });
});

test('a cancel ends the run at once, and charges the reservation at half price', async () => {
  const { engine, start } = await setUp(flow({ ask: asking({ maxTokens: 10_000 }) }));
  const id = await start('a');
  await engine.wait(id);
  const { status, usage } = await engine.cancel(id);
  expect(status).toBe('done');
  expect(usage.usd).toBeCloseTo((usage.inputTokens * 0.125 + 10_000 * 0.5) / 2e6, 9);
});

test('the budget holds back what does not fit beside the calls that are in a batch', async () => {
  const workflow = flow({ all: each(asking({ maxTokens: 10_000 }), 5) }, { budget: { usd: 0.006 } });
  const { mock, start, finish } = await setUp(workflow);
  expect((await finish(await start([0, 1, 2, 3, 4]))).error).toBeNull();
  expect(Math.max(...mock.batches.map(({ requests }) => requests.length))).toBe(2);
});

test('a call that has waited long for spend is submitted at its first attempt', async () => {
  const { engine, open, mock, clock, finish } = await setUp(
    flow({ ask: asking({ maxTokens: 10_000, retries: 0 }) }),
  );
  await engine.close();
  const limited = await open({ spend: [{ usd: 0.004, per: 'month' }] });
  const runs = [
    await limited.start('flow', 0, { batch: true }),
    await limited.start('flow', 1, { batch: true }),
  ];
  await vi.waitFor(() => expect(mock.batches).toHaveLength(1));
  clock.jump(600_000);
  for (const { id } of runs) expect((await finish(id, limited)).error).toBeNull();
  expect(mock.batches).toHaveLength(2);
});

describe('no call is submitted twice', () => {
  test.each(['submitted', 'polling', 'reading'])('when its worker is killed at "%s"', async (at) => {
    const reached = gate();
    let armed = true;
    const intercept = (stage) => (armed && stage === at ? (reached.open(), gate().opened) : undefined);
    const { engine, mock, clock, open, start, finish } = await setUp(
      flow({ all: each(asking(), 2) }),
      undefined,
      intercept,
    );
    const id = await start(['a', 'b']);
    if (at !== 'submitted') {
      await settled(engine, id, clock);
      mock.end();
      clock.jump(30_000);
    }
    await reached.opened;
    engine.kill();
    armed = false;
    clock.jump(3_600_000);
    // In the first case the batch is still in progress here, long after its submission, and does not show its calls.
    const next = await open();
    await settled(next, id, clock);
    clock.jump(3_600_000);
    expect(await finish(id, next)).toMatchObject({ error: null, usage: { modelCalls: 2, usd: 2 * USD } });
    expect(mock.prompts()).toEqual(['a', 'b']);
  });

  test('when its worker is killed before it has submitted', async () => {
    const { engine, mock, clock, open, finish } = await setUp(flow({ ask: asking() }));
    engine.kill();
    const submitting = gate();
    const batches = { submit: () => (submitting.open(), gate().opened) };
    const doomed = await open({ model: { batches } });
    const { id } = await doomed.start('flow', 'a', { batch: true });
    await submitting.opened;
    doomed.kill();
    clock.jump(10_000);
    expect(await finish(id, await open())).toMatchObject({ error: null, usage: { usd: USD } });
    expect(mock.prompts()).toEqual(['a']);
  });

  test.each([
    ['submitted', 502],
    ['submitting', 502],
    ['submitting', 429],
    ['polling', 500],
    ['polling', 404],
    ['reading', 401],
  ])('when the API fails at "%s" with %i', async (at, status) => {
    const statuses = [status];
    const intercept = (stage) => (stage === at ? statuses.pop() : undefined);
    const { mock, start, finish } = await setUp(flow({ ask: asking() }), undefined, intercept);
    expect(await finish(await start('a'))).toMatchObject({ error: null, usage: { usd: USD } });
    expect([mock.prompts(), statuses]).toEqual([['a'], []]);
  });
});

test('a model without batches is called directly, and a workflow with no other is refused', async () => {
  const plain = { call: async () => ANSWER };
  const { open, mock, finish } = await setUp(flow({ ask: asking(), other: asking({ model: 'far/m' }) }));
  const options = {
    providers: { far: plain },
    prices: { 'far/m': { input: 0, output: 0 } },
    store: sqlite(':memory:'),
  };
  const mixed = await open(options);
  const { id } = await mixed.start('flow', 'a', { batch: true });
  expect([(await finish(id, mixed)).usage.modelCalls, mock.prompts()]).toEqual([2, ['a']]);
  const none = await open({ ...options, model: plain, store: sqlite(':memory:') });
  await expect(none.start('flow', 'a', { batch: true })).rejects.toThrow(/has a client with batches/);
});
