import { describe, expect, test } from 'vitest';
import { and, assign, enqueueActions, not, raise, sendParent, sendTo } from 'xstate';
import { z } from 'zod';
import { prove } from '../../src/check/prove.ts';
import { failedWith } from '../../src/index.ts';
import { errors, failed, final, flow, maybe, nest, parallel, step, where } from './charts.ts';

describe('unreachable-state', () => {
  const unreachable = (states, options?) => where('unreachable-state', flow(states, options));

  test('names the outermost state, and says why', () => {
    const definition = flow({
      a: step('work', 'end'),
      lost: nest({ x: {}, y: {} }, { on: { GO: 'next' } }),
      next: final,
      end: final,
    });
    expect(prove(definition).map(({ state, message }) => [state, message])).toEqual([
      ['lost', expect.stringContaining('no transition leads to it')],
      ['next', expect.stringContaining('unreachable too')],
    ]);
  });

  test('a branch without a guard shadows later ones, and the handlers of ancestors', () => {
    expect(
      unreachable({ a: step('work', ['b', { guard: maybe, target: 'c' }]), b: final, c: final }),
    ).toEqual(['c']);
    const outer = (GO) => ({
      p: nest({ a: { on: { GO, END: '#m.b' } } }, { on: { GO: 'c' } }),
      b: final,
      c: final,
    });
    expect(unreachable(outer('#m.b'))).toEqual(['c']);
    expect(unreachable(outer(undefined))).toEqual(['c']);
    expect(unreachable(outer({ guard: maybe, target: '#m.b' }))).toEqual([]);
    expect(unreachable(outer({ guard: maybe }))).toEqual([]);
  });

  test('an always without a guard leaves before anything else can happen', () => {
    expect(unreachable({ a: { always: 'b', on: { GO: 'c' } }, b: final, c: final })).toEqual(['c']);
  });

  test('an always that comes back to its own state settles there', () => {
    expect(errors(flow({ a: { always: 'a', on: { GO: 'b' } }, b: final }))).toEqual([]);
  });

  test('follows failedWith through combinators', () => {
    const timeout = failedWith('step_timeout');
    const caught = (guard) =>
      unreachable({
        a: step('work', 'b', [
          { guard: timeout, target: 'b' },
          { guard, target: 'c' },
        ]),
        b: final,
        c: final,
      });
    expect(caught(and([timeout, maybe]))).toEqual(['c']);
    expect(caught(not(timeout))).toEqual([]);
  });

  test("a branch for a model's error may stay when code replaces the model", () => {
    expect(
      unreachable({
        a: step('work', 'b', { guard: failedWith('model_refused'), target: 'c' }),
        b: final,
        c: failed,
      }),
    ).toEqual([]);
  });

  test('an event needs a sender once events are declared', () => {
    const events = { END: z.object({}) };
    const states = (entry?) => ({ a: { entry, on: { GO: 'b', END: 'c' } }, b: final, c: final });
    expect(unreachable(states())).toEqual([]);
    expect(unreachable(states(), { events })).toEqual(['b']);
    expect(unreachable(states(raise({ type: 'GO' })), { events })).toEqual([]);
    expect(unreachable(states(raise(() => ({ type: 'GO' }))), { events })).toEqual([]);
    expect(unreachable(states(enqueueActions(() => {})), { events })).toEqual([]);
    const root = { initial: { target: 'a', actions: raise({ type: 'GO' }) } };
    expect(unreachable(states(), { events, root })).toEqual([]);
  });

  test("wildcards, cancel and XState's own events lead somewhere", () => {
    const on = { 'order.*': '.b', 'keelson.cancel': '.c', 'xstate.error.actor.*': '.d' };
    const options = { root: { on }, events: { 'order.paid': z.object({}) } };
    expect(unreachable({ a: step('work', 'b'), b: final, c: final, d: failed }, options)).toEqual([]);
  });

  test('a child hears its parent but not the outside', () => {
    const child = flow({ a: { on: { GO: 'b' }, after: { 5: 'c' } }, b: final, c: final });
    const parent = (on) => ({ run: { invoke: { id: 'kid', src: 'child', onDone: 'end' }, on }, end: final });
    expect(unreachable(parent({}), { actors: { child } })).toEqual(['run/b']);
    expect(
      unreachable(parent({ GO: { actions: sendTo('kid', { type: 'GO' }) } }), { actors: { child } }),
    ).toEqual([]);
  });

  test('shallow history enters the initial state of what it restores', () => {
    const states = (history) => ({
      start: { on: { GO: 'p.q.second' } },
      p: nest(
        { q: nest({ first: {}, second: {} }), back: { type: 'history', history } },
        { on: { PAUSE: 'paused', END: 'end' } },
      ),
      paused: { on: { RESUME: 'p.back' } },
      end: final,
    });
    expect(unreachable(states('shallow'))).toEqual([]);
    expect(unreachable(states('deep'))).toEqual(['p.q.first']);
  });
});

