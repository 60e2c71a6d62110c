import { fanOut, workflow } from 'keelson';
import { scriptedModel } from 'keelson/testing';
import { expect, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { cluster } from '../engine/cluster.ts';
import { flow, think, work } from '../support/engine-flows.ts';

const byState = ({ states }) => Object.fromEntries(states.map((each) => [each.state, each]));

test("a fan-out counts its items apart, and its child's cost and repairs as its own, with no log read", async () => {
  const model = scriptedModel(({ messages }) =>
    messages.length > 1 ? { answer: { ok: true } } : { text: 'Oops' },
  );
  const odd = work((n) => (n % 2 ? n : Promise.reject(new Error('Even'))));
  const child = flow({ odd, think: think() }, { name: 'child' });
  const engine = await cluster().open(flow({ all: fanOut({ each: child, max: 9, tolerate: 9 }) }), { model });
  const { usage } = await engine.wait((await engine.start('flow', [1, 2, 3])).id);
  await engine.idle();
  const history = vi.spyOn(engine.store, 'history');
  const stats = await engine.stats('flow');
  expect(byState(stats)).toMatchObject({
    all: { visits: 1, failures: 0, items: 3, itemFailures: 1, repairs: 2, usd: usage.usd },
    'all/odd': { visits: 3, failures: 1, usd: 0 },
    'all/think': { visits: 2, repairs: 2, usd: usage.usd },
    'all/end': { visits: 2 },
  });
  expect([stats.usd, usage.usd > 0, history.mock.calls]).toEqual([usage.usd, true, []]);
});

test('a transition keeps its count when a branch is put before it, and one that is gone has no id', async () => {
  const routed = (...branches) =>
    workflow({
      name: 'routed',
      machine: createMachine({
        context: ({ input }) => ({ input }),
        initial: 'waiting',
        states: {
          waiting: { on: { GO: 'routing' } },
          routing: {
            always: branches.map((to) => ({
              guard: ({ context }) => context.input === to || to === 'b',
              target: to,
            })),
          },
          ...Object.fromEntries(branches.map((name) => [name, { type: 'final' }])),
        },
      }),
    });
  const { open } = cluster();
  const first = await open(routed('a', 'b'));
  const go = async (engine, to) => engine.send((await engine.start('routed', to)).id, { type: 'GO' });
  for (const to of ['a', 'b', 'b']) await go(first, to);
  const waiting = await first.start('routed', 'fraud');
  const engine = await open(routed('fraud', 'c', 'b'));
  await engine.send(waiting.id, { type: 'GO' });
  const stats = await engine.stats('routed');
  expect(stats.transitions.map(({ id, targets, count }) => [id !== null, ...targets, count])).toEqual([
    [true, 'routing', 4],
    [true, 'fraud', 1],
    [true, 'c', 0],
    [true, 'b', 2],
    [false, 'a', 1],
  ]);
  expect(byState(stats)).toMatchObject({
    waiting: { visits: 4 },
    routing: { visits: 4 },
    a: { visits: 1 },
    c: { visits: 0 },
  });
});
