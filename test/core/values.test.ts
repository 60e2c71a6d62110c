import { describe, expect, test } from 'vitest';
import { toLimits } from '../../src/core/budget.ts';
import { equal, freeze, share, toData } from '../../src/core/data.ts';
import { digest } from '../../src/core/digest.ts';
import { formatDuration, milliseconds } from '../../src/core/duration.ts';
import { messageOf } from '../../src/core/errors.ts';

describe('data', () => {
  test.each([
    [{ a: [{ b: new Map() }] }, 'context.a[0].b is a Map'],
    [Object.freeze({ seen: new Set() }), 'context.seen is a Set'],
    [{ ratio: 0 / 0 }, 'context.ratio is NaN'],
    [{ file: Buffer.from('x') }, 'base64'],
    [{ at: new Date('never') }, 'an invalid Date'],
    [{ client: new (class Stripe {})() }, 'an instance of Stripe'],
  ])('refuses what cannot be stored, by name (%#)', (value, text) => {
    expect(() => freeze(value, 'context')).toThrow(text);
  });

  test('refuses a cycle', () => {
    const loop = {};
    loop.self = loop;
    expect(() => freeze(loop, 'context')).toThrow('refers to itself');
  });

  test("copies a caller's value instead of freezing it, and keeps __proto__ an ordinary key", () => {
    const given = JSON.parse('{"__proto__": {"admin": true}, "list": [1]}');
    const kept = toData(given, 'input');
    expect([Object.isFrozen(given.list), Object.isFrozen(kept.list)]).toEqual([false, true]);
    expect([kept.admin, Object.keys(kept)]).toEqual([undefined, ['__proto__', 'list']]);
  });

  test('is equal by value', () => {
    expect(equal({ a: new Date(1), b: undefined }, { a: new Date(1) })).toBe(true);
    expect(equal({ a: [1] }, { a: [1], constructor: 1 })).toBe(false);
    expect(equal([], {})).toBe(false);
  });

  test('gets back the identity of the parts that a schema only copied', () => {
    const known = { items: [{ id: 1 }], secret: 'x' };
    const shared = share({ items: [{ id: 1 }] }, known);
    expect(shared).toEqual({ items: [{ id: 1 }] });
    expect(shared.items).toBe(known.items);
  });

  test('has one digest whatever the order of its keys', () => {
    expect(digest({ a: 1, b: { c: 2, d: 3 } })).toBe(digest({ b: { d: 3, c: 2 }, a: 1 }));
    expect(digest({ a: 1 })).not.toBe(digest({ a: '1' }));
  });
});

test('durations', () => {
  expect(['250ms', '30s', '5m', '1.5h', '3d', 7].map((each) => milliseconds(each, 'x'))).toEqual([
    250, 30_000, 300_000, 5_400_000, 259_200_000, 7,
  ]);
  for (const bad of ['3', '3 d', '-1s', -1, Infinity])
    expect(() => milliseconds(bad, 'expires')).toThrow('expires is');
  expect([formatDuration(5_400_000), formatDuration(0)]).toEqual(['1.5h', '0ms']);
});

test('a budget has defaults, and no misspelt limit is ignored', () => {
  expect(toLimits({ steps: Infinity, time: '1m' })).toEqual({
    usd: 5,
    modelCalls: 500,
    steps: null,
    time: 60_000,
    tokens: null,
  });
  expect(() => toLimits({ dollars: 1 })).toThrow('budget.dollars is not a limit');
  expect(() => toLimits({ usd: Number.NaN })).toThrow('budget.usd must be a number');
});

test('a connection refused at each address of a host has a message, which Node leaves empty', () => {
  const refusals = ['::1', '127.0.0.1'].map((address) => new Error(`connect ECONNREFUSED ${address}`));
  expect(messageOf(new AggregateError(refusals))).toBe(
    'connect ECONNREFUSED ::1; connect ECONNREFUSED 127.0.0.1',
  );
  expect(messageOf(new AggregateError(refusals, 'No mirror answered'))).toBe('No mirror answered');
});
