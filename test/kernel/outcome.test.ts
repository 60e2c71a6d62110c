import { describe, expect, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { check, fanOut, workflow } from 'keelson';
import { anyStep, chain, drive, modelStep, throwing } from '../support/kernel.ts';

const machine = (config, actors = {}) =>
  createMachine({ id: 'test', context: ({ input }) => input ?? {}, ...config }, { actors });
const gate = (run = () => ({ pass: true })) => check({ input: z.any(), run });

describe('evidence', () => {
  const actors = {
    write: modelStep(),
    plan: modelStep('big', { plans: true }),
    agent: modelStep('big', { loops: true }),
    checkedAgent: modelStep('big', { loops: true, until: true }),
    verify: gate(),
    selfJudge: modelStep('big-20300101', { gate: 'judge' }),
    judge: modelStep('other', { gate: 'judge' }),
    child: machine(chain(['write']), { write: modelStep() }),
    checkingChild: machine(chain(['verify']), { verify: gate() }),
  };

  test.each([
    [['write'], 'unverified', 'path'],
    [['write', 'verify'], 'verified', 'check'],
    [['verify', 'write'], 'unverified', 'path'],
    [['plan'], 'unverified', 'model'],
    [['agent'], 'unverified', 'model'],
    [['agent', 'verify'], 'verified', 'check'],
    [['checkedAgent'], 'verified', 'check'],
    [['write', 'checkedAgent'], 'unverified', 'path'],
    [['write', 'judge'], 'verified', 'check'],
    [['write', 'selfJudge'], 'unverified', 'path'],
    [['child', 'verify'], 'verified', 'check'],
    [['write', 'checkingChild'], 'unverified', 'path'],
  ])('%j is %s, ended by %s', async (names, outcome, ending) => {
    expect(await drive(machine(chain(names), actors)).work()).toMatchObject({ outcome, ending });
  });

  test('does not cover work that finished after it started', async () => {
    const flow = drive(
      machine({ type: 'parallel', states: { a: chain(['write']), b: chain(['verify']) } }, actors),
    );
    await flow.finish('write');
    expect((await flow.work()).outcome).toBe('unverified');
  });

  test('of an offline judge is none', async () => {
    expect(await drive(machine(chain(['judge']), actors), {}, { offline: true }).work()).toMatchObject({
      outcome: 'unverified',
      evidence: [],
    });
  });

  test('keeps what it looked at', async () => {
    const flow = drive(machine(chain(['verify']), actors), { total: 3 });
    await flow.work();
    expect(flow.entries('evidence')).toMatchObject([{ kind: 'check', input: { total: 3 } }]);
  });

  test('is not given by a check that forgets to answer', async () => {
    const ended = await drive(machine(chain(['verify']), { verify: gate(() => 'yes') })).work();
    expect(ended).toMatchObject({ outcome: 'failed', error: { code: 'invalid_output' } });
  });
});

describe('a caught failure', () => {
  test('makes a run partial, whatever checks pass later', async () => {
    const ended = await drive(
      machine(chain(['bad', 'verify'], { bad: { onError: 'verify' } }), { bad: throwing(), verify: gate() }),
    ).work();
    expect(ended).toMatchObject({
      outcome: 'partial',
      failures: [{ state: 'bad', step: 'bad', cleared: false }],
    });
  });

  test.each([
    ['equal', () => 1, 'unverified'],
    ['other', ({ event }) => event.type, 'partial'],
  ])('and a later success on %s input', async (_, input, outcome) => {
    const flaky = anyStep(vi.fn().mockRejectedValueOnce(new Error('once')));
    const config = chain(['flaky'], { flaky: { input, onError: { target: 'flaky', reenter: true } } });
    expect(await drive(machine(config, { flaky })).work()).toMatchObject({
      outcome,
      failures: [{ code: 'step_failed' }],
    });
  });

  test('of a gate is not cleared by another gate', async () => {
    const actors = { strict: gate(() => ({ pass: false, reason: 'Too long' })), lenient: gate() };
    const ended = await drive(
      machine(chain(['strict', 'lenient'], { strict: { onError: 'lenient' } }), actors),
    ).work();
    expect(ended).toMatchObject({ outcome: 'partial', failures: [{ message: 'Too long', cleared: false }] });
  });

  test("of one item's gate is not cleared by another item's", async () => {
    const all = fanOut({ each: gate((n) => ({ pass: n > 1 })), max: 2, concurrency: 1, tolerate: 1 });
    expect((await drive(machine(chain(['all'], { all: { input: [1, 2] } }), { all })).work()).outcome).toBe(
      'partial',
    );
  });

  test.each([
    ['recovered', 'unverified'],
    ['failed', 'failed'],
    [['failed', 'incomplete'], 'incomplete'],
  ])('followed by a passing state tagged %j gives %s', async (tags, outcome) => {
    const { initial, states } = chain(['bad'], { bad: { onError: 'tagged' } });
    const config = { initial, states: { ...states, tagged: { tags, always: 'done' } } };
    expect((await drive(machine(config, { bad: throwing() })).work()).outcome).toBe(outcome);
  });
});

describe('the budget', () => {
  const budgeted = (budget, config, actors) =>
    drive(workflow({ name: 'test', budget, machine: machine(config, actors) }));
  const calls = (budget, count) =>
    budgeted(
      budget,
      chain(['all'], { all: { input: Array.from({ length: count }, () => 0), onError: 'done' } }),
      {
        all: fanOut({ each: modelStep(), max: 50, concurrency: 50 }),
      },
    );

  test('makes a call wait while reservations are in its way', async () => {
    const flow = calls({ usd: 0.25 }, 5);
    expect(flow.tasks()).toHaveLength(2);
    expect(await flow.work()).toMatchObject({
      state: 'done',
      usage: { modelCalls: 5, inputTokens: 500, outputTokens: 500, usd: 0.0505 },
    });
  });

  test.each([
    [{ usd: 0.125 }, 3],
    [{ modelCalls: 4 }, 4],
    [{ tokens: 2300 }, 2],
  ])('%j stops the run after %i calls, past any onError, until a retry raises it', async (budget, made) => {
    const flow = calls(budget, 6);
    expect(await flow.work()).toMatchObject({
      outcome: 'incomplete',
      ending: 'stopped',
      error: { code: 'budget_exceeded' },
      usage: { modelCalls: made },
    });
    flow.apply({ type: 'retry', budget: { usd: 5, modelCalls: 6, tokens: Infinity } });
    expect(await flow.work()).toMatchObject({
      state: 'done',
      outcome: 'unverified',
      usage: { modelCalls: 6 },
    });
  });

  test('keeps the reservation of a call whose usage is never learned', async () => {
    const flow = calls({}, 1);
    const { usd } = flow.tasks()[0].reserved;
    flow.crash();
    expect((await flow.work()).usage).toMatchObject({ modelCalls: 2, usd: expect.closeTo(usd + 0.0101, 9) });
  });

  test('never counts a model with no price as free', async () => {
    const actors = { write: modelStep('unknown') };
    expect(budgeted({}, chain(['write']), actors).run.error.message).toContain('has no price');
    expect((await budgeted({ usd: Infinity }, chain(['write']), actors).work()).state).toBe('done');
  });

  test('counts steps, and goes on at the one that did not fit', async () => {
    const flow = budgeted({ steps: 2 }, chain(['a', 'b', 'c']), { a: anyStep(), b: anyStep(), c: anyStep() });
    expect((await flow.work()).error).toMatchObject({ code: 'budget_exceeded', state: 'c' });
    flow.apply({ type: 'retry', budget: { steps: 3 } });
    expect((await flow.work()).state).toBe('done');
  });

  test('counts time while a step runs, and not while the run waits', async () => {
    const { states } = chain(['a', 'b'], { a: { onDone: 'pause' } });
    const flow = budgeted(
      { time: '1m' },
      { initial: 'a', states: { ...states, pause: { after: { '1d': 'b' } } } },
      { a: anyStep(), b: anyStep() },
    );
    flow.pass('40s');
    await flow.finish();
    flow.pass('1d');
    flow.pass('19s');
    expect(flow.run.status).toBe('running');
    flow.pass('1s');
    expect(flow.run).toMatchObject({
      outcome: 'incomplete',
      error: { details: { limit: 'time' } },
      budget: { used: { time: 60_000 } },
    });
  });
});
