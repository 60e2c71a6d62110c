import { join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agent, anthropic, judge, sqlite, tool } from '../../src/index.ts';
import { tempFolder } from '../faults/processes.ts';
import { gate } from '../support/engine-flows.ts';
import { HAIKU, openEngine, openMock, pipeline } from '../support/model-runs.ts';

const never = gate().opened;

/** Runs `before` until the request `at` is in flight, and then goes on with `after`. */
async function deploy(before, after, script, at) {
  const [mock, file] = [await openMock(script), join(tempFolder(), 'runs.db')];
  const calls = [];
  const client = anthropic(mock.options);
  const model = { call: (request, options) => (calls.push(options.call), client.call(request, options)) };
  const old = await openEngine(pipeline({ step: before }), model, { store: sqlite(file) });
  const { id } = await old.start('pipeline', {});
  await mock.request(at);
  await old.close({ grace: 0 });
  const next = await openEngine(pipeline({ step: after }), model, { store: sqlite(file) });
  return { run: await next.wait(id, { until: 'done' }), requests: mock.requests, calls };
}

const look = tool({ description: 'Looks', input: z.object({}), run: () => 'Nothing' });
const looking = (system) =>
  agent({
    input: z.any(),
    output: z.object({}),
    model: HAIKU,
    prompt: () => 'Look',
    system,
    tools: { look },
  });

test.each([
  ['Hm', 'Old'],
  [undefined, 'New'],
])('an agent whose thinking is %j goes on under the system prompt "%s"', async (thinking, system) => {
  const turn = { thinking, tools: [{ name: 'look' }] };
  const script = [turn, { delay: never }, turn, { json: {} }];
  const { run, requests } = await deploy(looking('Old'), looking('New'), script, 1);
  expect([run.error, requests[3].system]).toEqual([null, system]);
});

test('a call keeps its id through a restart, and the next has another', async () => {
  const script = [{ delay: never }, { tools: [{ name: 'look' }] }, { json: {} }];
  const { run, calls } = await deploy(looking(), looking(), script, 0);
  expect(calls[0]).toEqual({ id: expect.any(String), runId: run.id, workflow: 'pipeline', state: 'step' });
  expect(calls.map(({ id }) => id === calls[0].id)).toEqual([true, true, false]);
});

test('a verdict on the old criteria does not pass the new ones', async () => {
  const judging = (criterion) => judge({ input: z.any(), model: HAIKU, criteria: [criterion] });
  const verdict = (pass) => ({ thinking: 'Hm', json: { verdicts: [{ reason: 'So.', pass }] } });
  const script = [{ thinking: 'Hm', json: {} }, { delay: never }, verdict(true), verdict(false)];
  const { run, requests } = await deploy(judging('It is short'), judging('It is true'), script, 1);
  expect(run.error).toMatchObject({ code: 'check_failed', message: 'It is true: So.' });
  expect(requests[3]).toMatchObject({ system: expect.stringContaining('It is true'), turn: 1 });
});
