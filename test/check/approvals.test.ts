import { expect, test } from 'vitest';
import { raise, sendTo, stateIn } from 'xstate';
import { z } from 'zod';
import { prove } from '../../src/check/prove.ts';
import { failedWith, fanOut } from '../../src/index.ts';
import { failed, final, flow, make, maybe, nest, parallel, step, where } from './charts.ts';

const unapproved = (states, options?) => where('unapproved-effect', flow(states, options));
const paid = { paying: step('pay', 'end'), end: final };
const covering = (...covers) => make.review({ covers });

test('approved first is fine, and so is a stated exception', () => {
  expect(prove(flow({ a: step('review', 'paying'), ...paid }))).toEqual([]);
  expect(prove(flow(paid, { actors: { pay: make.pay({ unattended: 'Small sums' }) } }))).toEqual([]);
});

test('an approval must name the effect', () => {
  const [finding] = prove(
    flow({ a: step('review', 'paying'), ...paid }, { actors: { review: covering('other') } }),
  );
  expect(finding).toMatchObject({
    rule: 'unapproved-effect',
    severity: 'error',
    message: expect.stringContaining("covers: ['pay']"),
  });
});

test.each([
  ['an error', step('review', 'paying', 'paying'), 'a: review fails with approval_rejected → paying'],
  ['a timer', step('review', 'paying', undefined, { after: { '1d': 'paying' } }), 'a: after 1d → paying'],
  [
    'an event',
    step('review', 'paying', undefined, { on: { 'order.*': 'paying' } }),
    'a: event order.* → paying',
  ],
  [
    'a guard',
    step('review', 'paying', undefined, { always: { guard: maybe, target: 'paying' } }),
    'a: always → paying',
  ],
])('%s can go round the approval', (_name, a, move) => {
  expect(prove(flow({ a, ...paid }))[0]).toMatchObject({
    rule: 'unapproved-effect',
    state: 'paying',
    path: [move],
  });
});

test('a guard that remembers the approval does not count', () => {
  const route = { always: [{ guard: maybe, target: 'paying' }, 'end'] };
  expect(unapproved({ a: step('review', 'route', 'route'), route, ...paid })).toEqual(['paying']);
});

test("an ancestor's handler counts unless the states before the approval forbid it", () => {
  const states = (on) => ({
    p: nest({ a: step('review', 'b', undefined, { on }), b: {} }, { on: { PAY: 'paying' } }),
    ...paid,
  });
  expect(unapproved(states({}))).toEqual(['paying']);
  expect(unapproved(states({ PAY: undefined }))).toEqual([]);
});

test('each approval serves once', () => {
  const retry = (onError) => ({
    a: step('review', 'paying'),
    paying: step('pay', 'end', onError),
    wait: { after: { '1m': 'paying' } },
    end: final,
  });
  const [finding] = prove(flow(retry('wait')));
  expect(finding.message).toContain('used up');
  expect(finding.path).toHaveLength(3);
  expect(unapproved(retry('a'))).toEqual([]);
  expect(unapproved(retry({ guard: failedWith('invalid_input'), target: 'wait' }))).toEqual([]);
  expect(unapproved({ a: step('review', 'first'), first: step('pay', 'paying'), ...paid })).toEqual([
    'paying',
  ]);
  expect(
    unapproved({ a: step('review', 'b'), b: step('review', 'first'), first: step('pay', 'paying'), ...paid }),
  ).toEqual([]);
});

test('a second visit that maxVisits refuses needs no approval', () => {
  const onError = { guard: failedWith('step_failed'), target: 'wait' };
  const states = {
    a: step('review', 'paying'),
    paying: step('pay', 'end', onError),
    wait: { on: { GO: 'paying' } },
    end: final,
  };
  const visits = (maxVisits) => unapproved(states, { actors: { pay: make.pay({ maxVisits }) } });
  expect([visits(1), visits(2)]).toEqual([[], ['paying']]);
});

