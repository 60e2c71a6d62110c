import { approval, check, code, effect, failedWith, failure, fanOut, judge, workflow } from 'keelson';
import { describe, expect, test } from 'vitest';
import { assign, createMachine, fromPromise, sendParent, stateIn } from 'xstate';
import { z } from 'zod';
import { explore } from '../../src/explore/explore.ts';
import { runPaths } from '../../src/testing/run-paths.ts';
import { ask, chain, final, flow, keep, never, refund, regions, step } from './fixtures.ts';

const whole = ({ context }) => context;
const count = assign({ n: ({ context }) => context.n + 1 });
const needs = (input, options) => code({ input, output: z.object({}), run: never, ...options });
const brief = (exploration) =>
  exploration.findings.map(({ severity, rule, state }) => `${severity} ${rule} ${state}`);

/** Everything is covered, nothing is found, and the real engine agrees with every path. */
async function expectClean(subject, options) {
  const { findings, transitions, cut } = explore(subject, options);
  expect({ findings, missed: transitions.missed, cut }).toEqual({ findings: [], missed: [], cut: null });
  const { results } = await runPaths(subject, { crash: true, ...options });
  expect(results).not.toEqual([]);
  expect(results.flatMap(({ failure: failed }) => failed?.message ?? [])).toEqual([]);
  const taken = results.flatMap(({ path }) => [path.start, ...path.moves].flatMap((each) => each.taken));
  expect(new Set(taken).size).toBe(transitions.total);
  return results.map(({ path }) => path);
}

describe('paths', () => {
  test('the refund workflow is covered, with readable names', async () => {
    const paths = await expectClean(refund());
    const refunds = 'triaging succeeds (kind: "refund", amount: 1)';
    expect(paths.map(({ name }) => name)).toEqual([
      'triaging succeeds (kind: "question", amount: 1) → noRefund (unverified)',
      `${refunds}, reviewing is approved → paid (verified)`,
      `${refunds}, reviewing is rejected → declined (failed)`,
      `${refunds}, 3d pass → lapsed (incomplete)`,
      'triaging fails with model_refused → triaging (failed)',
      `${refunds}, reviewing fails with step_failed → declined (failed)`,
      `${refunds}, reviewing is approved, paying fails with step_failed → paying (failed)`,
    ]);
  });

  test('an exploration is JSON, and the same every time', () => {
    expect(JSON.parse(JSON.stringify(explore(refund())))).toEqual(explore(refund()));
  });

  test("mode 'all' takes each combination of branches, and the default only each branch", () => {
    const fork = (next) => ({
      invoke: {
        src: 's',
        onDone: [{ guard: ({ event }) => event.output.left, target: next }, { target: next }],
      },
    });
    const forks = flow(
      { states: { a: fork('b'), b: fork('c'), c: fork('d'), d: final } },
      { s: step(z.object({ left: z.boolean() })) },
    );
    const finished = (options) => explore(forks, options).paths.filter(({ end }) => end.state === 'd');
    expect(
      new Set(finished({ mode: 'all' }).map(({ moves }) => moves.flatMap(({ taken }) => taken).join())).size,
    ).toBe(8);
    expect(finished().length).toBeGreaterThanOrEqual(2);
    expect(finished().length).toBeLessThanOrEqual(4);
  });

  test('a bare machine with nothing to do has one path', async () => {
    expect(await expectClean(createMachine({ id: 'bare', initial: 'a', states: { a: final } }))).toHaveLength(
      1,
    );
  });

  test.each([{ mode: 'every' }, { orders: 'some' }, { limit: 0 }])('%o is refused', (options) => {
    expect(() => explore(refund(), options)).toThrow(expect.objectContaining({ code: 'invalid_request' }));
  });

  test('a sample that breaks its schema is refused by name', () => {
    const subject = flow(
      { states: { a: { invoke: { src: 's', onDone: 'b' } }, b: final } },
      { s: step(z.object({ n: z.int() }), { samples: [{ n: 'x' }] }) },
    );
    expect(() => explore(subject)).toThrow(/step "s": samples\[0\] breaks the schema: n:/);
  });
});

