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
import { AT_ONCE, kilobyte, STEP_NAMES } from './work.mjs';

const increment = ({ count }) => ({ count: count + 1 });

function inOrder(nodes) {
  return new StateGraph(new StateSchema({ count: z.number() }))
    .addSequence(nodes)
    .addEdge(START, nodes[0][0])
    .addEdge(nodes.at(-1)[0], END);
}

const FLOWS = {
  count: () => inOrder(STEP_NAMES.map((name) => [name, increment])),

  fanOut() {
    const numbers = z.array(z.number()).default(() => []);
    const doubled = new ReducedValue(numbers, { reducer: (all, more) => all.concat(more) });
    return new StateGraph(new StateSchema({ items: numbers, doubled }))
      .addNode('double', ({ item }) => ({ doubled: [item * 2] }))
      .addConditionalEdges(START, ({ items }) => items.map((item) => new Send('double', { item })))
      .addEdge('double', END);
  },

  growth() {
    // A DeltaValue stores each step's addition. A plain reducer would store the whole list every time.
    const pages = new DeltaValue(
      z.array(z.string()).default(() => []),
      { inputSchema: z.string(), reducer: (all, more) => [...all, ...more] },
    );
    return new StateGraph(new StateSchema({ steps: z.number(), pages }))
      .addNode('write', (state) => ({ pages: kilobyte(state.pages.length) }))
      .addEdge(START, 'write')
      .addConditionalEdges('write', (state) => (state.pages.length < state.steps ? 'write' : END));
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
  const limits = { fanOut: { maxConcurrency: AT_ONCE }, growth: { recursionLimit: 1_000_000 } }[flow];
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
