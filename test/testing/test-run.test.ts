import { agent, approval, check, code, effect, fanOut, judge, tool } from 'keelson';
import { fails, fakeClock, pending, scriptedModel, sequence, testRun } from 'keelson/testing';
import { describe, expect, test, vi } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { final, flow, keep, never, refund, step } from '../explore/fixtures.ts';

const input = { id: 't1', text: 'It broke' };
const large = { triage: { kind: 'refund', amount: 50 } };
const payments = () => ({ payments: { refund: vi.fn(async () => ({ receipt: 'r1' })) } });
const refused = (message) =>
  expect.objectContaining({ code: 'invalid_request', message: expect.stringMatching(message) });
const single = (actor, invoke = {}) =>
  flow(
    {
      context: {},
      states: {
        a: { invoke: { src: 's', input: {}, onDone: { target: 'b', actions: keep('got') }, ...invoke } },
        b: final,
      },
    },
    { s: actor },
  );

describe('the handle', () => {
  test('approves, and the steps that have no stand-in really run', async () => {
    const deps = payments();
    const scenario = await testRun(refund(), { input, steps: large, deps });
    expect(scenario.run).toMatchObject({ status: 'waiting', state: 'reviewing' });
    expect(await scenario.approve({ by: 'finance' })).toMatchObject({
      outcome: 'verified',
      evidence: [{ by: 'finance' }],
    });
    expect(deps.payments.refund).toHaveBeenCalledExactlyOnceWith(
      { id: 't1', amount: 50 },
      expect.any(String),
    );
    expect(scenario.log.at(-1)).toMatchObject({ type: 'run.ended', seq: scenario.log.length });
  });

  test('rejects', async () => {
    const scenario = await testRun(refund(), { input, steps: large });
    expect(await scenario.reject({ comment: 'No' })).toMatchObject({ state: 'declined' });
    await expect(scenario.approve()).rejects.toEqual(
      refused(/no open approval. The run is done in "declined"/),
    );
  });

  test('lets time pass, to the millisecond', async () => {
    const scenario = await testRun(refund(), { input, steps: large });
    expect(await scenario.advance(3 * 86_400_000 - 1)).toMatchObject({ state: 'reviewing' });
    expect(await scenario.advance(1)).toMatchObject({ state: 'lapsed', outcome: 'incomplete' });
  });

  test('does the work of each timer before the next fires, and takes events', async () => {
    const poll = vi.fn(() => ({}));
    const subject = flow(
      {
        states: {
          wait: { after: { '1s': 'poll' }, on: { stop: 'done' } },
          poll: { invoke: { src: 's', onDone: 'wait' } },
          done: final,
        },
      },
      { s: step() },
    );
    const scenario = await testRun(subject, { steps: { s: poll } });
    await scenario.advance('5.5s');
    expect(poll).toHaveBeenCalledTimes(5);
    await scenario.advance();
    expect(poll).toHaveBeenCalledTimes(6);
    expect(await scenario.send({ type: 'stop' })).toMatchObject({ status: 'done' });
    await expect(scenario.send({ type: 'stop' })).rejects.toMatchObject({ code: 'event_not_accepted' });
  });

  test('gives up on timers that never let the run rest', async () => {
    const go = { always: [{ guard: () => false, target: 'done' }, { target: 'wait' }] };
    const subject = flow({ states: { wait: { after: { 0: 'go' } }, go, done: final } });
    await expect(testRun(subject)).rejects.toMatchObject({ code: 'limit_exceeded' });
  });

  test('cancels', async () => {
    const scenario = await testRun(refund(), { input, steps: { triage: pending() } });
    expect(await scenario.cancel()).toMatchObject({ outcome: 'incomplete', error: { code: 'cancelled' } });
  });

  test('settles an effect that a restart cut off', async () => {
    const scenario = await testRun(
      single(effect({ input: z.object({}), output: z.object({ id: z.int() }), run: never })),
      { steps: { s: pending() } },
    );
    expect((await scenario.restart()).waitingFor).toMatchObject([{ type: 'settlement' }]);
    expect(await scenario.settle({ applied: true, output: { id: 7 } })).toMatchObject({
      context: { got: { id: 7 } },
    });
  });

  test('asks which approval is meant', async () => {
    const subject = single(fanOut({ each: approval({ input: z.string() }), max: 2, tolerate: 1 }), {
      input: ['x', 'y'],
    });
    const scenario = await testRun(subject);
    await expect(scenario.approve()).rejects.toEqual(refused(/a\[0\], a\[1\]/));
    await scenario.reject({ at: 'a[1]' });
    expect((await scenario.approve()).context.got).toMatchObject({
      results: [{ item: 'x' }],
      failures: [{ item: 'y' }],
    });
  });

  test('waits for slow steps, and skips the pause before a retry', async () => {
    const run = vi
      .fn()
      .mockRejectedValueOnce(new Error('Not yet'))
      .mockImplementation(() => new Promise((done) => setTimeout(done, 5, {})));
    const { run: ended } = await testRun(
      single(code({ input: z.object({}), output: z.object({}), retries: 1, run })),
    );
    expect(ended).toMatchObject({ status: 'done', outcome: 'unverified' });
  });
});

