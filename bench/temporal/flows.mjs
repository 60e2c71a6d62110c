// Keelson's side of the workloads, with its defaults: schemas on every step, the log and the budget.
import { assign } from 'xstate';
import { chart, code, fanOut, workflow } from '../../dist/src/index.js';
// By its path, because the peers bring a second copy of Zod into bench/node_modules.
import { z } from '../../node_modules/zod/index.js';
import { AT_ONCE, STEP_NAMES } from '../contenders/work.mjs';

export const Count = z.object({ count: z.number() });
export const increment = code({ input: Count, output: Count, run: ({ count }) => ({ count: count + 1 }) });

/** A workflow of ten states in a row. `actorAt` names the actor of each. */
export function inRow(name, actors, actorAt) {
  const states = STEP_NAMES.map((state, index) => [
    state,
    { invoke: { src: actorAt(index), onDone: STEP_NAMES[index + 1] ?? 'done' } },
  ]);
  return workflow({
    name,
    machine: chart({ input: Count, output: Count, actors }).createMachine({
      initial: STEP_NAMES[0],
      states: { ...Object.fromEntries(states), done: { type: 'final' } },
    }),
  });
}

const Numbers = z.array(z.number());
const double = code({ input: z.number(), output: z.number(), run: (item) => item * 2 });

export const workflows = [
  inRow('count', { increment }, () => 'increment'),
  workflow({
    name: 'fanOut',
    machine: chart({
      input: z.object({ items: Numbers }),
      context: z.object({ doubled: Numbers.default([]) }),
      output: z.object({ doubled: Numbers }),
      actors: { all: fanOut({ each: double, max: 9999, concurrency: AT_ONCE }) },
    }).createMachine({
      initial: 'doubling',
      states: {
        doubling: {
          invoke: {
            src: 'all',
            input: ({ context }) => context.items,
            onDone: {
              target: 'done',
              actions: assign({ doubled: ({ event }) => event.output.results.map(({ output }) => output) }),
            },
          },
        },
        done: { type: 'final' },
      },
    }),
  }),
];
