import { expect, test } from 'vitest';
import { summarize } from '../../src/check/summary.ts';
import { review } from '../../src/explore/review.ts';
import { runPaths } from '../../src/testing/run-paths.ts';
import { testRun } from '../../src/testing/test-run.ts';
import { errors, final, flow, nest, step } from './charts.ts';

const retired = { meta: { allow: { 'unreachable-state': 'Runs of version 1 are moved here' } } };

/** New runs are reviewed; old ones start in `old`. */
const withOld = (states, options?) => flow({ a: step('review', 'end'), ...states, end: final }, options);

test('a state that only stored runs are in may say so, and that covers the states after it', async () => {
  const child = flow({ a: step('work', 'end'), end: final });
  const states = (rest) => ({ old: step('work', 'next', undefined, rest), next: step('child', 'end') });
  expect(errors(withOld(states({}), { actors: { child } }))).toEqual([
    'unreachable-state old',
    'unreachable-state next',
  ]);
  const definition = withOld(states(retired), { actors: { child } });
  expect(review(definition, { prices: {} }).findings).toEqual([]);
  expect((await testRun(definition)).run.state).toBe('a');
  expect(await runPaths(definition)).toMatchObject({
    failed: 0,
    transitions: { covered: 1, total: 4 },
    uncovered: [],
  });
});

test('it takes a reason, on the state itself', () => {
  const blank = { meta: { allow: { 'unreachable-state': ' ' } } };
  expect(errors(withOld({ old: step('work', 'end', undefined, blank) }))).toEqual(['unreachable-state old']);
  expect(errors(withOld({ old: step('work', 'end') }, { root: retired }))).toEqual(['unreachable-state old']);
  const old = nest({ x: step('work', '#m.end'), y: final }, retired);
  expect(errors(withOld({ old }))).toEqual(['unreachable-state old.y']);
});

test('what can follow it is still proved', () => {
  expect(errors(withOld({ old: retired }))).toEqual(['dead-end old']);
  const loop = { old: step('write', 'next', undefined, retired), next: step('verify', 'end', 'old') };
  expect(errors(withOld(loop))).toEqual(['unbounded-loop old']);
});

test('the summary claims no gate that a run in it would skip', () => {
  const gates = (states) =>
    summarize(withOld(states), { prices: {} }).endings[0].checkedBy.map((gate) => gate.step);
  expect(gates({})).toEqual(['review']);
  expect(gates({ old: step('work', 'end', undefined, retired) })).toEqual([]);
});