describe('stand-ins', () => {
  test("pass the step's schema", async () => {
    const { run } = await testRun(refund(), { input, steps: { triage: { kind: 'gift', amount: 1 } } });
    expect(run.error).toMatchObject({ code: 'invalid_output', message: expect.stringMatching(/kind/) });
  });

  test('may be a function of the input, or a failure', async () => {
    const steps = {
      triage: ({ text }) => ({ kind: 'refund', amount: text.length }),
      pay: fails('step_failed', 'Bank down'),
    };
    const { run } = await testRun(refund(), { input, steps });
    expect(run).toMatchObject({
      context: { amount: 8 },
      error: { code: 'step_failed', message: 'Bank down', state: 'paying' },
    });
  });

  test('come in sequence for a loop, and a check that does not pass is an error', async () => {
    const onError = {
      target: 'a',
      reenter: true,
      actions: assign({ why: ({ event }) => event.error.message }),
    };
    const subject = single(check({ input: z.object({}), run: never }), { onError });
    const { run } = await testRun(subject, {
      steps: { s: sequence(fails('check_failed'), { pass: false, reason: 'Too long' }, { pass: true }) },
    });
    expect(run).toMatchObject({ outcome: 'verified', context: { why: 'Too long' }, failures: [{}, {}] });
  });

  test("a judge's verdicts decide", async () => {
    const subject = single(judge({ input: z.object({}), model: 'claude-opus-5-6', criteria: ['Short'] }));
    const { run } = await testRun(subject, { steps: { s: { verdicts: [{ pass: false, reason: 'Long' }] } } });
    expect(run.error).toMatchObject({ code: 'check_failed', message: 'Long' });
  });

  test("stand in for a fan-out's items, a child's steps, or a whole child", async () => {
    const child = single(step(z.object({ n: z.int() })));
    const parent = flow(
      {
        context: {},
        states: {
          a: { invoke: { src: 'all', input: [1, 2], onDone: { target: 'b', actions: keep('got') } } },
          b: final,
        },
      },
      { all: fanOut({ each: child, max: 2 }) },
    );
    const inner = await testRun(parent, { steps: { s: sequence({ n: 1 }, { n: 2 }) } });
    expect(
      inner.log.filter(({ type, step: name }) => type === 'step.finished' && name === 's'),
    ).toMatchObject([{ output: { n: 1 } }, { output: { n: 2 } }]);
    const outer = await testRun(parent, { steps: { all: (item) => item * 10 } });
    expect(outer.run.context.got.results).toMatchObject([{ output: 10 }, { output: 20 }]);
  });

  test('a pending one is finished by hand, or times out', async () => {
    const subject = single(step(z.object({}), { timeout: '30s' }));
    const finished = await testRun(subject, { steps: { s: pending() } });
    expect(finished.run.status).toBe('running');
    expect(await finished.finish('a', {})).toMatchObject({ state: 'b' });
    const late = await testRun(subject, { steps: { s: pending() } });
    expect(await late.advance('30s')).toMatchObject({ error: { code: 'step_timeout' } });
  });

  test('a pending effect outlasts a failure beside it, and an approval that the failure closed', async () => {
    const given = { input: z.any(), output: z.any(), run: never };
    const actors = { save: effect(given), look: code(given), ask: approval({ input: z.any() }) };
    const regions = Object.keys(actors).map((src) => [
      src,
      { initial: 'at', states: { at: { invoke: { src, input: {}, onDone: 'end' } }, end: final } },
    ]);
    const states = {
      all: { type: 'parallel', states: Object.fromEntries(regions), onDone: 'done' },
      done: final,
    };
    const scenario = await testRun(flow({ states }, actors), { steps: { save: pending(), look: pending() } });
    expect(await scenario.finish('look', fails('step_failed'))).toMatchObject({
      status: 'running',
      error: { code: 'step_failed' },
    });
    expect(await scenario.finish('save', {})).toMatchObject({ status: 'done', outcome: 'failed' });
  });

  test('a pending one without a timeout has none inside a sequence', async () => {
    const subject = single(step(z.object({}), { timeout: '30s' }));
    const held = await testRun(subject, { steps: { s: sequence(pending({ timeout: false }), {}) } });
    expect(await held.advance('1m')).toMatchObject({ status: 'running' });
    expect(await held.finish('a', {})).toMatchObject({ state: 'b' });
    expect(() => sequence(pending(), pending({ timeout: false }))).toThrow(/on every invocation or on none/);
  });

  test('a wrong name, or a wrong input, is refused', async () => {
    await expect(testRun(refund(), { input, steps: { triaging: {} } })).rejects.toEqual(
      refused(/It has triage, review, pay/),
    );
    await expect(testRun(refund(), { input: {} })).rejects.toMatchObject({ code: 'invalid_input' });
  });
});