describe('no branch stays hidden', () => {
  test('behind outputs that six steps keep in context', async () => {
    const guard = ({ context: c }) =>
      c.out0.grade === 'b' &&
      c.out1.grade === 'c' &&
      c.out2.grade === 'a' &&
      c.out3.grade === 'c' &&
      c.out4.grade === 'b' &&
      c.out5.grade === 'c';
    const { transitions } = explore(chain(6, { always: [{ guard, target: 'won' }, { target: 'refused' }] }));
    expect(transitions.missed).toEqual([]);
  });

  test('behind thresholds that the source does not show', async () => {
    const [LOW, HIGH] = [40, 400].map(Number);
    const onDone = [
      { guard: ({ event }) => event.output.total < LOW, target: 'b' },
      { guard: ({ event }) => event.output.total < HIGH, target: 'b' },
      { target: 'b' },
    ];
    await expectClean(
      flow(
        { states: { a: { invoke: { src: 's', onDone } }, b: final } },
        { s: step(z.object({ total: z.number() })) },
      ),
    );
  });

  test.each([3, 150])('behind a counter that goes to %i', (most) => {
    const subject = flow(
      {
        context: { n: 0, log: [] },
        states: {
          first: { invoke: { src: 's', onDone: { target: 'loop', actions: keep('first') } } },
          loop: {
            invoke: {
              src: 's',
              onDone: [
                { guard: ({ context }) => context.n >= most, target: 'last' },
                {
                  target: 'loop',
                  reenter: true,
                  actions: [count, assign({ log: ({ context, event }) => [...context.log, event.output] })],
                },
              ],
            },
          },
          last: {
            always: [{ guard: ({ context }) => context.first.odd, target: 'done' }, { target: 'done' }],
          },
          done: final,
        },
      },
      { s: step(z.object({ odd: z.boolean() })) },
    );
    const { transitions, findings } = explore(subject);
    expect({ missed: transitions.missed, findings }).toEqual({ missed: [], findings: [] });
  });

  test('behind maxVisits, and a judge whose details the chart reads', async () => {
    const review = judge({ input: z.unknown(), model: 'claude-opus-5-6', criteria: ['One', 'Two'] });
    const notes = assign({ note: ({ event }) => failure(event).details.verdicts[1].reason });
    await expectClean(
      flow(
        {
          context: {},
          states: {
            writing: {
              invoke: {
                src: 'write',
                onDone: 'judging',
                onError: { guard: failedWith('visit_limit'), target: 'done' },
              },
            },
            judging: {
              invoke: {
                src: 'review',
                onDone: {
                  target: 'done',
                  actions: assign({ note: ({ event }) => event.output.verdicts[1].reason }),
                },
                onError: { guard: failedWith('check_failed'), target: 'writing', actions: notes },
              },
            },
            done: final,
          },
        },
        { write: ask(z.object({}), { maxVisits: 6 }), review },
      ),
    );
  });

  test('behind a history state', async () => {
    await expectClean(
      flow(
        {
          context: { paused: false },
          states: {
            open: {
              initial: 'one',
              on: { pause: 'paused' },
              states: {
                one: { on: { next: { guard: ({ context }) => !context.paused, target: 'two' } } },
                two: {
                  on: {
                    next: [{ guard: ({ context }) => context.paused, target: '#done' }, { target: '#done' }],
                  },
                },
                back: { type: 'history' },
              },
            },
            paused: { entry: assign({ paused: true }), on: { resume: 'open.back' }, after: { '1d': 'done' } },
            done: { ...final, id: 'done' },
          },
        },
        {},
        { events: { next: z.object({}), pause: z.object({}), resume: z.object({}) } },
      ),
    );
  });

  test('behind the order of two regions', async () => {
    const left = {
      initial: 'a',
      states: {
        a: {
          invoke: { src: 's', onDone: [{ guard: stateIn('#rightDone'), target: 'end' }, { target: 'end' }] },
        },
        end: final,
      },
    };
    const right = {
      initial: 'a',
      states: {
        a: { invoke: { src: 's', onDone: 'b' } },
        b: { invoke: { src: 's', onDone: 'end' } },
        end: { ...final, id: 'rightDone' },
      },
    };
    await expectClean(
      flow(
        { states: { both: { type: 'parallel', states: { left, right }, onDone: 'done' }, done: final } },
        { s: step() },
      ),
    );
  });

  test("orders 'all' takes every interleaving", () => {
    const orders = (options) =>
      new Set(
        explore(regions(2), { mode: 'all', ...options })
          .paths.filter(({ moves }) => moves.every(({ type }) => type === 'output'))
          .map(({ moves }) => moves.map(({ state }) => state).join()),
      );
    expect(orders({ orders: 'all' }).size).toBe(6);
    expect(orders().size).toBe(1);
  });

  test('in a fan-out of children: empty, whole, partly failed, failed and too long', async () => {
    const child = flow(
      {
        states: {
          a: {
            invoke: {
              src: 's',
              onDone: [{ guard: ({ event }) => event.output.ok, target: 'good' }, { target: 'bad' }],
            },
          },
          good: final,
          bad: { ...final, tags: 'failed' },
        },
      },
      { s: step(z.object({ ok: z.boolean() })) },
    );
    const onDone = [
      {
        guard: ({ event }) => event.output.failures.length > 0 && event.output.results.length > 0,
        target: 'done',
      },
      { guard: ({ event }) => event.output.results.length === 0, target: 'done' },
      { target: 'done' },
    ];
    const onError = [
      { guard: failedWith('too_many_items'), target: 'done' },
      { guard: failedWith('items_failed'), target: 'done' },
    ];
    const subject = flow(
      {
        context: ({ input }) => input,
        states: {
          each: { invoke: { src: 'all', input: ({ context }) => context.ids, onDone, onError } },
          done: final,
        },
      },
      { all: fanOut({ each: child, max: 10, tolerate: 3 }) },
      { input: z.object({ ids: z.array(z.string()) }) },
    );
    const paths = await expectClean(subject);
    expect(paths.flatMap(({ moves }) => moves.flatMap(({ taken }) => taken))).toContain('each/a:done:1');
  });

  test('in a child that talks to its parent', async () => {
    const child = createMachine({
      initial: 'a',
      states: {
        a: { after: { 1000: { target: 'b', actions: sendParent({ type: 'half' }) } } },
        b: { after: { 1000: 'c' } },
        c: final,
      },
    });
    await expectClean(
      flow(
        {
          context: { n: 0 },
          states: {
            a: { invoke: { src: 'child', onDone: 'b' }, on: { half: { actions: count } } },
            b: final,
          },
        },
        { child },
        { events: {} },
      ),
    );
  });

  test('in seven parallel regions', () => {
    const { transitions, cut } = explore(regions(7));
    expect({ ...transitions, cut }).toEqual({ covered: 29, total: 29, missed: [], cut: null });
  });

  test('in a long chain, where a field from the first step breaks the last', () => {
    const last = {
      invoke: {
        src: needs(z.object({ note: z.string().min(1) })),
        input: ({ context }) => context.out0,
        onDone: 'won',
      },
    };
    const { findings, cut } = explore(chain(60, last));
    expect(findings).toMatchObject([
      { rule: 'missing-input', state: 's60', message: expect.stringMatching(/note/) },
    ]);
    expect(cut).toBeNull();
  });
});

