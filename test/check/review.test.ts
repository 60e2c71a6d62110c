import { expect, test } from 'vitest';
import { assign, fromCallback } from 'xstate';
import { notDurableFinding } from '../../src/check/not-durable.ts';
import { review } from '../../src/explore/review.ts';
import { fanOut, KeelsonError } from '../../src/index.ts';
import { final, flow, make, maybe, step } from './charts.ts';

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

test('a workflow that cannot be stored becomes a finding, even through a wrapper', () => {
  let thrown;
  try {
    flow({ a: step('listen') }, { actors: { listen: fromCallback(() => {}) } });
  } catch (error) {
    thrown = error;
  }
  const finding = {
    rule: 'not-durable',
    severity: 'error',
    state: 'a',
    message: thrown.message,
    path: [],
    basis: 'graph',
  };
  expect(notDurableFinding(thrown)).toEqual(finding);
  expect(notDurableFinding(new KeelsonError('load_failed', 'No', { cause: thrown }))).toEqual(finding);
  expect(notDurableFinding(new KeelsonError('invalid_workflow', 'No'))).toBeUndefined();
});
