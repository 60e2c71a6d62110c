// Workflow files are loaded with no type check, so each of these must be caught when it runs.
import {
  agent,
  anthropic,
  approval,
  check,
  code,
  createEngine,
  effect,
  failedWith,
  fanOut,
  fileTools,
  judge,
  llm,
  mcpTools,
  proposal,
  sqlite,
  tool,
  workflow,
} from 'keelson';
import { postgres } from 'keelson/postgres';
import { createApp } from 'keelson/server';
import { testPaths, testRun } from 'keelson/testing';
import { expect, onTestFinished, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { oneStep } from '../server/harness.ts';

const input = z.object({ amount: z.number() });
const run = () => {};
const work = { input, output: z.void(), run };
const asking = { input, output: input, model: 'claude-haiku-5-5', prompt: () => '' };
const machine = createMachine({ initial: 'done', states: { done: { type: 'final' } } });
const flow = (options) => workflow({ name: 'flow', machine, ...options });
const engineWith = (options) =>
  createEngine({ workflows: [flow({})], store: sqlite(':memory:'), ...options });

test.each([
  [
    'effect(): "irreversable" is not an option. Did you mean irreversible?',
    () => effect({ ...work, irreversable: true }),
  ],
  ['code(): "irreversible" is not an option. Choose from', () => code({ ...work, irreversible: true })],
  ['Did you mean maxVisits?', () => check({ input, run, maxVisit: 2 })],
  ['Did you mean expires?', () => approval({ input, expire: '3d' })],
  ['no field of input. Did you mean amount?', () => approval({ input, editable: ['amont'] })],
  ['llm(): "temperature" is not an option', () => llm({ ...asking, temperature: 0 })],
  ['Did you mean until?', () => agent({ ...asking, tools: {}, untill: run })],
  ['judge(): "output" is not an option', () => judge({ ...asking, criteria: ['Good'] })],
  ['Did you mean concurrency?', () => fanOut({ each: code(work), max: 2, concurency: 1 })],
  ['Did you mean writes?', () => tool({ description: 'Saves', input, run, write: true })],
  ['proposal(): "run" is not an option', () => proposal({ description: 'Saves', input, max: 1, run })],
  ['Did you mean protect?', () => fileTools({ root: '.', protected: ['test'] })],
  ['Did you mean maxResult?', () => mcpTools({ client: {}, allow: { a: 'read' }, maxResults: 1 })],
  ['covers, editable and shows are lists of names', () => approval({ input, covers: [effect(work)] })],
  ['auto must be a function', () => approval({ input, auto: false })],
  ['idempotent must be true or false', () => effect({ ...work, idempotent: 'false' })],
  ['irreversible must be true or false', () => effect({ ...work, irreversible: null })],
  ['judge(): system must be text', () => judge({ input, model: 'm', criteria: ['Good'], system: run })],
  ['budget must be an object, such as { usd: 1 }', () => flow({ budget: 0.1 })],
  ['Did you mean budget?', () => flow({ buget: { usd: 1 } })],
  ['Did you mean timezone?', () => flow({ schedule: { cron: '* * * * *', timeZone: 'UTC' } })],
  ['input must be a Zod 4 schema', () => flow({ input: input.shape })],
  ['events.paid must be a Zod 4 schema', () => flow({ events: { paid: input.shape } })],
  [
    'nothing sends "keelson.cancelled"',
    () => flow({ machine: createMachine({ on: { 'keelson.cancelled': { actions: run } } }) }),
  ],
  ['Did you mean check_failed?', () => failedWith('check_faild')],
  ['no onError ever gets "budget_exceeded"', () => failedWith('budget_exceeded')],
  ['Did you mean steps?', () => testRun(flow({}), { step: {} })],
  ['Did you mean expect?', () => testPaths(flow({}), { expects: run })],
  ['Did you mean onApproval?', () => engineWith({ onApprove: run })],
  ['model is a client', () => engineWith({ model: 'claude-haiku-5-5' })],
  ['model is a client', () => engineWith({ model: anthropic })],
  ['Did you mean baseURL?', () => anthropic({ baseUrl: 'http://127.0.0.1' })],
  ['Did you mean fsync?', () => sqlite(':memory:', { fSync: false })],
  ['Did you mean schema?', () => postgres({ url: 'postgres://127.0.0.1/test', shema: 'staging' })],
  ['await createEngine', () => createApp(Promise.resolve())],
  ['Did you mean authenticate?', () => createApp({}, { authenticat: run })],
])('%s', async (message, mistake) => {
  await expect(async () => mistake()).rejects.toThrow(message);
});

test("a mistyped option of an engine's method changes nothing", async () => {
  const engine = await engineWith({ workflows: [oneStep('ask', approval({ input, editable: ['amount'] }))] });
  onTestFinished(() => engine.close());
  await expect(engine.start('ask', { amount: 5 }, { idempotencyKey: 'a' })).rejects.toThrow('not an option');
  expect((await engine.runs()).items).toEqual([]);

  const { id, waitingFor } = await engine.wait((await engine.start('ask', { amount: 5 })).id);
  const edit = { decision: 'approve', values: { amount: 1 } };
  await expect(engine.decide(waitingFor[0].id, edit)).rejects.toThrow('Did you mean value?');
  await expect(engine.cancel(id, { forced: true })).rejects.toThrow('Did you mean force?');
  expect((await engine.get(id)).status).toBe('waiting');
});

test('an effect whose output is void may return whatever its client gave', async () => {
  const send = oneStep('send', effect({ ...work, run: () => new Response() }));
  expect((await testRun(send, { input: { amount: 5 } })).run.outcome).toBe('unverified');
});

test('a duration that stands for "never" still gives a time that can be written', async () => {
  const ask = oneStep('ask', approval({ input, expires: Number.MAX_SAFE_INTEGER }));
  expect((await testRun(ask, { input: { amount: 5 } })).run.waitingFor).toMatchObject([{ type: 'approval' }]);
});

test('a machine that gives no output is told where to put it', async () => {
  expect((await testRun(flow({ output: input }))).run.error.message).toContain('an `output` function');
});
