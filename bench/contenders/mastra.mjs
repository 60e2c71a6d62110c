// Mastra's workflows on its libSQL store, with every connection set to flush each commit.
import { join } from 'node:path';
import { Mastra } from '@mastra/core/mastra';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { LibSQLStore } from '@mastra/libsql';
import { z } from 'zod';
import { AT_ONCE, guess, kilobyte, nextTurn, readPage, STEP_NAMES } from './work.mjs';

const POOL = 20;
const Count = z.object({ count: z.number() });

const step = (id, schema, execute) => createStep({ id, inputSchema: schema, outputSchema: schema, execute });
const increment = (id) => step(id, Count, async ({ inputData }) => ({ count: inputData.count + 1 }));
const begin = (inputSchema, outputSchema = inputSchema) =>
  createWorkflow({ id: 'flow', inputSchema, outputSchema });

const FLOWS = {
  count: () => STEP_NAMES.reduce((flow, name) => flow.then(increment(name)), begin(Count)),

  guessed() {
    const Start = z.object({ start: z.number() });
    const execute = ({ inputData }) => guess(inputData.start);
    const first = createStep({ id: STEP_NAMES[0], inputSchema: Start, outputSchema: Count, execute });
    return STEP_NAMES.slice(1).reduce(
      (flow, name) => flow.then(increment(name)),
      begin(Start, Count).then(first),
    );
  },

  fanOut: () =>
    begin(z.object({ items: z.array(z.number()) }), z.object({ doubled: z.array(z.number()) }))
      .map(async ({ inputData }) => inputData.items)
      .foreach(
        step('double', z.number(), async ({ inputData }) => inputData * 2),
        { concurrency: AT_ONCE },
      )
      .map(async ({ inputData }) => ({ doubled: inputData })),

  growth() {
    const State = z.object({ steps: z.number(), pages: z.array(z.string()).default([]) });
    const write = step('write', State, async ({ inputData: { steps, pages } }) => ({
      steps,
      pages: [...pages, kilobyte(pages.length)],
    }));
    return begin(State).dountil(write, async ({ inputData }) => inputData.pages.length >= inputData.steps);
  },

  agent() {
    const messages = z.array(z.string()).default([]);
    const State = z.object({ topic: z.number(), messages, read: z.number().optional() });
    // The model and the tool take turns, so that each result is committed.
    const move = step('move', State, async ({ inputData: { topic, messages: before } }) => {
      if (before.length % 2) return { topic, messages: [...before, readPage(JSON.parse(before.at(-1)))] };
      const { call, answer } = await nextTurn([String(topic), ...before]);
      return { topic, messages: [...before, JSON.stringify(call ?? answer)], ...answer };
    });
    return begin(State).dountil(move, async ({ inputData }) => inputData.read !== undefined);
  },

  approval() {
    const review = createStep({
      id: 'review',
      inputSchema: Count,
      outputSchema: Count,
      resumeSchema: z.object({ approved: z.boolean() }),
      execute: async ({ inputData, resumeData, suspend }) => (resumeData?.approved ? inputData : suspend({})),
    });
    return begin(Count).then(increment('prepare')).then(review).then(increment('finish'));
  },
};

export async function open(flow, { folder }) {
  const storage = new LibSQLStore({ id: 'bench', url: `file:${join(folder, 'runs.db')}` });
  const mastra = new Mastra({ storage, workflows: { flow: FLOWS[flow]().commit() }, logger: false });
  await storage.init();
  // The store has no option for this. Statements sent together each borrow another connection of the pool.
  const onEvery = (sql) => Promise.all(Array.from({ length: POOL }, () => storage.client.execute(sql)));
  await onEvery('PRAGMA synchronous = FULL');
  const workflow = mastra.getWorkflow('flow');
  return {
    run: async (inputData) => (await (await workflow.createRun()).start({ inputData })).result,
    async park(inputData) {
      const run = await workflow.createRun();
      return (await run.start({ inputData })).status === 'suspended' && run.runId;
    },
    async resume(runId) {
      const run = await workflow.createRun({ runId });
      return (await run.resume({ step: 'review', resumeData: { approved: true } })).result;
    },
    fsyncs: async () => (await onEvery('PRAGMA synchronous')).every(({ rows }) => rows[0].synchronous === 2),
    async close() {
      await storage.client.execute('PRAGMA wal_checkpoint(TRUNCATE)');
      await storage.close();
    },
  };
}
