import { expect, test } from 'vitest';
import { prove } from '../../src/check/prove.ts';
import { failedWith, fanOut } from '../../src/index.ts';
import { failed, final, flow, make, maybe, nest, parallel, step, where } from './charts.ts';

const loops = (states, options?) => where('unbounded-loop', flow(states, options));
const revise = (extra = {}) => ({
  a: step('write', 'b'),
  b: step('verify', 'end', 'a'),
  end: final,
  ...extra,
});
const thrice = (name) => ({ actors: { [name]: make[name]({ maxVisits: 3 }) } });

test('a revision loop with no bound is named, with one round as its path', () => {
  expect(prove(flow(revise()))).toMatchObject([
    {
      rule: 'unbounded-loop',
      severity: 'error',
      state: 'a',
      message: expect.stringContaining('a → b → a'),
      path: ['a: write succeeds → b', 'b: verify fails with check_failed → a'],
    },
  ]);
});

test('it takes a model or an effect, in a child or a fan-out too', () => {
  const child = flow({ a: step('write', 'end'), end: final });
  const actors = { child, all: fanOut({ each: make.save(), max: 3 }) };
  const through = (name) => loops(revise({ a: step(name, 'b') }), { actors });
  expect(['work', 'save', 'child', 'all'].map(through)).toEqual([[], ['a'], ['a'], ['a']]);
});

test('maxVisits bounds it, unless an onError takes visit_limit round again', () => {
  expect(loops(revise(), thrice('write'))).toEqual([]);
  expect(prove(flow(revise(), thrice('verify')))[0].message).toContain('catches visit_limit');
  const onError = [{ guard: failedWith('visit_limit'), target: 'out' }, { target: 'a' }];
  expect(loops(revise({ b: step('verify', 'end', onError), out: failed }), thrice('verify'))).toEqual([]);
});

test('a visit_limit that cannot come loops nothing', () => {
  const again = { guard: failedWith('visit_limit'), target: 'a', reenter: true };
  expect(loops({ a: step('write', 'end', again), end: final }, thrice('write'))).toEqual([]);
});

test("a child's maxVisits starts again with each child", () => {
  const child = flow({ a: step('write', 'end'), end: final }, thrice('write'));
  expect(loops(revise({ a: step('child', 'b') }), { actors: { child } })).toEqual(['a']);
});

test('any guard on the way may be a counter', () => {
  expect(loops(revise({ b: step('verify', 'end', [{ guard: maybe, target: 'end' }, 'a']) }))).toEqual([]);
  expect(loops(revise(), { root: { always: { guard: maybe, target: '.end' } } })).toEqual([]);
  const child = flow({ a: step('write', [{ guard: maybe, target: 'out' }, 'end']), out: failed, end: final });
  expect(loops(revise({ a: step('child', 'b') }), { actors: { child } })).toEqual([]);
});

test("an error that the chart's own data causes may stop coming", () => {
  const shrink = { guard: failedWith('too_many_items'), target: 'b' };
  const actors = { all: fanOut({ each: make.write(), max: 3 }) };
  expect(loops({ a: step('all', 'end', shrink), b: step('work', 'a'), end: final }, { actors })).toEqual([]);
});

test('a person, an event or a timer paces it', () => {
  const via = (wait) => loops(revise({ b: step('verify', 'end', 'wait'), wait }));
  expect(via(step('review', 'a'))).toEqual([]);
  expect(via({ on: { AGAIN: 'a' } })).toEqual([]);
  expect(via({ after: { '1m': 'a' } })).toEqual([]);
  expect(via({ after: { 0: 'a' } })).toEqual(['a']);
});

test('a deadline around the loop bounds it, and one that each round starts again does not', () => {
  const around = (again) => ({
    p: nest({ a: step('write', 'b'), b: step('verify', '#m.end', again) }, { after: { '5m': 'end' } }),
    restart: { always: 'p' },
    end: final,
  });
  expect(loops(around('a'))).toEqual([]);
  expect(loops(around('#m.restart'))).toEqual(['p.a']);
});

test('an event that could stop it does not bound it', () => {
  expect(loops(revise(), { root: { on: { STOP: '.end' } } })).toEqual(['a']);
});

test('a step that ends once cannot drive a loop inside its own state', () => {
  const p = step('write', '.b', undefined, nest({ a: {}, b: step('save', '#m.end') }));
  expect(loops({ p, end: final })).toEqual([]);
  const q = step(
    'write',
    { target: '.z', reenter: true },
    undefined,
    nest({ a: {}, z: final }, { onDone: 'end' }),
  );
  expect(loops({ q, end: final })).toEqual([]);
});

test('a loop through a join is bounded by any of its regions', () => {
  const region = (name) => nest({ a: step(name, 'z'), z: final });
  const states = {
    p: parallel({ x: region('write'), y: region('work') }, { onDone: 'b' }),
    b: step('verify', 'end', 'p'),
    end: final,
  };
  expect(loops(states)).toEqual(['p.x.a']);
  expect(loops(states, thrice('work'))).toEqual([]);
});

test('a loop in one region is bounded by another region that leaves', () => {
  const beside = (y) =>
    loops({
      p: parallel(
        { x: nest({ a: step('write', 'b'), b: step('verify', 'z', 'a'), z: final }), y },
        { onDone: 'end' },
      ),
      end: final,
    });
  expect(beside(nest({ a: step('work', 'z', '#m.end'), z: final }))).toEqual(['p.x.a']);
  expect(beside({ after: { '1m': '#m.end' } })).toEqual([]);
});
