import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { agent, approval, chart, check, code, effect, fanOut, judge, llm, tool, workflow } from 'keelson';
import { evaluation, scriptedModel, sequence } from 'keelson/testing';
import { describe, expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import intakeEvaluation from '../../machines/document-intake.eval.ts';
import { EvaluationReport } from '../../src/core/evaluation-report.ts';
import { project } from '../cli/cli.ts';
import { flow } from '../support/engine-flows.ts';

const Ticket = z.object({ n: z.number() });
const Answer = z.object({ amount: z.number(), kind: z.enum(['refund', 'other']) });
const prices = { cheap: { input: 0, output: 1000 }, dear: { input: 0, output: 2000 } };

/** A call reserves $0.10, and costs $0.01. */
const reader = (options = {}) =>
  llm({
    input: Ticket,
    output: Answer,
    model: 'cheap',
    maxTokens: 100,
    retries: 0,
    prompt: ({ n }) => `${n}`,
    ...options,
  });

function flowOf(step, options = {}) {
  const machine = setup({ actors: { read: step } }).createMachine({
    initial: 'reading',
    context: ({ input }) => ({ input }),
    states: {
      reading: { invoke: { src: 'read', input: ({ context }) => context.input, onDone: 'done' } },
      done: { type: 'final' },
    },
  });
  return workflow({ name: 'tickets', machine, ...options });
}

const casesOf = (length) =>
  Array.from({ length }, (_, n) => ({ id: `c${n}`, input: { n }, expected: { amount: n, kind: 'refund' } }));

const reply = (amount) => ({ answer: { amount, kind: 'refund' }, tokens: { output: 10 } });
const asked = (request) => Number(request.messages[0].content[0].text);
const modelOf = (answer = (n) => reply(n)) =>
  scriptedModel((request, call) => answer(asked(request), request, call));
const evaluationOf = (options = {}) =>
  evaluation({ workflow: flowOf(reader()), step: 'read', cases: casesOf(20), ...options });

describe('the report', () => {
  test('has the pass rate, the fields, and the failed and flaky cases', async () => {
    let visits = 0;
    const model = modelOf((n) => reply(n === 3 || (n === 5 && visits++ === 0) ? -1 : n));
    const report = await evaluationOf({ trials: 2, require: { passRate: 0.95 } }).run({ model, prices });
    expect(report).toMatchObject({
      passed: false,
      cases: 20,
      trials: 2,
      passRate: { value: 37 / 40 },
      usd: 0.4,
      perTrial: { usd: 0.01 },
      models: ['cheap'],
      failed: ['c3'],
      flaky: ['c5'],
      fields: [
        { name: 'amount', passed: 37, of: 40 },
        { name: 'kind', passed: 40, of: 40 },
      ],
    });
    expect(report.results[3].trials[0].misses).toEqual([{ name: 'amount', expected: '3', actual: '-1' }]);
    expect(EvaluationReport.parse(JSON.parse(JSON.stringify(report)))).toEqual(report);
  });

  test("a provider's failure fails the trial, even where a fallback knew the answer", async () => {
    const fallback = code({ input: Ticket, output: Answer, run: ({ n }) => reply(n).answer });
    const model = modelOf((n) => [{ error: 'rejected' }, { text: 'No.' }, reply(n)][n]);
    const report = await evaluationOf({ workflow: flowOf(reader({ fallback })), cases: casesOf(3) }).run({
      model,
      prices,
    });
    expect(report.failed).toEqual(['c0']);
    expect(report.warnings).toEqual([
      'No model answered in 1 of 3 trials. They count as failed.',
      "A fallback answered in the model's place in 1 of 3 trials.",
    ]);
  });

  test("a model's failure fails the trial, even where onError leads to the expected state", async () => {
    const reading = (target) => ({
      invoke: { src: reader(), input: { n: 1 }, onDone: target, onError: target },
    });
    const cases = [{ input: {}, state: 'end' }];
    const model = modelOf(() => ({ text: 'No.' }));
    const { results } = await evaluation({ workflow: flow({ reading }), cases }).run({ model, prices });
    expect(results[0].trials[0].error.code).toBe('invalid_output');
  });

  test('an outage is not waited out', async () => {
    const patient = evaluationOf({ workflow: flowOf(reader({ patience: '30m' })), cases: casesOf(1) });
    const { results } = await patient.run({ model: modelOf(() => ({ error: 'unavailable' })), prices });
    expect(results[0].trials[0].error.code).toBe('model_unavailable');
  });

  test('the shipped evaluation runs offline, and finds its cases from any folder', async () => {
    project();
    const report = await intakeEvaluation.run({ offline: true });
    expect(report).toMatchObject({ passed: true, cases: 44, usd: 0 });
    expect(report.failed).toContain('contract-german');
    expect(report.results.every(({ labelledBy }) => labelledBy === 'model')).toBe(true);
  });
});

describe('scores', () => {
  const offByOne = { model: modelOf((n) => reply(n + 1)), prices };
  const near = ({ output, expected }) => Math.abs(output.amount - expected.amount) <= 1;

  test("one that is named as a field takes that field's place, and one alone takes every field's", async () => {
    const cases = [...casesOf(1), { input: { n: 1 }, expected: { amount: 1, kind: 'other' } }];
    expect((await evaluationOf({ cases, score: { amount: near } }).run(offByOne)).failed).toEqual(['#2']);
    expect((await evaluationOf({ cases, score: near }).run(offByOne)).failed).toEqual([]);
  });

  test.each([
    ['throws', () => JSON.parse('')],
    ['gives nothing', () => {}],
    ['gives a number', () => 0.2],
  ])('one that %s fails the trial', async (_, score) => {
    const { results } = await evaluationOf({ cases: casesOf(1), score }).run(offByOne);
    expect(results[0].trials[0]).toMatchObject({ pass: false, error: { message: /^The score "score"/ } });
  });

  test('a judge grades under the same budget, and keeps its model', async () => {
    const small = judge({
      input: z.object({ output: Answer }),
      model: 'cheap',
      maxTokens: 100,
      criteria: ['It is small'],
    });
    const model = scriptedModel(({ system, messages: [{ content }] }) => {
      if (!system) return reply(Number(content[0].text));
      const pass = JSON.parse(content[0].text).output.amount === 0;
      return { answer: { verdicts: [{ reason: 'By its size', pass }] }, tokens: { output: 10 } };
    });
    const report = await evaluationOf({ cases: casesOf(2), score: { small } }).run({
      model,
      prices,
      modelName: 'dear',
    });
    expect(report).toMatchObject({ failed: ['c1'], usd: 0.06, perTrial: { usd: 0.02 }, models: ['dear'] });
    expect(report.results[1].trials[0].misses).toEqual([
      { name: 'small', reason: 'It is small: By its size' },
    ]);
  });

  test('a gate can be evaluated, and its refusal is an answer', async () => {
    const even = check({ input: Ticket, run: ({ n }) => ({ pass: n % 2 === 0, reason: 'Odd' }) });
    const cases = [0, 1, 3].map((n) => ({ input: { n }, expected: { pass: n !== 1 } }));
    expect((await evaluationOf({ workflow: flowOf(even), cases }).run()).failed).toEqual(['#3']);
  });
});

describe('the budget', () => {
  test('is reserved before it is spent, and when it runs out there is no report', async () => {
    const model = modelOf(async (n) => {
      await new Promise((resolve) => setImmediate(resolve));
      return { ...reply(n), tokens: { output: 100 } };
    });
    await expect(evaluationOf().run({ model, prices, budget: { usd: 0.35 } })).rejects.toMatchObject({
      code: 'evaluation_incomplete',
      details: { reason: 'budget', total: 20, usd: 0.3 },
    });
    expect(model.requests).toHaveLength(3);
  });

  test('makes calls wait for room, and loses none that fit', async () => {
    const report = await evaluationOf().run({ model: modelOf(), prices, budget: { usd: 0.29 } });
    expect(report).toMatchObject({ usd: 0.2, passRate: { value: 1 } });
  });

  test('charges a call of unknown usage its whole reservation', async () => {
    const call = vi.fn(() => Promise.reject(new Error('Reset')));
    const run = evaluationOf().run({ model: { call }, prices, budget: { usd: 0.25 } });
    await expect(run).rejects.toMatchObject({ details: { usd: 0.2 } });
    expect(call).toHaveBeenCalledTimes(2);
  });

  test('cannot be kept without a price', async () => {
    const model = modelOf();
    const unlimited = evaluationOf({ workflow: flowOf(reader(), { budget: { usd: Infinity } }) });
    await expect(unlimited.run({ model })).rejects.toMatchObject({ code: 'unknown_price' });
    expect(model.requests).toEqual([]);
    expect((await unlimited.run({ model, budget: { usd: Infinity } })).passed).toBe(true);
  });

  test('trials run side by side, up to concurrency', async () => {
    const waiting = [];
    const model = modelOf(
      (n) =>
        new Promise((resolve) => {
          if (waiting.push(() => resolve(reply(n))) === 4) for (const answer of waiting.splice(0)) answer();
        }),
    );
    expect((await evaluationOf({ cases: casesOf(8) }).run({ model, prices, concurrency: 4 })).failed).toEqual(
      [],
    );
  });

  test("a provider's prefix is priced, and taken off for its client", async () => {
    const local = modelOf();
    const options = {
      providers: { local },
      prices: { ...prices, 'local/cheap': prices.dear },
      modelName: 'local/cheap',
    };
    expect((await evaluationOf({ cases: casesOf(1) }).run(options)).usd).toBe(0.02);
    expect(local.requests[0].model).toBe('cheap');
  });
});

describe('the cache', () => {
  test('makes an unchanged case free, keeps trials apart, and holds no failure', async () => {
    const cache = join(project(), 'cache');
    const first = modelOf((n, _, call) => (n === 2 ? { error: 'rejected' } : reply(call % 2 ? n : -1)));
    const options = { cases: casesOf(3), trials: 2 };
    const before = await evaluationOf(options).run({ model: first, prices, cache, concurrency: 1 });
    const second = modelOf();
    const after = await evaluationOf(options).run({ model: second, prices, cache });
    expect(second.requests.map(asked)).toEqual([2, 2]);
    expect([before.flaky, after.flaky]).toEqual([
      ['c0', 'c1'],
      ['c0', 'c1'],
    ]);
    expect(after).toMatchObject({ usd: 0.02, calls: { made: 2, cached: 4 }, perTrial: { usd: 0.01 } });
    expect((await evaluationOf(options).run({ prices, cache, budget: { usd: 0 } })).usd).toBe(0);

    const reworded = evaluationOf({ ...options, workflow: flowOf(reader({ system: 'Be brief' })) });
    expect((await reworded.run({ model: second, prices, cache })).calls).toEqual({ made: 6, cached: 0 });
    for (const file of readdirSync(cache)) writeFileSync(join(cache, file), '{"answer":');
    expect((await evaluationOf(options).run({ model: second, prices, cache })).calls.made).toBe(6);
  });

  test('gives the same request its own answer each time that a trial makes it', async () => {
    const cache = join(project(), 'cache');
    const votes = evaluation({
      workflow: flowOf(fanOut({ each: reader(), max: 3, concurrency: 1 })),
      cases: [0, 1].map(() => ({ input: [{ n: 1 }, { n: 1 }], state: 'done' })),
    });
    expect((await votes.run({ model: modelOf(), prices, cache, concurrency: 1 })).calls).toEqual({
      made: 4,
      cached: 0,
    });
    expect((await votes.run({ prices, cache })).calls).toEqual({ made: 0, cached: 4 });
  });

  test('lets an interrupted evaluation go on', async () => {
    const cache = join(project(), 'cache');
    const stop = new AbortController();
    const hangs = modelOf((n) => (n < 7 ? reply(n) : new Promise(() => stop.abort())));
    const run = evaluationOf().run({ model: hangs, prices, cache, concurrency: 1, signal: stop.signal });
    await expect(run).rejects.toMatchObject({ details: { reason: 'interrupted', done: 7, usd: 0.17 } });
    expect((await evaluationOf().run({ model: modelOf(), prices, cache })).calls).toEqual({
      made: 13,
      cached: 7,
    });
  });
});

describe('a baseline', () => {
  const good = { model: modelOf(), prices };

  test('is paired by case, in any order, and a worse verdict fails', async () => {
    const baseline = await evaluationOf().run(good);
    const model = modelOf((n) => reply(n < 8 ? -1 : n));
    const report = await evaluationOf({ cases: casesOf(20).toReversed() }).run({ model, prices, baseline });
    expect(report).toMatchObject({
      passed: false,
      warnings: [],
      comparison: { difference: -0.4, verdict: 'worse', paired: 20 },
    });
    expect((await evaluationOf().run({ ...good, baseline: report })).comparison.verdict).toBe('better');
  });

  test('leaves out cases that were relabelled, added or removed, and says so', async () => {
    const wrong = casesOf(10).map((each, n) => (n < 7 ? { ...each, expected: { amount: -1 } } : each));
    const baseline = await evaluationOf({ cases: wrong }).run(good);
    const report = await evaluationOf({ cases: casesOf(12).slice(1) }).run({ ...good, baseline });
    expect(report.comparison).toMatchObject({ paired: 3, difference: 0, verdict: 'unclear' });
    expect(report.smallestDifference).toBeNull();
    expect(report.warnings[0]).toContain('2 added, 1 removed, 6 changed');
  });

  test('is refused before any call if it cannot be compared', async () => {
    const baseline = await evaluationOf({ cases: casesOf(2) }).run(good);
    const model = modelOf();
    const against = (options, given = baseline) =>
      evaluationOf(options).run({ model, prices, baseline: given });
    await expect(against({ cases: casesOf(4).slice(2) })).rejects.toThrow('has none of these cases');
    await expect(against({ score: () => true })).rejects.toThrow('graded with other scores');
    await expect(against({}, { ...baseline, format: 2 })).rejects.toThrow('newer Keelson');
    await expect(against({}, { format: 1 })).rejects.toThrow('is not a saved evaluation');
    expect(model.requests).toEqual([]);
  });
});

describe('nothing is changed', () => {
  const changed = vi.fn(() => ({ receipt: 'real' }));
  const Receipt = z.object({ receipt: z.string() });
  const pay = effect({ input: Ticket, output: Receipt, run: changed });
  const tools = { save: tool({ description: 'Saves', input: z.object({}), writes: true, run: changed }) };
  const writer = agent({
    input: Ticket,
    output: Answer,
    model: 'cheap',
    prompt: () => 'Go',
    tools,
    allowWrites: true,
    offline: async (_, ctx) => (await ctx.tools.save({}), reply(1).answer),
  });
  const inChild = (step) => flowOf(step, { name: 'child' });
  const inFanOut = (step) => fanOut({ each: step, max: 3 });
  const NESTINGS = [
    ['alone', (step) => step, { n: 1 }],
    ['in a child', inChild, { n: 1 }],
    ['in a fan-out', inFanOut, [{ n: 1 }, { n: 2 }]],
    ['in a child in a fan-out', (step) => inFanOut(inChild(step)), [{ n: 1 }]],
    ['in a fan-out in a child', (step) => inChild(inFanOut(step)), [{ n: 1 }]],
  ];

  test.each(NESTINGS)('by an effect %s', async (_, nest, input) => {
    const options = { workflow: flowOf(nest(pay)), cases: [{ input, state: 'done' }] };
    const reached = ({ log }) => log.some(({ kind }) => kind === 'effect');
    expect((await evaluation({ ...options, score: { reached } }).run()).passRate.value).toBe(1);
    expect(() => evaluation({ ...options, step: 'reading' })).toThrow('cannot run by itself');
    expect(changed).not.toHaveBeenCalled();
  });

  test.each([...NESTINGS, ['as a fallback', (fallback) => reader({ fallback }), { n: 1 }]])(
    'by an agent that writes, %s',
    async (_, nest, input) => {
      const options = { workflow: flowOf(nest(writer)), cases: [{ input, state: 'done' }] };
      expect(() => evaluation(options)).toThrow('has tools that write');
      expect(() => evaluation({ ...options, step: 'reading' })).toThrow('has tools that write');
      const stoodIn = evaluation({ ...options, steps: { read: reply(1).answer } });
      expect((await stoodIn.run({ offline: true })).passRate.value).toBe(1);
      expect(changed).not.toHaveBeenCalled();
    },
  );

  const Payment = z.object({ amount: z.number() });
  const payments = workflow({
    name: 'payments',
    machine: chart({
      input: Ticket,
      output: z.object({ amount: z.number(), receipt: z.string().optional() }),
      actors: {
        read: reader(),
        review: approval({
          input: Payment,
          covers: ['pay'],
          editable: ['amount'],
          count: 2,
          eligible: () => false,
        }),
        pay: effect({ input: Payment, output: Receipt, irreversible: true, once: () => 'one', run: changed }),
      },
    }).createMachine({
      initial: 'reading',
      states: {
        reading: { entry: () => void changed(), invoke: { src: 'read', onDone: 'reviewing' } },
        reviewing: { invoke: { src: 'review', onDone: 'paying', onError: 'declined' } },
        paying: { invoke: { src: 'pay', onDone: 'paid' } },
        paid: { type: 'final' },
        declined: { type: 'final', tags: 'failed' },
      },
    }),
  });

  test('by a whole workflow, with its people, its effects and its actions', async () => {
    const report = await evaluation({
      workflow: payments,
      steps: { pay: sequence({ receipt: 'first' }, { receipt: 'second' }) },
      decide: ({ input }) =>
        input.amount > 5 ? { decision: 'reject' } : { decision: 'approve', value: { amount: 1 } },
      cases: [
        { input: { n: 2 }, expected: { amount: 1, receipt: 'first' } },
        { input: { n: 3 }, expected: { receipt: 'first' }, state: 'paid' },
        { input: { n: 6 }, state: 'declined' },
        { id: 'unmeant', input: { n: 7 }, expected: { amount: 7 } },
        { id: 'elsewhere', input: { n: 8 }, state: 'paid' },
      ],
    }).run({ model: modelOf(), prices });
    expect(report.failed).toEqual(['unmeant', 'elsewhere']);
    expect(changed).not.toHaveBeenCalled();
  });
});

test.each([
  [{ step: 'reed' }, 'Did you mean read?'],
  [{ trails: 3 }, 'Did you mean trials?'],
  [{ trials: 0 }, 'trials must be a whole number'],
  [{ require: { passRate: 90 } }, 'a share from 0 to 1'],
  [{ require: { passrate: 0.9 } }, 'Did you mean passRate?'],
  [{ score: { ok: reader() } }, 'must be a function, a judge() or a check()'],
])('evaluation() refuses %j', (options, message) => expect(() => evaluationOf(options)).toThrow(message));
