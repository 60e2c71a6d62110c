/* A user's own files, besides those that `keelson init` writes. */

/** Leaves every export's type to inference, so that declaration emit has to name each through an entry point. */
export const LIBRARY = `import * as keelson from 'keelson';
import { postgres } from 'keelson/postgres';
import { createApp } from 'keelson/server';
import { fails, fakeClock, pending, scriptedModel, sequence, testRun } from 'keelson/testing';
import { createTemporalEngine } from 'keelson/temporal';
import { setup } from 'xstate';
import { z } from 'zod';
import refund from './machines/refund.js';

declare module 'keelson' {
  interface Register {
    deps: { greeting: string };
  }
}

const deps = { greeting: 'Hello' };
const input = z.object({ text: z.string() });
const both = { input, output: input };
const asking = { ...both, model: 'claude-haiku-5-5', prompt: () => 'Go' };

export const Note = keelson.handoff({ text: z.string() });
export const Research = keelson.ResearchHandoff.extend({ more: z.string() });
export const tools = {
  look: keelson.tool({ description: 'Looks', input, run: ({ text }) => text }),
  propose: keelson.proposal({ description: 'Proposes', input, max: 1 }),
};
export const readers = keelson.fileTools({ root: '.' });
export const writers = keelson.fileTools({ root: '.', writable: ['out'] });
export const remote = keelson.mcpTools({ server: { command: 'shop' }, allow: { search: 'read' } });
export const greet = keelson.code({ ...both, run: (_, { deps }) => ({ text: deps.greeting.trim() }) });
export const actors = {
  refund,
  llm: keelson.llm(asking),
  agent: keelson.agent({ ...asking, tools }),
  check: keelson.check({ input, run: () => ({ pass: true }) }),
  judge: keelson.judge({ input, model: 'claude-haiku-5-5', criteria: ['It is kind'] }),
  approval: keelson.approval({ input, editable: ['text'] }),
  effect: keelson.effect({ ...both, run: (value) => value }),
  fanOut: keelson.fanOut({ each: greet, max: 3 }),
};
export const machine = setup({ actors }).createMachine({ id: 'all' });
export const begun = keelson.chart({ input, events: { paid: input.omit({ text: true }) }, actors });
export const charted = begun.createMachine({ invoke: { src: 'approval' } });
export const flow = keelson.workflow({ name: 'flow', machine: charted });
export const guard = keelson.failedWith('step_failed');
export const whole = keelson.filled({} as { text?: string });
export const config = keelson.defineConfig({ model: keelson.anthropic(), deps });
export const stores = [keelson.sqlite(':memory:'), postgres('postgres://localhost/app')] as const;
export const standIns = { failing: fails('step_failed'), slow: pending(), several: sequence(1, 2) };
export const model = scriptedModel([]);
export const clock = fakeClock();

export async function results(id: string) {
  const engine = await keelson.createEngine({ workflows: [refund], store: stores[0], deps });
  const run = await engine.start(refund, { id, text: 'Hello' });
  const { status, ending, error, evidence, failures, waitingFor, usage, context, budget } = run;
  return {
    ...{ engine, run, status, ending, error, evidence, failures, waitingFor, usage, context, budget },
    prices: engine.prices,
    runs: await engine.runs(),
    approvals: await engine.approvals(),
    log: await engine.log(id),
    live: engine.watch(id),
    chart: await engine.chart(id),
    schedules: await engine.schedules(),
    temporal: await createTemporalEngine({ workflows: [refund], address: 'localhost:7233', deps }),
    app: createApp(engine),
    scenario: await testRun(refund, { input: { id, text: 'Hello' } }),
  };
}
`;

/** Takes a run through its approval, with the CommonJS builds of XState and Zod. */
export const COMMONJS = `const { approval, createEngine, sqlite, workflow } = require('keelson');
const { createApp } = require('keelson/server');
const { setup } = require('xstate');
const { z } = require('zod');

const Expense = z.object({ amount: z.number() });
const expense = workflow({
  name: 'expense',
  input: Expense,
  machine: setup({ actors: { review: approval({ input: Expense }) } }).createMachine({
    context: ({ input }) => input,
    initial: 'reviewing',
    states: {
      reviewing: { invoke: { src: 'review', input: ({ context }) => context, onDone: 'approved' } },
      approved: { type: 'final' },
    },
  }),
});

createEngine({ workflows: [expense], store: sqlite('expenses.db') }).then(async (engine) => {
  const { id } = await engine.start('expense', { amount: 120 });
  const { waitingFor } = await engine.wait(id);
  await engine.decide(waitingFor[0].id, { decision: 'approve' });
  const reply = await createApp(engine).request('/v1/runs/' + id + '?wait=30');
  console.log((await reply.json()).outcome);
  await engine.close();
});
`;