describe('findings', () => {
  const one = (invoke, actor = step(z.object({ n: z.int(), items: z.array(z.string()) })), options = {}) =>
    explore(
      flow(
        { context: {}, states: { a: { invoke: { src: 's', ...invoke } }, b: final } },
        { s: actor },
        options,
      ),
    );

  test('a dropped assign is missing-input, though onError catches it', () => {
    expect(explore(refund({ assigns: false })).findings).toEqual([
      {
        rule: 'missing-input',
        severity: 'error',
        state: 'reviewing',
        message: expect.stringContaining('The input of "review" is not valid: amount:'),
        path: ['start', 'triaging succeeds (kind: "refund", amount: 1)'],
        basis: 'samples',
      },
    ]);
  });

  test('a field that only one route assigns', () => {
    const subject = flow(
      {
        context: {},
        states: {
          a: { invoke: { src: 's', onDone: { target: 'c', actions: assign({ name: 'x' }) }, onError: 'b' } },
          b: { invoke: { src: 's', onDone: 'c' } },
          c: { invoke: { src: 's', onDone: 'd' } },
          d: { invoke: { src: 'use', input: whole, onDone: 'e' } },
          e: final,
        },
      },
      { s: step(), use: needs(z.object({ name: z.string() })) },
    );
    expect(explore(subject).findings).toMatchObject([
      {
        rule: 'missing-input',
        state: 'd',
        path: ['start', 'a fails with step_failed', 'b succeeds', 'c succeeds'],
      },
    ]);
  });

  test("an output that breaks the workflow's schema", () => {
    expect(brief(one({ onDone: 'b' }, step(), { output: z.object({ total: z.number() }) }))).toEqual([
      'error missing-input b',
    ]);
  });

  test('a lost default branch is a dead end', () => {
    expect(brief(one({ onDone: { guard: ({ event }) => event.output.n > 5, target: 'b' } }))).toEqual([
      'error dead-end a',
    ]);
  });

  test('an assign that throws on an empty list', () => {
    const actions = assign({ first: ({ event }) => event.output.items[0].trim() });
    expect(one({ onDone: { target: 'b', actions } }).findings).toMatchObject([
      { rule: 'chart-throws', path: ['start', 'a succeeds (items: 0 items)'] },
    ]);
  });

  test('a Map in context', () => {
    expect(brief(one({ onDone: { target: 'b', actions: assign({ seen: () => new Map() }) } }))).toEqual([
      'error not-durable a',
    ]);
  });

  test('an edit that the chart drops is an unapproved effect', () => {
    expect(explore(refund({ review: { editable: ['amount'] } })).findings).toMatchObject([
      {
        rule: 'unapproved-effect',
        severity: 'error',
        state: 'paying',
        message: expect.stringMatching(/amount differs/),
      },
    ]);
  });

  test('a counter that is never raised is an unbounded loop', () => {
    const onDone = [
      { guard: ({ context, event }) => !event.output.good && context.n < 3, target: 'a', reenter: true },
      { target: 'b' },
    ];
    const subject = flow(
      { context: { n: 0 }, states: { a: { invoke: { src: 's', onDone } }, b: final } },
      { s: ask(z.object({ good: z.boolean() })) },
    );
    expect(brief(explore(subject))).toEqual(['error unbounded-loop a']);
  });

  test('an endless counter is named, and the search says that it was cut', () => {
    const onDone = [
      { guard: ({ context }) => context.n < 0, target: 'c' },
      { target: 'b', actions: count },
    ];
    const exploration = explore(
      flow(
        {
          context: { n: 0 },
          states: { a: { invoke: { src: 's', onDone } }, b: { invoke: { src: 's', onDone: 'a' } }, c: final },
        },
        { s: step() },
      ),
    );
    expect(brief(exploration)).toEqual(['warning dead-end a', 'warning uncovered-transition a']);
    expect(exploration.findings[0].message).toContain('a → b → a');
    expect(exploration.cut).toMatch(/The loop a → b → a was still going/);
  });

  test('an endless counter is named though an error leads out of it, or it has no step at all', () => {
    const routing = {
      always: [
        { guard: ({ context }) => context.n < 0, target: 'c' },
        { target: 'b', actions: count },
      ],
    };
    const through = (b) =>
      explore(flow({ context: { n: 0 }, states: { a: routing, b, c: final } }, { s: step() })).findings[0];
    expect(through({ invoke: { src: 's', onDone: 'a', onError: 'c' } })).toMatchObject({
      rule: 'unbounded-loop',
      severity: 'warning',
      message: expect.stringMatching(/never took "a:always:0"/),
    });
    expect(through({ always: 'a' })).toMatchObject({
      rule: 'chart-throws',
      state: 'a',
      message: expect.stringMatching(/"a", "b" go round/),
    });
  });

  test('a branch that no sample takes is listed, with what to add', () => {
    const onDone = [
      { guard: ({ event }) => event.output.n % 97 === 41 && event.output.n > 1e7, target: 'b' },
      { target: 'b' },
    ];
    expect(one({ onDone }).transitions).toEqual({
      covered: 1,
      total: 2,
      missed: [{ id: 'a:done:0', hint: expect.stringContaining('samples of the step "s"') }],
    });
    expect(
      one({ onDone }, step(z.object({ n: z.int() }), { samples: [{ n: 97e6 + 41 }] })).transitions.missed,
    ).toEqual([]);
  });

  test('a limit that stops the search is reported', () => {
    expect(explore(chain(10), { limit: 20 }).cut).toMatch(/Raise limit/);
  });

  test('a search that runs out of moves is followed by a lean one, which reaches the far states', () => {
    const { cut, transitions } = explore(regions(5), { orders: 'all', limit: 1000 });
    expect(cut).toMatch(/Raise limit/);
    expect(transitions.missed).toEqual([]);
  });

  test('after a step with no schema there are only warnings, and no failing path', async () => {
    const subject = flow(
      {
        context: {},
        states: {
          a: {
            invoke: {
              src: 'bare',
              onDone: [
                { guard: ({ event }) => event.output.user.plan === 'pro', target: 'b', actions: keep('got') },
                { target: 'c' },
              ],
            },
          },
          b: { invoke: { src: 'use', input: ({ context }) => context.got, onDone: 'c' } },
          c: final,
        },
      },
      { bare: fromPromise(never), use: needs(z.object({ email: z.email() })) },
    );
    expect(new Set(explore(subject).findings.map(({ severity }) => severity))).toEqual(new Set(['warning']));
    expect(brief(explore(subject))).toContain('warning missing-input b');
    const { paths, failed } = await runPaths(subject);
    expect(paths).toBeGreaterThan(0);
    expect(failed).toBe(0);
  });
});