test('history counts only where it can restore the effect', () => {
  const states = (pausing) => ({
    p: nest({
      a: step('review', 'paying', undefined, { on: { PAUSE: '#m.paused' } }),
      paying: step('pay', '#m.end', '#m.broken', { on: pausing }),
      back: { type: 'history' },
    }),
    paused: { on: { RESUME: 'p.back' } },
    broken: failed,
    end: final,
  });
  expect(unapproved(states({}))).toEqual([]);
  expect(unapproved(states({ PAUSE: '#m.paused' }))).toEqual(['p.paying']);
});

test('a join has what any region was given', () => {
  const region = (name, onError?) => nest({ a: step(name, 'z', onError), z: final });
  const joined = (x, y, rest = paid) =>
    unapproved({ p: parallel({ x, y }, { onDone: Object.keys(rest)[0] }), ...rest });
  expect(joined(region('review'), region('work'))).toEqual([]);
  expect(joined(region('review', 'z'), region('work'))).toEqual(['paying']);
  expect(joined(region('review'), region('review'), { first: step('pay', 'paying'), ...paid })).toEqual([]);
  expect(joined(region('review'), region('pay'), { end: final })).toEqual(['p.y.a']);
});

test('a region may wait for word of an approval beside it', () => {
  const states = (wait) => ({
    p: parallel({
      x: nest({ a: step('review', 'z'), z: { ...final, id: 'approved', entry: raise({ type: 'GO' }) } }),
      y: nest({ wait, paying: step('pay', '#m.end') }),
    }),
    end: final,
  });
  expect(unapproved(states({ always: { guard: stateIn('#approved'), target: 'paying' } }))).toEqual([]);
  expect(unapproved(states({ on: { GO: 'paying' } }), { events: {} })).toEqual([]);
  // With no events declared, anyone may send GO.
  expect(unapproved(states({ on: { GO: 'paying' } }))).toEqual(['p.y.paying']);
});

test('a raised event is a route from where it is raised', () => {
  const go = { actions: raise({ type: 'GO' }) };
  const states = (onError?) => ({ a: step('review', go, onError, { on: { GO: 'paying' } }), ...paid });
  expect(unapproved(states(), { events: {} })).toEqual([]);
  expect(unapproved(states(go), { events: {} })).toEqual(['paying']);
});

test('an effect that a raised event leaves at once never starts', () => {
  const skipping = { target: 'paying', actions: raise({ type: 'SKIP' }) };
  const paying = step('pay', 'end', undefined, { on: { SKIP: 'end' } });
  expect(unapproved({ a: step('review', 'paying', skipping), paying, end: final })).toEqual([]);
});

test("a parent's approval serves a child, by either name", () => {
  const child = flow(paid);
  const parent = (review, onError?) =>
    flow(
      { a: step('review', 'run', onError), run: step('child', 'end'), end: final },
      { actors: { child, review } },
    );
  expect(prove(parent(covering('pay')))).toEqual([]);
  expect(prove(parent(covering('child')))).toEqual([]);
  expect(prove(parent(covering('child'), 'run'))).toContainEqual(
    expect.objectContaining({ state: 'run/paying', path: ['a: review fails with approval_rejected → run'] }),
  );
});

test("a child's approval does not serve its parent", () => {
  const child = flow({ a: step('review', 'end'), end: final });
  expect(unapproved({ run: step('child', 'paying'), ...paid }, { actors: { child } })).toEqual(['paying']);
});

test("a running child may wait for its parent's approval", () => {
  const child = flow({ wait: { on: { GO: 'paying' } }, ...paid });
  const inner = nest({ a: step('review', 'b'), b: { entry: sendTo('kid', { type: 'GO' }) } });
  const run = { invoke: { id: 'kid', src: 'child', onDone: 'end' }, ...inner };
  expect(unapproved({ run, end: final }, { actors: { child } })).toEqual([]);
});

test('a fan-out may come back for the elements that are left', () => {
  const actors = {
    all: fanOut({ each: make.pay(), max: 5 }),
    review: make.review({ input: z.array(z.object({ id: z.string() })), covers: ['all'] }),
  };
  const paying = step('all', [{ guard: maybe, target: 'paying', reenter: true }, 'end']);
  expect(prove(flow({ a: step('review', 'paying'), paying, end: final }, { actors }))).toEqual([]);
  expect(unapproved({ a: step('review', 'paying', 'paying'), paying, end: final }, { actors })).toEqual([
    'paying',
  ]);
});
