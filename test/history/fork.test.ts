import { agent, fanOut, judge, llm, workflow } from 'keelson';
import { backtest, scriptedModel } from 'keelson/testing';
import { describe, expect, test } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { cluster } from '../engine/cluster.ts';
import { codeOf } from '../support/desk-suite.ts';
import { ask, flow, heldCalls, work, write } from '../support/engine-flows.ts';
import { desk } from './refund.ts';

const down = () => Promise.reject(new Error('It is down.'));

test('a run whose onError led to a failed state goes on from there, under the fix', async () => {
  const it = await desk({ look: { run: down } });
  const source = await it.submit('40 to ann');
  expect(source).toMatchObject({ outcome: 'failed', retryable: false });
  await it.deploy({ read: { prompt: () => 'Another prompt' } });
  const fork = await it.fork(source, { at: 'looking' });
  expect(fork).toMatchObject({ outcome: 'verified', failures: [], unseen: [] });
  expect([it.paid, it.model.requests.length]).toEqual([[{ amount: 40, to: 'ann' }], 1]);
  const { states, usd } = await it.engine.stats('refund');
  expect([states[0], states[1], usd]).toMatchObject([
    { visits: 1 },
    { visits: 2, failures: 1 },
    source.usage.usd,
  ]);
});

describe('provenance', () => {
  test('what a check had read stays seen, and what it had not stays unseen', async () => {
    for (const [run, outcome] of [
      [({ amount, to }) => ({ pass: amount > 0 && to !== '' }), 'verified'],
      [({ amount }) => ({ pass: amount > 0 }), 'unverified'],
    ]) {
      const it = await desk({ verify: { run }, review: { auto: down } });
      const source = await it.submit('40 to ann');
      await it.deploy({});
      expect((await it.fork(source, { at: 'reviewing' })).outcome).toBe(outcome);
    }
  });

  test("a given output passes the schema, and counts as a model's until a gate sees it", async () => {
    const it = await desk({ verify: { run: () => ({ pass: true }) } });
    const source = await it.submit('0 to ann');
    expect(await codeOf(it.fork(source, { at: 'reading', output: { amount: '40' } }))).toBe('invalid_input');
    const fork = await it.fork(source, { at: 'reading', output: { amount: 40, to: 'bob' } });
    expect(fork).toMatchObject({ outcome: 'unverified', unseen: [{ field: 'amount' }, { field: 'to' }] });
    expect([it.paid, it.model.requests.length]).toEqual([[{ amount: 40, to: 'bob' }], 1]);
    expect(await backtest({ workflows: it.engine.workflows, from: it.engine })).toMatchObject({ same: 2 });
  });

  test("so does a code step's, and a gate or an effect takes none", async () => {
    const engine = await cluster().open([flow({ check: ask({ auto: () => true }), add: work() })]);
    const { id } = await engine.wait((await engine.start('flow', 1)).id);
    expect((await engine.fork(id, { at: 'add', output: { sum: 2 } })).unseen).toEqual([
      { state: null, field: 'sum', from: ['add'] },
    ]);
    const it = await desk();
    const source = await it.submit('40 to ann');
    for (const [at, output] of [
      ['verifying', { pass: true }],
      ['reviewing', {}],
      ['paying', 'r1'],
    ])
      await expect(it.fork(source, { at, output, repeatEffects: true })).rejects.toThrow('cannot be given');
  });

  test('a judge cannot vouch for what its model wrote in the source, though the step now names another', async () => {
    const written = (model) => {
      const Text = z.object({ text: z.string() });
      const actors = {
        draft: llm({ input: z.any(), output: Text, model, prompt: () => 'Write' }),
        grade: judge({ input: Text, model: 'claude-haiku-5-5', criteria: ['Good'] }),
      };
      const machine = setup({ actors }).createMachine({
        output: ({ context }) => context,
        initial: 'drafting',
        states: {
          drafting: {
            invoke: {
              src: 'draft',
              onDone: { target: 'grading', actions: assign(({ event }) => event.output) },
            },
          },
          grading: { invoke: { src: 'grade', input: ({ context }) => context, onDone: 'end' } },
          end: { type: 'final' },
        },
      });
      return workflow({ name: 'written', machine });
    };
    const model = scriptedModel(({ system }) => ({
      answer: system ? { verdicts: [{ reason: 'Yes', pass: true }] } : { text: 'Hi' },
    }));
    const { open } = cluster();
    const first = await open([written('claude-haiku-5-5')], { model });
    const source = await first.wait((await first.start('written')).id);
    const engine = await open([written('claude-sonnet-5-5')], { model });
    const forkOf = async ({ id }, at) => engine.wait((await engine.fork(id, { at })).id);
    const fork = await forkOf(source, 'grading');
    expect([source.outcome, fork.outcome, (await forkOf(fork, 'grading')).outcome]).toEqual(
      Array(3).fill('unverified'),
    );
    expect((await forkOf(source, 'drafting')).outcome).toBe('verified');
  });

  test('a check that was not watched has not read what a model writes today', async () => {
    const it = await desk({ keep: () => ({ amount: 40, to: 'ann' }), review: { auto: down } });
    const source = await it.submit('40 to ann');
    await it.deploy({ pay: { requireSeen: true } });
    expect([(await it.fork(source, { at: 'reviewing' })).failures, it.paid]).toMatchObject([
      [{ code: 'not_seen' }],
      [],
    ]);
  });

  test('an until that was added since is no evidence for an earlier answer', async () => {
    const act = (more) =>
      agent({
        input: z.any(),
        output: z.object({}),
        model: 'claude-haiku-5-5',
        tools: {},
        prompt: () => 'Go',
        ...more,
      });
    const { open } = cluster();
    const model = scriptedModel(() => ({ answer: {} }));
    const first = await open([flow({ act: act(), last: work() })], { model });
    const { id } = await first.wait((await first.start('flow')).id);
    const engine = await open([flow({ act: act({ until: () => ({ pass: false }) }), last: work() })], {
      model,
    });
    await expect(engine.fork(id, { at: 'last' })).rejects.toMatchObject({
      code: 'not_forkable',
      details: { state: 'act' },
    });
  });
});

