import { compileFunction } from 'node:vm';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { sourceOf } from '../../src/kernel/provenance/source.ts';
import { finish, reads, sends, sequence, writes } from './flows.ts';

const Stay = z.object({ from: z.number(), to: z.number() });
const STAY = { from: 1, to: 4 };

test("a helper is only ever given the run's own values", async () => {
  const given = new Set();
  const nights = (from, to) => (given.add(`${from} ${to}`), to - from);
  const entry = assign(({ context }) => ({ last: context.to, nights: nights(context.from, context.to) }));
  const steps = { write: writes(STAY, Stay), gate: [reads(z.any()), { entry }], pay: sends(z.any()) };
  expect((await finish(sequence(steps))).run.outcome).toBe('verified');
  expect([...given]).toEqual(['1 4']);
});

const helper = (value) => value;
const slice = helper;
const tools = { helper };

test.each([
  ['arithmetic and methods', true, ({ a, b }) => ({ a: Math.round(a * 2), b: b.trim().toUpperCase() })],
  [
    'a branch',
    true,
    function input({ a }) {
      if (a) return new Date(a).toISOString();
      return null;
    },
  ],
  [
    'a while loop',
    false,
    ({ a, b }) => {
      while (a !== b) a++;
      return a;
    },
  ],
  [
    'a for loop',
    false,
    ({ a, b }) => {
      for (; a !== b; a++);
      return a;
    },
  ],
  ['a list of a given length', false, ({ a }) => Array.from({ length: a })],
  ['a text of a given length', false, ({ a }) => '-'.repeat(a)],
  ['a comment', true, compileFunction('// the payee (from the invoice)\nreturn a', ['a'])],
  ['a callback of its own', true, ({ a }) => [a].map((each) => each * 2).filter(Boolean)],
  ['a helper as a callback', false, ({ a }) => [a].map(helper)],
  ['a helper with the name of a method', false, ({ a }) => slice(a)],
  ['a pattern', false, ({ a }) => a.match(/^(\w+\s?)+$/)],
  ['a helper', false, ({ a }) => helper(a)],
  ["a module's function", false, ({ a }) => tools.helper(a)],
  ['an optional call', false, ({ a }) => tools.helper?.(a)],
  ['a computed callee', false, ({ a, b }) => tools[b](a)],
  ['a bound function', false, helper.bind(null)],
])('a function with %s is bounded: %s', (_, isBounded, code) => {
  expect(sourceOf(code).isBounded).toBe(isBounded);
});

test.each([
  ['10_000', 10_000],
  ['1e4', 10_000],
  ['.5', 0.5],
  ['!0', true],
  ['`EUR`', 'EUR'],
  ["'EUR'", 'EUR'],
  ['[]', []],
])('%s is a constant, however it is written', (literal, value) => {
  const { isConstant } = sourceOf(compileFunction(`return { ...a, limit: ${literal}, b: 7 }`, ['a']));
  expect([isConstant('limit', value), isConstant('limit', 7), isConstant('b', value)]).toEqual([
    true,
    false,
    false,
  ]);
});