describe('dead-end', () => {
  test('a state that nothing leaves, with the way there', () => {
    expect(prove(flow({ a: step('work', 'end', 'b'), b: {}, end: final }))).toEqual([
      {
        rule: 'dead-end',
        severity: 'error',
        state: 'b',
        message: expect.stringContaining("type: 'final'"),
        path: ['a: work fails with step_failed → b'],
        basis: 'graph',
      },
    ]);
  });

  test('a step whose success leads nowhere', () => {
    expect(errors(flow({ a: step('work', undefined, 'end'), end: failed }))).toEqual(['dead-end a']);
    expect(
      errors(flow({ a: step('work', undefined, 'end', { after: { 10: 'end' } }), end: failed })),
    ).toEqual([]);
    const onDone = { actions: assign({ id: 'x' }) };
    expect(
      errors(
        flow({ a: step('work', onDone, undefined, { always: { guard: maybe, target: 'end' } }), end: final }),
      ),
    ).toEqual([]);
  });

  test('a loop with no way out, and a nested final state with no onDone', () => {
    expect(errors(flow({ a: step('work', 'b'), b: step('work', 'a') }))).toEqual(['dead-end a']);
    expect(errors(flow({ p: nest({ a: step('work', 'b'), b: final }) }))).toEqual(['dead-end p.b']);
  });

  test('a region that cannot finish holds up the join, unless another region leaves', () => {
    const both = (other) =>
      flow({
        p: parallel({ x: nest({ a: step('work', 'idle'), idle: {} }), y: other }, { onDone: 'end' }),
        end: final,
      });
    expect(where('dead-end', both(nest({ a: step('work', 'b'), b: final })))).toEqual(['p.x.idle']);
    expect(errors(both(nest({ a: step('work', '#m.end') })))).toEqual([]);
  });

  test('a machine may wait for events or timers for ever', () => {
    expect(prove(flow({ idle: { on: { GO: 'busy' } }, busy: step('write', 'idle') }))).toEqual([]);
    expect(
      prove(
        flow({
          start: step('work', 'idle', 'broken'),
          idle: { after: { '1h': 'busy' } },
          busy: step('work', 'idle'),
          broken: failed,
        }),
      ),
    ).toEqual([]);
    const regions = {
      once: nest({ a: step('work', 'b'), b: final }),
      ever: { on: { PING: { actions: assign({}) } } },
    };
    expect(prove(flow({ p: parallel(regions) }))).toEqual([]);
  });

  test('waiting for ever is a warning where other routes finish', () => {
    const definition = flow({
      a: { on: { GO: 'b', END: 'end' } },
      b: { on: { GO: 'c' } },
      c: { on: { GO: 'b' } },
      end: final,
    });
    expect(prove(definition)).toMatchObject([{ rule: 'dead-end', severity: 'warning', state: 'b' }]);
  });

  test('a cancel is no way out, and what follows a cancel needs none', () => {
    expect(errors(flow({ a: { on: { 'keelson.cancel': 'end' } }, end: final }))).toEqual(['dead-end a']);
    expect(
      errors(
        flow({
          a: step('work', 'end', undefined, { on: { 'keelson.cancel': 'undo' } }),
          undo: step('save'),
          end: final,
        }),
      ),
    ).toEqual([]);
  });

  test('a child may idle only if its parent can move on without it', () => {
    const child = flow({ a: step('work', 'idle'), idle: { entry: sendParent({ type: 'READY' }) } });
    const parent = (rest?) =>
      flow({ run: step('child', 'end', undefined, rest), end: final }, { actors: { child } });
    expect(errors(parent())).toEqual(['dead-end run/idle']);
    expect(errors(parent({ on: { READY: 'end' } }))).toEqual([]);
  });
});
