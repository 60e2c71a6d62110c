// LangGraph.js on its SQLite checkpointer, with each checkpoint flushed before the next step begins.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import {
  Command,
  DeltaValue,
  END,
  interrupt,
  ReducedValue,
  Send,
  START,
  StateGraph,
  StateSchema,
} from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { z } from 'zod';
import { AT_ONCE, guess, kilobyte, nextTurn, readPage, STEP_NAMES } from './work.mjs';

const increment = ({ count }) => ({ count: count + 1 });

/** A list that stores each step's addition. A plain reducer would store the whole list every time. */
function appended(item) {
  return new DeltaValue(
    z.array(item).default(() => []),
    { inputSchema: item, reducer: (all, more) => [...all, ...more] },
  );
}

function inOrder(nodes, fields) {
  return new StateGraph(new StateSchema({ count: z.number(), ...fields }))
    .addSequence(nodes)
    .addEdge(START, nodes[0][0])
    .addEdge(nodes.at(-1)[0], END);
}

const FLOWS = {
  count: () => inOrder(STEP_NAMES.map((name) => [name, increment])),

  guessed: () =>
    inOrder(
      STEP_NAMES.map((name, index) => [name, index ? increment : ({ start }) => guess(start)]),
      { start: z.number(), count: z.number().optional() },
    ),

  fanOut() {
    const numbers = z.array(z.number()).default(() => []);
    const doubled = new ReducedValue(numbers, { reducer: (all, more) => all.concat(more) });
    return new StateGraph(new StateSchema({ items: numbers, doubled }))
      .addNode('double', ({ item }) => ({ doubled: [item * 2] }))
      .addConditionalEdges(START, ({ items }) => items.map((item) => new Send('double', { item })))
      .addEdge('double', END);
  },

  growth() {
    return new StateGraph(new StateSchema({ steps: z.number(), pages: appended(z.string()) }))
      .addNode('write', (state) => ({ pages: kilobyte(state.pages.length) }))
      .addEdge(START, 'write')
      .addConditionalEdges('write', (state) => (state.pages.length < state.steps ? 'write' : END));
  },

  agent() {
    const fields = { topic: z.number(), messages: appended(z.string()), read: z.number().optional() };
    return new StateGraph(new StateSchema(fields))
      .addNode('model', async ({ topic, messages }) => {
        const { call, answer } = await nextTurn([String(topic), ...messages]);
        return { messages: JSON.stringify(call ?? answer), ...answer };
      })
      .addNode('tool', ({ messages }) => ({ messages: readPage(JSON.parse(messages.at(-1))) }))
      .addEdge(START, 'model')
      .addConditionalEdges('model', ({ read }) => (read === undefined ? 'tool' : END))
      .addEdge('tool', 'model');
  },

  approval: () =>
    inOrder([
      ['prepare', increment],
      ['review', ({ count }) => ({ count: interrupt({ count }) ? count : -1 })],
      ['finish', increment],
    ]),
};

export async function open(flow, { folder }) {
  const checkpointer = SqliteSaver.fromConnString(join(folder, 'runs.db'));
  // `durability: 'sync'` waits for the write, but only this makes the write wait for the disk.
  checkpointer.db.pragma('journal_mode = WAL');
  checkpointer.db.pragma('synchronous = FULL');
  const graph = FLOWS[flow]().compile({ checkpointer });
  const limits = { recursionLimit: 1_000_000, ...(flow === 'fanOut' && { maxConcurrency: AT_ONCE }) };
  const invoke = (input, thread) =>
    graph.invoke(input, { configurable: { thread_id: thread }, durability: 'sync', ...limits });
  return {
    run: (input) => invoke(input, randomUUID()),
    async park(input) {
      const thread = randomUUID();
      const { __interrupt__: asked } = await invoke(input, thread);
      return asked.length === 1 && thread;
    },
    resume: (thread) => invoke(new Command({ resume: true }), thread),
    fsyncs: () => checkpointer.db.pragma('synchronous', { simple: true }) === 2,
    close: () => checkpointer.db.close(),
  };
}
