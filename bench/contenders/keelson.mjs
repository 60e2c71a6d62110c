// Keelson with its defaults: schemas on every step, the log, the budget, provenance, and a flush on every commit.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { assign } from 'xstate';
import {
  agent,
  approval,
  chart,
  code,
  createEngine,
  fanOut,
  llm,
  sqlite,
  tool,
  workflow,
} from '../../dist/src/index.js';
// By its path, because the peers bring a second copy of Zod into bench/node_modules.
import { z } from '../../node_modules/zod/index.js';
import {
  AT_ONCE,
  CALLS,
  guess,
  kilobyte,
  MAX_TOKENS,
  MODEL,
  nextTurn,
  prompt,
  readPage,
  STEP_NAMES,
} from './work.mjs';

const Count = z.object({ count: z.number() });
const increment = code({ input: Count, output: Count, run: ({ count }) => ({ count: count + 1 }) });

/** A workflow whose states each invoke one of these steps, in order. */
function inOrder(name, input, output, steps) {
  const names = Object.keys(steps);
  const states = names.map((src, index) => [src, { invoke: { src, onDone: names[index + 1] ?? 'done' } }]);
  const machine = chart({ input, output, actors: steps }).createMachine({
    initial: names[0],
    states: { ...Object.fromEntries(states), done: { type: 'final' } },
  });
  return workflow({ name, machine });
}

const INCREMENTS = Object.fromEntries(STEP_NAMES.map((name) => [name, increment]));

export const FLOWS = {
  count: () => inOrder('count', Count, Count, INCREMENTS),

  guessed() {
    const Start = z.object({ start: z.number() });
    const first = llm({ input: Start, output: Count, model: MODEL, prompt: ({ start }) => String(start) });
    return inOrder('guessed', Start, Count, { ...INCREMENTS, [STEP_NAMES[0]]: first });
  },

  fanOut() {
    const double = code({ input: z.number(), output: z.number(), run: (item) => item * 2 });
    const Doubled = z.object({ doubled: z.array(z.number()).default([]) });
    const machine = chart({
      input: z.object({ items: z.array(z.number()) }),
      context: Doubled,
      output: Doubled,
      actors: { all: fanOut({ each: double, max: 1_000_000, concurrency: AT_ONCE }) },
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
    });
    return workflow({ name: 'fanOut', budget: { steps: 1_000_001 }, machine });
  },

  growth() {
    const write = code({ input: z.number(), output: z.string(), run: kilobyte, maxVisits: 10_000 });
    const append = assign({ pages: ({ context, event }) => [...context.pages, event.output] });
    const Pages = z.object({ pages: z.array(z.string()).default([]) });
    const machine = chart({
      input: z.object({ steps: z.number() }),
      context: Pages,
      output: Pages,
      actors: { write },
    }).createMachine({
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
    });
    return workflow({ name: 'growth', machine });
  },

  approval: () =>
    inOrder('approval', Count, Count, {
      prepare: increment,
      review: approval({ input: Count }),
      finish: increment,
    }),

  model() {
    const Text = z.object({ text: z.string() });
    const Draft = z.object({ draft: z.string() });
    const reword = (input, output) =>
      llm({
        input,
        output,
        model: MODEL,
        maxTokens: MAX_TOKENS,
        prompt: ({ text, draft }) => prompt(text ?? draft),
      });
    const steps = STEP_NAMES.slice(0, CALLS).map((name, call) => [name, reword(call ? Text : Draft, Text)]);
    return inOrder('model', Draft, Text, Object.fromEntries(steps));
  },

  agent() {
    const Topic = z.object({ topic: z.number() });
    const Read = z.object({ read: z.number() });
    const Page = z.object({ topic: z.number(), page: z.number() });
    const research = agent({
      why: 'The model chooses the pages',
      input: Topic,
      output: Read,
      model: MODEL,
      prompt: ({ topic }) => String(topic),
      tools: { readPage: tool({ description: 'Reads a page', input: Page, run: readPage }) },
    });
    return inOrder('agent', Topic, Read, { research });
  },
};

/** The models that answer in this process, as they do for the peers. */
const MODELS = {
  guessed: async ({ messages }) => text(await guess(Number(messages[0].content[0].text))),
  async agent({ messages }) {
    const { call, answer } = await nextTurn(messages.map(({ content: [part] }) => part.text));
    if (answer) return text(answer);
    const content = [{ type: 'toolCall', id: `call_${call.page}`, name: 'readPage', input: call }];
    return { content, stop: 'toolCalls' };
  },
};

function text(answer) {
  return { content: [{ type: 'text', text: JSON.stringify(answer) }], stop: 'end' };
}

export async function open(flow, { folder, postgres }) {
  const store = postgres
    ? (await import('../../dist/src/store/postgres/index.js')).postgres(postgres)
    : sqlite(join(folder, 'runs.db'));
  const tokens = { input: 40, output: 25, cacheRead: 0, cacheWrite: 0 };
  const model = MODELS[flow] && {
    call: async (request) => ({ type: 'answer', model: MODEL, tokens, ...(await MODELS[flow](request)) }),
  };
  const engine = await createEngine({ workflows: [FLOWS[flow]()], store, model, modelConcurrency: Infinity });
  const start = async (input) => engine.wait((await engine.start(flow, input)).id);
  return {
    async run(input) {
      const { output, unseen } = await start(input);
      // The model's value was followed through every step.
      if (flow === 'guessed') assert.equal(unseen[0].from[0], STEP_NAMES[0]);
      return output;
    },
    park: async (input) => (await start(input)).waitingFor[0].id,
    resume: async (id) => (await engine.wait((await engine.decide(id, { decision: 'approve' })).id)).output,
    fsyncs: () => store.fsyncs(),
    close: () => engine.close(),
  };
}