describe('approvals', () => {
  test('a fork between an approval and its effect begins at the approval, and eligible knows who forked', async () => {
    const eligible = ({ name }, _, { startedBy, forkedBy }) => name !== startedBy && name !== forkedBy;
    const it = await desk({ review: { eligible }, pay: { input: z.never() } });
    const source = await it.decide(await it.submit('400 to bob', { by: 'sam' }), { value: { amount: 300 } });
    expect(source.failures).toMatchObject([{ code: 'invalid_input', state: 'paying' }]);
    await it.deploy({ review: { eligible } });
    const fork = await it.fork(source, { at: 'paying', by: 'Kim' });
    expect(fork).toMatchObject({ state: 'reviewing', forkedFrom: { state: 'reviewing' }, startedBy: 'sam' });
    const inbox = async (name) => (await it.engine.approvals({ approver: { name } })).items;
    expect([await inbox('kim'), await inbox('lee')]).toMatchObject([
      [],
      [{ input: { amount: 400 }, forkedBy: 'Kim' }],
    ]);
    expect([await codeOf(it.decide(fork)), await codeOf(it.decide(fork, { by: 'sam' }))]).toEqual(
      Array(2).fill('not_eligible'),
    );
    expect([(await it.decide(fork, { by: 'lee' })).outcome, it.paid]).toEqual([
      'verified',
      [{ amount: 400, to: 'bob' }],
    ]);
  });

  test('one whose effect came before the fork is history, and neither happens again', async () => {
    let tell = down;
    const it = await desk({}, { tell: () => tell() });
    const source = await it.decide(await it.submit('400 to bob'));
    tell = () => 1;
    expect(await it.fork(source, { at: 'telling' })).toMatchObject({ state: 'paid', outcome: 'verified' });
    expect(it.paid).toHaveLength(1);
  });
});

