import { randomInt, randomUUID } from 'node:crypto';
import { code, fanOut, workflow } from 'keelson';
import { backtest, scriptedModel } from 'keelson/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { assign, raise, setup } from 'xstate';
import { z } from 'zod';
import { cluster } from '../engine/cluster.ts';
import { flow, until, work, write } from '../support/engine-flows.ts';
import { desk, reader, refund } from './refund.ts';

/** Three runs: paid by the rule, edited and approved by a person, and still waiting for one. */
async function week(changes = {}) {
  const it = await desk(changes);
  const small = await it.submit('40 to ann');
  const edited = await it.submit('400 to bob');
  await it.clock.advance('2h');
  await it.decide(edited, { value: { amount: 300 }, roles: ['finance'] });
  const waiting = await it.submit('900 to cy');
  const names = new Map([
    [small.id, 'small'],
    [edited.id, 'edited'],
    [waiting.id, 'waiting'],
  ]);
  const under = async (today, options = {}) => {
    const report = await backtest({ workflows: [refund(today)], from: it.engine, ...options });
    const found = [...report.changed, ...report.undecided].map(({ id, workflow: _workflow, ...rest }) => [
      names.get(id),
      rest,
    ]);
    return { ...report, ...Object.fromEntries(found) };
  };
  return { ...it, under };
}

test('unchanged code changes nothing, runs no step, and says whose code it did not run', async () => {
  const { under, paid, model } = await week();
  expect(await under()).toEqual({
    runs: 3,
    same: 3,
    changed: [],
    undecided: [],
    usd: 0,
    notRun: [
      { workflow: 'refund', step: 'look', kind: 'code' },
      { workflow: 'refund', step: 'verify', kind: 'check' },
      { workflow: 'refund', step: 'tell', kind: 'code' },
    ],
  });
  expect([paid.length, model.requests.length]).toEqual([2, 3]);
});

describe('a planted change is found where it first shows', () => {
  test('in a guard', async () => {
    const report = await (await week()).under({ isWorthIt: ({ context }) => context.amount > 100 });
    expect(report).toMatchObject({
      same: 2,
      small: { state: 'looking', kind: 'path', before: 'verifying', after: 'declined' },
    });
  });

  test('in an assign: at the effect, or at the person who would be asked something else', async () => {
    const { under } = await week();
    const keep = ({ event }) => ({ ...event.output, amount: event.output.amount + 1 });
    expect((await under({ keep })).small).toMatchObject({
      state: 'verifying',
      reason: expect.stringContaining('another amount'),
    });
    expect(await under({ keep }, { live: ['verify'] })).toMatchObject({
      same: 0,
      small: { state: 'paying', kind: 'input', before: { amount: 40 }, after: { amount: 41 } },
      edited: { state: 'reviewing', kind: 'input', before: { amount: 400 }, after: { amount: 401 } },
    });
  });

  test.each([
    [({ amount }) => amount <= 10, 'small', 'approved automatically', 'goes to a person'],
    [undefined, 'small', 'approved automatically', 'goes to a person'],
    [({ amount }) => amount <= 500, 'edited', 'goes to a person', 'approved automatically'],
  ])('in an auto rule: %s', async (auto, name, before, after) => {
    const report = await (await week()).under({ review: { auto } });
    expect(report).toMatchObject({ same: 2, [name]: { state: 'reviewing', kind: 'person', before, after } });
  });

  test('in who must sign', async () => {
    const { under } = await week({ review: { eligible: () => true } });
    const count = ({ amount }) => (amount > 50 ? 2 : 1);
    expect((await under({ review: { count } })).edited).toMatchObject({
      kind: 'person',
      after: 'needs another signature',
    });
    const eligible = ({ roles }) => roles.includes('director');
    expect((await under({ review: { eligible } })).edited).toMatchObject({
      kind: 'person',
      after: 'needs someone else',
    });
  });

  test('in how long a person has', async () => {
    const { under } = await week();
    expect((await under({ review: { expires: '3h' } })).same).toBe(3);
    expect((await under({ review: { expires: '1h' } })).edited).toMatchObject({
      state: 'reviewing',
      kind: 'path',
    });
    const reviewing = { after: { '1h': 'declined' } };
    expect((await under({ reviewing })).edited).toEqual({
      state: 'reviewing',
      kind: 'path',
      before: 'stays',
      after: 'declined',
    });
  });

  test('in what a check reads, and so in the outcome', async () => {
    const { under } = await week();
    const verify = { run: ({ amount }) => ({ pass: amount < 5000 }) };
    expect(await under({ verify }, { live: ['verify'] })).toMatchObject({
      same: 2,
      small: { state: 'paid', kind: 'outcome', before: 'verified', after: 'unverified' },
    });
  });

  test('in the budget', async () => {
    const { under } = await week();
    expect((await under({ options: { budget: { usd: 4 } } })).same).toBe(3);
    expect((await under({ options: { budget: { usd: 0.0001 } } })).small).toMatchObject({
      state: 'reading',
      after: 'stops at budget.usd',
    });
    expect((await under({ options: { budget: { steps: 3 } } })).changed).toHaveLength(3);
  });

  test("in a fan-out's list, and in the output", async () => {
    const lists = (pick, output = () => 1) =>
      workflow({
        name: 'lists',
        machine: setup({ actors: { all: fanOut({ each: write((item) => item), max: 9 }) } }).createMachine({
          context: ({ input }) => ({ input }),
          output,
          initial: 'all',
          states: {
            all: { invoke: { src: 'all', input: ({ context }) => pick(context.input), onDone: 'end' } },
            end: { type: 'final' },
          },
        }),
      });
    const from = await cluster().open([lists((all) => all)]);
    await from.wait((await from.start('lists', [1, 2, 3])).id);
    const under = async (...code) => (await backtest({ workflows: [lists(...code)], from })).changed;
    expect(await under((all) => all)).toEqual([]);
    expect(await under((all) => all.toReversed())).toMatchObject([
      { state: 'all', kind: 'input', before: 1, after: 3 },
    ]);
    expect(await under((all) => all.slice(0, 2))).toMatchObject([{ before: 'starts all', after: 'stays' }]);
    expect(await under((all) => [...all, 4])).toMatchObject([{ before: 'stays', after: 'starts all' }]);
    expect(
      await under(
        (all) => all,
        () => 2,
      ),
    ).toMatchObject([{ kind: 'output', before: 1, after: 2 }]);
  });
});

