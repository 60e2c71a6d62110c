// Keelson with its defaults: schemas on every step, the log, the budget, and a flush on every commit.
import { join } from 'node:path';
import { assign, setup } from 'xstate';
import { approval, code, createEngine, fanOut, llm, sqlite, workflow } from '../../dist/src/index.js';
// By its path, because the peers bring a second copy of Zod into bench/node_modules.
import { z } from '../../node_modules/zod/index.js';
import { AT_ONCE, CALLS, kilobyte, MAX_TOKENS, MODEL, prompt, STEP_NAMES } from './work.mjs';

const Count = z.object({ count: z.number() });
const increment = code({ input: Count, output: Count, run: ({ count }) => ({ count: count + 1 }) });
const takeOutput = assign(({ event }) => event.output);

/** States that each invoke one actor on the context, in order. */
function inOrder(steps) {
  const names = Object.keys(steps);
  const states = names.map((name, index) => {
    const onDone = { target: names[index + 1] ?? 'done', actions: steps[name].actions };
    return [name, { invoke: { src: steps[name].src, input: ({ context }) => context, onDone } }];
  });
  return {
    context: ({ input }) => input,
    output: ({ context }) => context,
    initial: names[0],
    states: { ...Object.fromEntries(states), done: { type: 'final' } },
  };
}

function repeated(names, src) {
  return inOrder(Object.fromEntries(names.map((name) => [name, { src, actions: takeOutput }])));
}

export const FLOWS = {
  count: () =>
    workflow({
      name: 'count',
      input: Count,
      machine: setup({ actors: { increment } }).createMachine(repeated(STEP_NAMES, 'increment')),
    }),

  fanOut() {
    const double = code({ input: z.number(), output: z.number(), run: (item) => item * 2 });
    const actors = { all: fanOut({ each: double, max: 1_000_000, concurrency: AT_ONCE }) };
    const keep = assign({ doubled: ({ event }) => event.output.results.map(({ output }) => output) });
    return workflow({
      name: 'fanOut',
      input: z.object({ items: z.array(z.number()) }),
      budget: { steps: 1_000_001 },
      machine: setup({ actors }).createMachine({
        context: ({ input }) => input,
        output: ({ context }) => ({ doubled: context.doubled }),
        initial: 'doubling',
        states: {
          doubling: {
            invoke: {
              src: 'all',
              input: ({ context }) => context.items,
              onDone: { target: 'done', actions: keep },
            },
          },
          done: { type: 'final' },
        },
      }),
    });
  },

  growth() {
    const write = code({ input: z.number(), output: z.string(), run: kilobyte, maxVisits: 10_000 });
    const append = assign({ pages: ({ context, event }) => [...context.pages, event.output] });
    return workflow({
      name: 'growth',
      input: z.object({ steps: z.number() }),
      machine: setup({ actors: { write } }).createMachine({
        context: ({ input }) => ({ steps: input.steps, pages: [] }),
        output: ({ context }) => ({ pages: context.pages }),
        initial: 'writing',
        states: {
          writing: {
            invoke: {
              src: 'write',
              input: ({ context }) => context.pages.length,
              onDone: [
                {
                  guard: ({ context }) => context.pages.length + 1 < context.steps,
                  target: 'writing',
                  reenter: true,
                  actions: append,
                },
                { target: 'done', actions: append },
              ],
            },
          },
          done: { type: 'final' },
        },
      }),
    });
  },

  approval: () =>
    workflow({
      name: 'approval',
      input: Count,
      machine: setup({ actors: { increment, review: approval({ input: Count }) } }).createMachine(
        inOrder({
          preparing: { src: 'increment', actions: takeOutput },
          reviewing: { src: 'review' },
          finishing: { src: 'increment', actions: takeOutput },
        }),
      ),
    }),

  model() {
    const Text = z.object({ text: z.string() });
    const reword = llm({
      input: Text,
      output: Text,
      model: MODEL,
      maxTokens: MAX_TOKENS,
      prompt: ({ text }) => prompt(text),
    });
    return workflow({
      name: 'model',
      input: Text,
      machine: setup({ actors: { reword } }).createMachine(repeated(STEP_NAMES.slice(0, CALLS), 'reword')),
    });
  },
};

export async function open(flow, { folder, postgres }) {
  const store = postgres
    ? (await import('../../dist/src/store/postgres/index.js')).postgres(postgres)
    : sqlite(join(folder, 'runs.db'));
  const engine = await createEngine({ workflows: [FLOWS[flow]()], store, modelConcurrency: Infinity });
  const start = async (input) => engine.wait((await engine.start(flow, input)).id);
  return {
    run: async (input) => (await start(input)).output,
    park: async (input) => (await start(input)).waitingFor[0].id,
    resume: async (id) => (await engine.wait((await engine.decide(id, { decision: 'approve' })).id)).output,
    fsyncs: () => store.fsyncs(),
    close: () => engine.close(),
  };
}