test.each([
  [() => fails('timeout'), /fails\(\).*"timeout".*Did you mean step_timeout/],
  [() => fails('budget_exceeded'), /no step fails with "budget_exceeded"/],
  [() => sequence(), /at least one/],
  [() => fakeClock('next Tuesday'), /"next Tuesday" is not a time/],
  [() => scriptedModel([{ error: 'overloaded' }]), /reply 1.*'unavailable' or 'rejected'/],
])('a mistake in a script is refused where it is made: %s', (make, message) => {
  expect(make).toThrow(refused(message));
});

describe('the scripted model', () => {
  test('drives a real model step through an outage and a repair', async () => {
    const model = scriptedModel([
      { error: 'unavailable' },
      { text: 'Sure!' },
      { answer: { kind: 'question', amount: 0 } },
    ]);
    const { run } = await testRun(refund(), { input, model });
    expect(run).toMatchObject({ state: 'noRefund', usage: { modelCalls: 3 } });
    expect(run.usage.usd).toBeGreaterThan(0);
    expect(model.requests[0].messages[0].content).toEqual([
      { type: 'text', text: 'Triage this ticket:\nIt broke' },
    ]);
  });

  test("calls an agent's tools", async () => {
    const look = tool({
      description: 'Looks',
      input: z.object({ q: z.string() }),
      run: ({ q }) => `found ${q}`,
    });
    const subject = single(
      agent({
        input: z.object({}),
        output: z.string(),
        model: 'claude-haiku-5-5',
        prompt: () => 'Go',
        tools: { look },
      }),
    );
    const model = scriptedModel((request, call) =>
      call === 0
        ? { toolCalls: [{ name: 'look', input: { q: 'keys' } }] }
        : { answer: request.messages.at(-1).content[0].text },
    );
    expect((await testRun(subject, { model })).run.context.got).toContain('found keys');
  });

  test('says when it runs out, or a reply has no known shape', async () => {
    expect((await testRun(refund(), { input, model: scriptedModel([]) })).run.error.message).toMatch(
      /no reply for call 1/,
    );
    expect(() => scriptedModel([{ kind: 'refund' }])).toThrow(/reply 1 needs answer/);
  });

  test('without one, no real model is called', async () => {
    expect((await testRun(refund(), { input })).run.error).toMatchObject({
      code: 'model_rejected',
      message: expect.stringMatching(/stand-in/),
    });
  });
});

test('refuses what is neither a workflow nor a machine, such as an evaluation', async () => {
  await expect(testRun({ cases: [] })).rejects.toThrow(
    /must come from workflow\(\) or from XState's createMachine\(\)/,
  );
});