describe('a run that cannot be followed is undecided, never the same', () => {
  test.each([
    ['prompt', { read: { prompt: ({ text }) => `Please: ${text}` } }],
    ['system prompt', { read: { system: 'Be brief.' } }],
    ['model', { read: { model: 'claude-sonnet-5-5' } }],
    ['maxTokens', { read: { maxTokens: 99 } }],
    ['effort', { read: { effort: 'low' } }],
    [
      'output schema',
      { read: { output: z.object({ amount: z.number(), to: z.string(), iban: z.string() }) } },
    ],
    ['no longer valid', { options: { input: z.object({ text: z.string(), lang: z.string() }) } }],
    ['random number', { isWorthIt: () => Math.random() >= 0 }],
    ['random number', { isWorthIt: () => randomInt(9) >= 0 }],
    ['random number', { isWorthIt: () => crypto.getRandomValues(new Uint8Array(1)).length > 0 }],
    [
      'output schema',
      { read: { output: z.object({ amount: z.number().describe('cents'), to: z.string() }) } },
    ],
    [
      'output schema',
      { read: { output: z.object({ amount: z.number().transform((n) => n * 100), to: z.string() }) } },
    ],
  ])('%s', async (reason, today) => {
    const { same, changed, undecided } = await (await week()).under(today);
    expect([same, changed]).toEqual([0, []]);
    expect(undecided).toMatchObject(Array(3).fill({ reason: expect.stringContaining(reason) }));
  });

  test("a random id in an effect's input, under unchanged code", async () => {
    const changes = { options: { paying: () => ({ reference: randomUUID() }) } };
    expect(await (await week(changes)).under(changes)).toMatchObject({
      same: 1,
      changed: [],
      small: { state: 'paying' },
    });
  });

  test('an answer that was not valid then, and is now', async () => {
    const output = (most) => z.object({ amount: z.number().refine((n) => n < most), to: z.string() });
    const { under } = await week({ read: { output: output(500), repairs: 0 } });
    expect(await under({ read: { output: output(999), repairs: 0 } })).toMatchObject({
      same: 2,
      waiting: { reason: expect.stringContaining('output schema') },
    });
  });

  test('a once key that is another, or gone', async () => {
    const { under } = await week({ pay: { once: ({ to }) => to } });
    expect((await under({ pay: { once: (claim) => claim.to } })).same).toBe(3);
    for (const once of [() => 'all', undefined])
      expect(await under({ pay: { once } })).toMatchObject({ same: 1, changed: [] });
  });

  test('a value that a model now writes, and a check was not watched on', async () => {
    const asked = { keep: () => ({ amount: 40, to: 'ann' }), pay: { requireSeen: true } };
    const it = await desk(asked);
    await it.submit('40 to ann');
    const { undecided } = await backtest({ workflows: [refund({ pay: asked.pay })], from: it.engine });
    expect(undecided).toMatchObject([
      { state: 'paying', reason: expect.stringContaining('what "verify" read') },
    ]);
  });

  test('an auto rule that asks the world, and hears something else', async () => {
    const changes = { review: { auto: ({ amount }, { deps }) => amount <= (deps.limit ?? 50) } };
    const { under } = await week(changes);
    expect((await under(changes, { deps: {} })).same).toBe(3);
    expect(await under(changes, { deps: { limit: 1 } })).toMatchObject({
      changed: [],
      small: { state: 'reviewing' },
    });
  });

  test('a timer that would fire later, and a step that a new timeout would cut off', async () => {
    const { open, clock } = cluster();
    let end;
    const slow = (timeout) => work(() => new Promise((resolve) => (end = resolve)), { timeout });
    const flowOf = (delay, timeout) =>
      flow({ resting: (target) => ({ after: { [delay]: target } }), slow: slow(timeout) });
    const from = await open([flowOf('1m')], { lease: '100d' });
    const { id } = await from.start('flow');
    await clock.advance('1m');
    await vi.waitFor(() => expect(end).toBeDefined());
    clock.jump(60_000);
    end(1);
    await from.wait(id);
    const under = (...code) => backtest({ workflows: [flowOf(...code)], from });
    expect((await under('30s', '2m')).same).toBe(1);
    expect((await under('2m')).undecided).toMatchObject([
      { state: 'resting', reason: expect.stringContaining('for 1m more') },
    ]);
    expect((await under('1m', '30s')).undecided).toMatchObject([{ state: 'slow' }]);
  });
});