describe('a family', () => {
  test('whose source has paid, or has tried to, is not forked before that without repeatEffects', async () => {
    const it = await desk({}, { pay: ({ to }) => (to === 'bob' ? down() : 'paid') });
    for (const [text, says] of [
      ['40 to ann', 'has applied "pay"'],
      ['40 to bob', 'does not prove'],
    ]) {
      const source = await it.submit(text);
      await expect(it.fork(source, { at: 'looking' })).rejects.toMatchObject({
        code: 'effect_applied',
        message: expect.stringContaining(says),
      });
      expect((await it.fork(source, { at: 'looking', repeatEffects: true })).state).toBe(source.state);
    }
  });

  test.each([
    [0, 1, 2],
    [1, 0, 2],
    [2, 1, 0],
  ])('pays once, whichever member is approved first: %i', async (...order) => {
    const it = await desk();
    const source = await it.submit('400 to bob');
    const first = await it.fork(source, { at: 'looking' });
    const members = [source, first, await it.fork(first, { at: 'reviewing' })];
    expect(await it.engine.get(source.id)).toEqual(source);
    const ended = [];
    for (const index of order) ended.push(await it.decide(members[index]));
    const lost = {
      outcome: 'failed',
      failures: [{ code: 'effect_applied', details: { runId: ended[0].id } }],
    };
    expect([ended, it.paid.length]).toMatchObject([[{ outcome: 'verified' }, lost, lost], 1]);
    for (const member of members)
      expect(await codeOf(it.fork(member, { at: 'reviewing' }))).toBe('effect_applied');
    expect(await backtest({ workflows: it.engine.workflows, from: it.engine })).toMatchObject({ same: 3 });
  });

  test('counts a fork that was allowed to repeat, if that pays first', async () => {
    const it = await desk();
    const source = await it.submit('400 to bob');
    const [first, second] = [
      await it.fork(source, { at: 'looking', repeatEffects: true }),
      await it.fork(source, { at: 'looking', repeatEffects: true }),
    ];
    for (const fork of [first, second]) expect((await it.decide(fork)).state).toBe('paid');
    expect(await codeOf(it.fork(source, { at: 'looking' }))).toBe('effect_applied');
    expect([(await it.decide(source)).state, it.paid.length]).toEqual(['failed', 2]);
  });

  test('pays once though the effect became irreversible only after the fork', async () => {
    const it = await desk({ pay: { irreversible: false }, review: { covers: [] } });
    const source = await it.submit('400 to bob');
    const fork = await it.fork(source, { at: 'reviewing' });
    await it.deploy({});
    for (const member of [fork, source]) await it.decide(member);
    expect(it.paid).toHaveLength(1);
  });

  test("remembers, in a fork, an attempt of the source's that threw before its state was left", async () => {
    const { open, advance } = cluster();
    const pay = write(down, {
      irreversible: true,
      unattended: 'It is a test.',
      idempotent: true,
      retries: 9,
    });
    const paying = (target) => ({ invoke: { src: pay, onDone: target }, after: { 100: target } });
    const engine = await open([flow({ paying, alert: work() })]);
    const { id } = await engine.start('flow');
    await engine.idle();
    await advance(100);
    const fork = await engine.fork((await engine.wait(id)).id, { at: 'alert' });
    expect(await codeOf(engine.fork(fork.id, { at: 'paying' }))).toBe('effect_applied');
  });

  test('pays once when all its members get there together', async () => {
    const it = await desk();
    const source = await it.submit('400 to bob');
    const forks = await Promise.all(Array.from({ length: 8 }, () => it.fork(source, { at: 'reviewing' })));
    const ended = await Promise.all([source, ...forks].map((member) => it.decide(member)));
    expect([ended.filter(({ state }) => state === 'paid').length, it.paid.length]).toEqual([1, 1]);
  });

  test('whose source is approved while it is being forked pays once', async () => {
    for (let turns = 0; turns < 6; turns++) {
      const it = await desk();
      const source = await it.submit('400 to bob');
      const later = async () => {
        for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
        return it.fork(source, { at: 'reading', output: { amount: 40, to: 'bob' } });
      };
      const [forking] = [codeOf(later()), await new Promise(setImmediate), await it.decide(source)];
      expect(['accepted', 'effect_applied']).toContain(await forking);
      expect(it.paid).toHaveLength(1);
    }
  });

  test('lets its winner apply all its effects, side by side too, and repeatEffects does not lift once', async () => {
    const held = heldCalls();
    const pay = write(held.run, { irreversible: true, unattended: 'It is a test.', once: String });
    const engine = await cluster().open([flow({ gate: ask(), pay: fanOut({ each: pay, max: 2 }) })]);
    const source = await engine.wait((await engine.start('flow', [1, 2])).id);
    const approved = async (how) => {
      const { id, waitingFor } = await engine.fork(source.id, { at: 'gate', ...how });
      await engine.decide(waitingFor[0].id, { decision: 'approve' });
      return id;
    };
    const id = await approved();
    for (const call of await Promise.all([held.call(0), held.call(1)])) call.end(1);
    expect((await engine.wait(id)).outcome).toBe('verified');
    const again = await engine.wait(await approved({ repeatEffects: true }), { until: 'done' });
    expect([again.error.details.error.code, held.calls.length]).toEqual(['already_applied', 2]);
  });
});

