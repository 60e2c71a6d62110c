import { approval, effect, workflow } from 'keelson';
import { expect, test } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { searchUntilCovered } from '../../src/explore/graph/search.ts';

test('a loop that abandons an effect in each round is searched to its end', () => {
  const actors = {
    review: approval({ input: z.null() }),
    remind: effect({ input: z.null(), output: z.null(), idempotent: true, run: () => null }),
  };
  const machine = setup({ actors }).createMachine({
    initial: 'reviewing',
    states: {
      reviewing: {
        invoke: {
          src: 'review',
          input: null,
          onDone: 'done',
          onError: { target: 'reviewing', reenter: true },
        },
        initial: 'waiting',
        states: {
          waiting: { after: { 1000: 'reminding' } },
          reminding: { invoke: { src: 'remind', input: null, onDone: 'reminded', onError: 'reminded' } },
          reminded: {},
        },
      },
      done: { type: 'final' },
    },
  });
  const searching = searchUntilCovered(workflow({ name: 'reminding', machine }), { limit: 2000 });
  let step = searching.next();
  while (!step.done) step = searching.next();
  expect(step.value.searches[0].unfinished.length).toBe(0);
});