test('chart code sees the recorded time, and a time that it stamps a moment late is no change', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const stamp = (more) => ({
    isWorthIt: () => new Date().getUTCFullYear() < 2040,
    options: { paying: () => ({ at: new Date().toISOString(), ...more }) },
  });
  const it = await desk(stamp());
  vi.setSystemTime(it.clock.now() + 3);
  await it.submit('40 to ann');
  vi.useRealTimers();
  expect((await backtest({ workflows: [refund(stamp())], from: it.engine })).same).toBe(1);
  const { changed } = await backtest({ workflows: [refund(stamp({ fee: 1 }))], from: it.engine });
  expect(changed).toEqual([expect.objectContaining({ state: 'paying', before: {}, after: { fee: 1 } })]);
  expect(new Date().getUTCFullYear()).not.toBe(new Date(it.clock.now()).getUTCFullYear());
});

test.each([
  ['an elapsed time', () => ({ took: Date.now() - Date.now() }), 'undecided'],
  [
    "a number that is not the clock's",
    (n) => ({ at: Date.now(), account: 4_000_123_456_780_000 + n }),
    'changed',
  ],
  ["a time that is not the clock's", (n) => ({ at: Date.now(), on: new Date(2e12 + n * 1000) }), 'changed'],
])('the clock excuses no more than it wrote: %s', async (_, fields, verdict) => {
  const it = await desk({
    options: { paying: () => ({ ...fields(0), ...(verdict === 'undecided' && { took: 1 }) }) },
  });
  const now = vi.spyOn(Date, 'now').mockReturnValue(it.clock.now() + 2);
  await it.submit('40 to ann');
  now.mockRestore();
  const report = await backtest({
    workflows: [refund({ options: { paying: () => fields(1) } })],
    from: it.engine,
  });
  expect(report[verdict]).toMatchObject([{ state: 'paying' }]);
});

test('a transform is not applied again to a recorded input, event or output', async () => {
  const Cents = z.object({ amount: z.number().transform((dollars) => dollars * 100) });
  const convert = code({ input: z.any(), output: Cents, run: () => ({ amount: 3 }) });
  const add = assign(({ context, event }) => ({ amount: context.amount + (event.output ?? event).amount }));
  const machine = setup({ actors: { convert, pay: write(() => 1) } }).createMachine({
    context: ({ input }) => input,
    initial: 'waiting',
    states: {
      waiting: {
        on: { MORE: { target: 'converting', actions: [add, raise({ type: 'NOTE' }, { delay: 0 })] } },
      },
      converting: { invoke: { src: 'convert', onDone: { target: 'paying', actions: add } } },
      paying: { invoke: { src: 'pay', input: ({ context }) => context, onDone: 'end' } },
      end: { type: 'final' },
    },
  });
  const cents = workflow({ name: 'cents', machine, input: Cents, events: { MORE: Cents } });
  const from = await cluster().open([cents]);
  const { id } = await from.start(cents, { amount: 1 });
  await from.send(id, { type: 'MORE', amount: 2 });
  expect((await from.wait(id, { until: 'done' })).context).toEqual({ amount: 600 });
  expect(await backtest({ workflows: [cents], from })).toMatchObject({ same: 1 });
});