test('a visit is picked by its number, though one revision holds several', async () => {
  const seen = [];
  const count = (input) => work((n) => void seen.push(n), { input });
  const looping = (input) =>
    workflow({
      name: 'looping',
      machine: setup({ actors: { count: count(input) } }).createMachine({
        context: { n: 1 },
        initial: 'counting',
        states: {
          counting: {
            invoke: {
              src: 'count',
              input: ({ context }) => context.n,
              onDone: 'end',
              onError: {
                target: 'counting',
                reenter: true,
                actions: assign({ n: ({ context }) => context.n + 1 }),
              },
            },
          },
          end: { type: 'final' },
        },
      }),
    });
  const { open } = cluster();
  const first = await open([looping(z.number().min(4))]);
  const { id } = await first.wait((await first.start('looping')).id);
  const engine = await open([looping(z.number().min(3))]);
  expect(await engine.wait((await engine.fork(id, { at: 'counting' })).id)).toMatchObject({
    forkedFrom: { visit: 3 },
  });
  expect(seen).toEqual([4, 3]);
  expect(await codeOf(engine.fork(id, { at: 'counting', visit: 4 }))).toBe('not_forkable');
  expect(await codeOf(engine.fork(id, { at: 'counting', visit: 5 }))).toBe('invalid_request');
});

test('a fork at an item keeps the items that had ended, and begins again those under way', async () => {
  const held = heldCalls();
  const engine = await cluster().open([
    flow({ all: fanOut({ each: work(held.run), max: 9, concurrency: 2 }) }),
  ]);
  const { id } = await engine.start('flow', ['a', 'b', 'c']);
  for (const index of [0, 1, 2]) (await held.call(index)).end('first');
  await engine.wait(id);
  const fork = await engine.fork(id, { at: 'all[2]', output: 'given' });
  (await held.call(3)).end('again');
  expect((await engine.wait(fork.id)).output.results.map(({ output }) => output)).toEqual([
    'first',
    'again',
    'given',
  ]);
  expect(await backtest({ workflows: engine.workflows, from: engine })).toMatchObject({ same: 2 });
});

test('its timers count from the fork, and it waits for its turn', async () => {
  const options = { concurrency: { key: () => 'all', limit: 1 } };
  const it = await desk({ reviewing: { after: { '1h': 'declined' } }, options });
  const source = await it.submit('400 to bob');
  await it.clock.advance('50m');
  const fork = await it.fork(source, { at: 'reviewing' });
  expect(fork.waitingFor).toEqual([{ type: 'turn' }]);
  await it.decide(source, { decision: 'reject' });
  await it.clock.advance('1s');
  const { waitingFor } = await it.engine.wait(fork.id);
  const timer = waitingFor.find(({ type }) => type === 'timer');
  expect(Date.parse(timer.at) - it.clock.now()).toBeGreaterThan(59 * 60_000);
});
