// Workflows whose size is their input, for the Temporal tests, the soak and the benchmark.
import { code, fanOut, workflow } from 'keelson';
import { assign, setup } from 'xstate';
import { z } from 'zod';

const budget = { time: '2h' };

/** Runs `steps` steps in a row. Each tells `deps.ran`, and appends `bytes` to the context. */
export const chain = workflow({
  name: 'chain',
  budget,
  machine: setup({
    actors: {
      step: code({
        input: z.object({ n: z.number(), bytes: z.number() }),
        output: z.object({ n: z.number(), text: z.string(), attempt: z.string() }),
        maxVisits: 10_000,
        async run({ n, bytes }, { deps, runId }) {
          const attempt = (await deps.ran?.(runId, n)) ?? '';
          return { n, text: bytes ? String(n).padEnd(bytes, 'x') : '', attempt };
        },
      }),
    },
  }).createMachine({
    context: ({ input }) => ({ bytes: 0, ...input, n: 0, texts: [] }),
    output: ({ context }) => context.n,
    initial: 'next',
    states: {
      next: { always: [{ guard: ({ context }) => context.n < context.steps, target: 'working' }, 'done'] },
      working: {
        invoke: {
          src: 'step',
          input: ({ context: { n, bytes } }) => ({ n, bytes }),
          onDone: {
            target: 'next',
            actions: assign(({ context, event: { output } }) => ({
              n: context.n + 1,
              texts: output.text ? [...context.texts, output.text] : context.texts,
            })),
          },
        },
      },
      done: { type: 'final' },
    },
  }),
});

/** Doubles the numbers below `items`, and gives their sum. */
export function spread(concurrency) {
  const double = code({
    input: z.number(),
    output: z.number(),
    run: async (n, { deps, runId }) => (await deps.ran?.(runId, n), n * 2),
  });
  return workflow({
    name: 'spread',
    budget,
    machine: setup({ actors: { all: fanOut({ each: double, max: 5000, concurrency }) } }).createMachine({
      context: ({ input }) => ({ items: input.items, sum: 0 }),
      output: ({ context }) => context.sum,
      initial: 'working',
      states: {
        working: {
          invoke: {
            src: 'all',
            input: ({ context }) => Array.from({ length: context.items }, (_, n) => n),
            onDone: {
              target: 'done',
              actions: assign({
                sum: ({ event }) => event.output.results.reduce((sum, { output }) => sum + output, 0),
              }),
            },
          },
        },
        done: { type: 'final' },
      },
    }),
  });
}