describe('no false alarm', () => {
  const Found = z.object({ source: z.string().nullable(), title: z.string() });
  const checked = (input) =>
    flow(
      {
        context: {},
        states: {
          find: {
            invoke: {
              src: 'find',
              onDone: { target: 'check', actions: assign(({ event }) => event.output) },
            },
          },
          check: { invoke: { src: 'check', input: whole, onDone: 'write' } },
          write: { invoke: { src: 'write', input: whole, onDone: 'done' } },
          done: final,
        },
      },
      { find: step(Found), check: check({ input: Found, run: never }), write: needs(input) },
    );

  test('for a value that a check was shown', async () => {
    await expectClean(checked(z.object({ source: z.string().min(1) })));
    expect(brief(explore(checked(z.object({ author: z.string() }))))).toEqual(['error missing-input write']);
  });

  test('for a strict input whose invalid_input the chart handles by name', async () => {
    await expectClean(
      flow(
        {
          context: ({ input }) => input,
          states: {
            a: {
              invoke: {
                src: 's',
                input: whole,
                onDone: 'b',
                onError: { guard: failedWith('invalid_input'), target: 'b' },
              },
            },
            b: final,
          },
        },
        { s: needs(z.object({ n: z.int().max(5) })) },
        { input: z.object({ n: z.int().max(100) }) },
      ),
    );
  });

  test('for an approval that is automatic or edited, and an effect that is not idempotent', async () => {
    const Sum = z.object({ id: z.string(), amount: z.int().positive() });
    const actions = assign(({ event }) => event.output.value);
    const paths = await expectClean(
      flow(
        {
          context: ({ input }) => input,
          states: {
            review: {
              invoke: {
                src: 'review',
                input: whole,
                onDone: [
                  { guard: ({ event }) => event.output.auto, target: 'pay' },
                  { target: 'pay', actions },
                ],
              },
            },
            pay: { invoke: { src: 'pay', input: whole, onDone: 'done', onError: 'done' } },
            done: final,
          },
        },
        {
          review: approval({ input: Sum, covers: ['pay'], auto: never, editable: ['amount'] }),
          pay: effect({ input: Sum, output: z.object({}), irreversible: true, timeout: '1s', run: never }),
        },
        { input: Sum },
      ),
    );
    expect(paths.filter(({ name }) => name.includes('automatically'))).toHaveLength(1);
  });

  test('for a cancel that the chart compensates', async () => {
    const write = effect({ input: z.unknown(), output: z.object({}), run: never });
    const paths = await expectClean(
      flow(
        {
          states: {
            book: { invoke: { src: 'write', onDone: 'wait' }, on: { 'keelson.cancel': 'undo' } },
            wait: { after: { '1d': 'done' }, on: { 'keelson.cancel': 'undo' } },
            undo: { invoke: { src: 'write', onDone: 'idle' } },
            idle: { always: 'done' },
            done: final,
          },
        },
        { write },
      ),
    );
    expect(paths.map(({ end }) => end.error)).toContain('cancelled');
  });

  test('for effects that are still in flight when their fan-out is stopped', async () => {
    const Item = z.object({ id: z.string() });
    const Items = z.array(Item).max(10);
    const input = ({ context }) => context.items;
    const paths = await expectClean(
      flow(
        {
          context: ({ input: items }) => ({ items }),
          states: {
            review: { invoke: { src: 'review', input, onDone: 'send' } },
            send: { invoke: { src: 'all', input, onDone: 'done' }, on: { 'keelson.cancel': 'done' } },
            done: final,
          },
        },
        {
          review: approval({ input: Items, covers: ['all'] }),
          all: fanOut({
            max: 10,
            each: effect({ input: Item, output: z.object({}), irreversible: true, run: never }),
          }),
        },
        { input: Items },
      ),
    );
    const lengths = paths.flatMap(({ input: items, end }) =>
      end.outcome === 'verified' ? items.length : [],
    );
    expect(lengths).toEqual([0, 2]);
  });

  test('for a tight budget, an unpriced model and a timer longer than the budget', async () => {
    const machine = createMachine(
      {
        initial: 'a',
        states: {
          a: { invoke: { src: 's', onDone: 'b' }, after: { '2h': 'b' } },
          b: { entry: never, type: 'final' },
        },
      },
      { actors: { s: ask(z.object({}), { model: 'our-own', timeout: '1m' }) } },
    );
    await expectClean(
      workflow({ name: 'tight', machine, budget: { usd: 0.0001, modelCalls: 0, time: '1s' } }),
    );
  });

  test('for a loop that a timer paces, or whose bound is beyond the search', () => {
    const loop = (again, states) =>
      flow(
        {
          context: { n: 0 },
          states: {
            a: {
              invoke: {
                src: 's',
                onDone: [
                  { guard: ({ context, event }) => event.output.ready || context.n > 5e3, target: 'b' },
                  again,
                ],
              },
            },
            b: final,
            ...states,
          },
        },
        { s: ask(z.object({ ready: z.boolean() })) },
      );
    expect(explore(loop({ target: 'pause' }, { pause: { after: { '1h': 'a' } } })).findings).toEqual([]);
    expect(explore(loop({ target: 'a', reenter: true, actions: count })).findings).toEqual([]);
  });
});
