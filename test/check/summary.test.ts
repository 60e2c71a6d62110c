import { describe, expect, test } from 'vitest';
import { summarize } from '../../src/check/summary.ts';
import { failedWith, fanOut } from '../../src/index.ts';
import { failed, final, flow, HAIKU, make, maybe, nest, parallel, step } from './charts.ts';

const PRICES = { [HAIKU]: { input: 1, output: 10 } };
const once = (options = {}) => make.write({ repairs: 0, retries: 0, maxTokens: 1000, ...options });

test('lists the autonomy of each step, with children after their invoke, and the unattended effects', () => {
  const child = flow(
    { a: step('roam', 'b'), b: step('pay', 'end'), end: final },
    { actors: { pay: make.pay({ unattended: 'Cents' }) } },
  );
  const states = { a: step('write', 'b'), b: step('all', 'c'), c: step('review', 'end'), end: final };
  const summary = summarize(flow(states, { actors: { all: fanOut({ each: child, max: 2 }) } }), {
    prices: PRICES,
  });
  expect(summary.steps.map(({ state, autonomy, why, effect }) => [state, autonomy, why, effect])).toEqual([
    ['a', 'model', 'Prose', null],
    ['b', 'code', null, null],
    ['b/a', 'agent', 'Prose', null],
    ['b/b', 'code', null, 'irreversible'],
    ['c', 'person', null, null],
  ]);
  expect(summary.unattended).toEqual([{ state: 'b/b', step: 'pay', reason: 'Cents' }]);
  expect(JSON.parse(JSON.stringify(summary))).toStrictEqual(summary);
});

test('says what checks and what stops each ending', () => {
  const states = {
    a: step('write', [{ guard: maybe, target: 'quick' }, 'b'], 'out'),
    b: step('verify', 'good', { guard: failedWith('check_failed'), target: 'a' }),
    quick: final,
    good: final,
    out: failed,
  };
  const stoppedBy = [{ state: 'a', limit: 'at most 3 visits' }];
  expect(
    summarize(flow(states, { actors: { write: once({ maxVisits: 3 }) } }), { prices: PRICES }).endings,
  ).toEqual([
    { state: 'quick', outcome: null, checkedBy: [], unchecked: ['a'], stoppedBy },
    {
      state: 'good',
      outcome: null,
      checkedBy: [{ state: 'b', step: 'verify', kind: 'check', auto: false }],
      unchecked: [],
      stoppedBy,
    },
    { state: 'out', outcome: 'failed', checkedBy: [], unchecked: ['a'], stoppedBy },
  ]);
});

test.each([
  [0, ['b'], []],
  [1, [], ['a']],
])('a fan-out of checks that tolerates %i failures is credited as %j', (tolerate, gates, unchecked) => {
  const actors = { verify: fanOut({ each: make.verify(), max: 3, tolerate }) };
  const states = { a: step('write', 'b'), b: step('verify', 'end'), end: final };
  const [ending] = summarize(flow(states, { actors }), { prices: PRICES }).endings;
  expect(ending.checkedBy.map(({ state }) => state)).toEqual(gates);
  expect(ending.unchecked).toEqual(unchecked);
});

const region = (name) => nest({ a: step(name, 'z'), z: final });

test('a gate in one region checks the ending after the join', () => {
  const states = { p: parallel({ x: region('verify'), y: region('work') }, { onDone: 'end' }), end: final };
  expect(summarize(flow(states), { prices: PRICES }).endings[0].checkedBy).toMatchObject([
    { state: 'p.x.a' },
  ]);
});

describe('the most that a run can take', () => {
  const summary = (states, actors = {}, budget?) =>
    summarize(flow({ ...states, end: final }, { actors: { write: once(), ...actors }, budget }), {
      prices: PRICES,
    });
  const calls = (states, actors?) => summary(states, actors).modelCalls.most;
  const single = { a: step('write', 'end') };

  test('counts repairs, retries, fallbacks and items', () => {
    expect(calls({ a: step('work', 'end') })).toBe(0);
    expect(calls(single, { write: once({ repairs: 2, retries: 4, fallback: once() }) })).toBe(8);
    expect(
      calls(single, {
        write: fanOut({
          max: 5,
          each: flow(
            { a: step('write', 'b'), b: step('write', 'c'), c: final },
            { actors: { write: once() } },
          ),
        }),
      }),
    ).toBe(10);
  });

  test('takes the dearest branch, and all regions', () => {
    expect(
      calls({
        a: step('write', [{ guard: maybe, target: 'b' }, 'c']),
        b: step('write', 'end'),
        c: step('write', 'end'),
      }),
    ).toBe(2);
    expect(calls({ p: parallel({ x: region('write'), y: region('write') }, { onDone: 'end' }) })).toBe(2);
  });

  test('a loop goes round as often as its bound lets it', () => {
    const loop = {
      a: step('write', 'b'),
      b: step('verify', 'end', { guard: failedWith('check_failed'), target: 'a' }),
    };
    expect(calls(loop, { write: once({ maxVisits: 3 }) })).toBe(3);
    // The fourth draft is written before the check refuses a fourth visit.
    expect(calls(loop, { verify: make.verify({ maxVisits: 3 }) })).toBe(4);
    expect(summary(loop).modelCalls).toEqual({ most: 500, limitedBy: 'budget' });
    expect(summary(loop, {}, { modelCalls: Infinity }).modelCalls).toEqual({ most: null, limitedBy: null });
  });

  test('money is the largest call at its price, unless the budget is less', () => {
    expect(summary(single).usd).toEqual({ most: 1.01, limitedBy: 'chart' });
    expect(summary(single, {}, { usd: 0.1 }).usd).toEqual({ most: 0.1, limitedBy: 'budget' });
    expect(summary(single, { write: once({ model: 'unpriced' }) }).usd).toEqual({
      most: 5,
      limitedBy: 'budget',
    });
  });
});
