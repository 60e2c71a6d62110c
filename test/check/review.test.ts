import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { review } from '../../src/explore/review.ts';
import { fanOut } from '../../src/index.ts';
import { failed, final, flow, make, maybe, step } from './charts.ts';

const found = (definition) =>
  review(definition, { prices: {} }).findings.map(
    ({ severity, rule, state, basis }) => `${severity} ${rule} ${state} ${basis}`,
  );

test('what is both proved and seen is said once, as proved', () => {
  expect(
    found(flow({ a: step('pay', 'end'), end: final })).filter((each) => each.startsWith('error')),
  ).toEqual(['error unapproved-effect a graph']);
  expect(found(flow({ a: step('work', 'b'), b: {} }))).toEqual(['error dead-end b graph']);
  const loop = { a: step('write', 'b'), b: step('save', 'c'), c: step('verify', 'end', 'a'), end: final };
  expect(found(flow(loop))).toEqual(['error unbounded-loop a graph']);
});

test('a counter that never meets its guard is a warning, and one that does is nothing', () => {
  const counting = (last) => {
    const count = { target: 'b', actions: assign({ round: ({ context }) => context.round + 2 }) };
    const b = { always: [{ guard: last, target: 'end' }, 'a'] };
    return found(flow({ a: step('write', count), b, end: final }));
  };
  expect(counting(({ context }) => context.round === 3)).toContain('warning unbounded-loop a samples');
  expect(counting(({ context }) => context.round === 4)).toEqual([]);
});

test('a fan-out that never gets an item leaves its child untested', () => {
  const actors = { all: fanOut({ each: flow({ a: step('work', 'end'), end: final }), max: 2 }) };
  const over = (input) =>
    found(flow({ a: { invoke: { src: 'all', input, onDone: 'end' } }, end: final }, { actors }));
  expect(over([])).toEqual(['warning uncovered-transition a samples']);
  expect(over([{}])).toEqual([]);
});

test('errors come first, from either side', () => {
  const states = {
    a: step('write', 'b'),
    b: { invoke: { src: 'work', input: {}, onDone: 'end' } },
    end: final,
  };
  const findings = found(flow(states, { actors: { write: make.write({ why: undefined }) } }));
  expect(findings.slice(0, 2)).toEqual(['error missing-input b samples', 'warning missing-why a graph']);
});

test("meta.allow silences the samples' warnings too", () => {
  const states = (rest?) => ({
    a: step('work', [{ guard: maybe, target: 'end' }, 'end'], undefined, rest),
    end: final,
  });
  expect(found(flow(states()))).toEqual(['warning uncovered-transition a samples']);
  expect(found(flow(states({ meta: { allow: { 'uncovered-transition': 'Set by a migration' } } })))).toEqual(
    [],
  );
});

test("meta.allow silences a warning about a child's root", () => {
  const child = (meta?) =>
    flow(
      { a: step('work', 'end'), end: final },
      { root: { meta, on: { 'keelson.cancel': { guard: maybe, target: '.end' } } } },
    );
  const parent = (meta?) => flow({ a: step('child', 'end'), end: final }, { actors: { child: child(meta) } });
  expect(found(parent())).toEqual([expect.stringMatching(/^warning uncovered-transition a/)]);
  expect(found(parent({ allow: { 'uncovered-transition': 'Seldom' } }))).toEqual([]);
});

test('a loop that each side knows by another state is said once, whatever its states are called', () => {
  const states = {
    start: { always: [{ guard: maybe, target: 'a' }, 'b, which saves'] },
    a: step('write', 'b, which saves'),
    'b, which saves': step('save', 'a', 'end'),
    end: failed,
  };
  expect(found(flow(states)).filter((each) => each.includes('unbounded-loop'))).toEqual([
    'error unbounded-loop a graph',
  ]);
});