test('an event that today has no transition is a change', async () => {
  const from = await cluster().open([flow({ waiting: until('GO') })]);
  await from.send((await from.start('flow')).id, { type: 'GO' });
  const { changed } = await backtest({ workflows: [flow({ waiting: until('START') })], from });
  expect(changed).toMatchObject([{ state: 'waiting', before: 'takes GO', after: 'refuses GO' }]);
});

describe('a live step', () => {
  const today = { read: { prompt: ({ text }) => `Please: ${text}` } };

  test('asks the model again, once for each run, and its answer is followed', async () => {
    const { under } = await week();
    const same = reader();
    expect(await under(today, { live: ['read'], model: same })).toMatchObject({ same: 3 });
    const model = scriptedModel(({ messages }) => ({
      answer: { amount: 0, to: messages[0].content[0].text.split(' ').at(-1) },
    }));
    const report = await under(today, { live: ['read'], model });
    expect(report.changed).toMatchObject(Array(3).fill({ state: 'looking', after: 'declined' }));
    expect([same.requests.length, model.requests.length, report.usd > 0]).toEqual([3, 3, true]);
  });

  test('keeps to one budget, and an outage decides nothing', async () => {
    const { under } = await week();
    const model = reader();
    expect(await under(today, { live: ['read'], model, budget: { usd: 0.001 } })).toMatchObject({
      same: 0,
      changed: [],
      usd: 0,
    });
    expect(model.requests).toEqual([]);
    const down = scriptedModel(() => ({ error: 'rejected' }));
    expect((await under(today, { live: ['read'], model: down })).undecided).toHaveLength(3);
  });

  test.each([
    ['pay', 'it has an effect'],
    ['review', 'it asks a person'],
    ['raed', 'Did you mean read'],
  ])('cannot be %s', async (name, why) => {
    await expect((await week()).under({}, { live: [name] })).rejects.toThrow(why);
  });
});

test('a cancel that found the time budget used up, and so undid nothing, is not called changed', async () => {
  const { open, clock } = cluster();
  let now = clock.now();
  const machine = setup({ actors: { slow: work(() => new Promise(() => {})) } }).createMachine({
    initial: 'slow',
    states: {
      slow: { invoke: { src: 'slow', onDone: 'end' }, on: { 'keelson.cancel': 'end' } },
      end: { type: 'final' },
    },
  });
  const workflows = [workflow({ name: 'slow', budget: { time: '1s' }, machine })];
  const engine = await open(workflows, { clock: { ...clock, now: () => now } });
  const { id } = await engine.start('slow');
  // No alarm rings, so the cancel is the first to find the time gone.
  now += 2000;
  expect((await engine.cancel(id)).state).toBe('slow');
  expect(await backtest({ workflows, from: engine })).toMatchObject({
    changed: [],
    undecided: [{ reason: expect.stringContaining('run out of time') }],
  });
});

test('a delay that counts to a fixed time still ends then after a wait for a turn, and is replayed so', async () => {
  const { open, clock, advance } = cluster();
  const now = vi.spyOn(Date, 'now').mockImplementation(() => clock.now());
  onTestFinished(() => now.mockRestore());
  const machine = setup({ delays: { due: ({ context }) => context.dueAt - Date.now() } }).createMachine({
    context: ({ input }) => input,
    initial: 'waiting',
    states: { waiting: { after: { due: 'end' } }, end: { type: 'final' } },
  });
  const workflows = [workflow({ name: 'remind', machine, concurrency: { key: () => 'all', limit: 1 } })];
  const engine = await open(workflows, { lease: '100d' });
  const [early, late] = [2, 3].map((hours) => clock.now() + hours * 3_600_000);
  await engine.wait((await engine.start('remind', { dueAt: early })).id);
  const { id } = await engine.start('remind', { dueAt: late });
  await advance('150m');
  expect((await engine.wait(id)).waitingFor).toMatchObject([{ at: new Date(late).toISOString() }]);
  await advance('1h');
  expect((await engine.get(id)).state).toBe('end');
  expect(await backtest({ workflows, from: engine })).toMatchObject({ runs: 2, same: 2 });
});
