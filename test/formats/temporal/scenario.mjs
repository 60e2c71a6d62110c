// Takes runs on Temporal through each wait, a crash and a new execution. It uses only what the first release has.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { code, fanOut, workflow } from 'keelson';
import { createTemporalEngine } from 'keelson/temporal';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { answer, current, ORDER, original, prices, stranding } from '../1/workflows.mjs';

const never = () => new Promise(() => {});

function waitingAfter(name, step, input) {
  const states = {
    working: { invoke: { src: 'step', input: () => input, onDone: 'waiting' } },
    waiting: { on: { GO: 'done' } },
    done: { type: 'final' },
  };
  return workflow({ name, machine: createMachine({ initial: 'working', states }, { actors: { step } }) });
}

const running = (run) => code({ input: z.any(), output: z.any(), run });
const ITEMS = 800;
const others = [
  // Its history grows long enough for a new execution.
  waitingAfter(
    'long',
    fanOut({ each: running(() => 0), max: ITEMS, concurrency: 100 }),
    Array(ITEMS).fill(0),
  ),
  waitingAfter(
    'cancelled',
    running((_, { signal }) => new Promise((end) => signal.addEventListener('abort', end))),
  ),
];

export const NAMES = [...current, ...others].map(({ name }) => name).filter((name) => name !== 'scheduled');

export const connect = async (address) => new Client({ connection: await Connection.connect({ address }) });

async function until(check) {
  for (const deadline = Date.now() + 90_000; ; await sleep(300)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

async function open(settings, workflows, options) {
  const time = { stopped: undefined, ahead: 0 };
  const clock = {
    now: () => time.stopped ?? Date.now() + time.ahead,
    after(ms, wake) {
      const timer = setTimeout(() => wake(), ms);
      return () => clearTimeout(timer);
    },
  };
  const engine = await createTemporalEngine({
    ...settings,
    ...options,
    workflows: [...workflows, ...others],
    prices,
    clock,
  });
  const client = await connect(settings.address);
  const get = (name) => engine.get(`${name}:k`);
  return {
    engine,
    client,
    time,
    get,
    handleOf: async (name) => client.workflow.getHandle((await get(name)).id.split('-')[0]),
    waitsFor: (name, type) =>
      until(async () => assert.equal((await get(name)).waitingFor[0]?.type, type, name)),
    ended: (name) => until(async () => assert.equal((await get(name)).status, 'done', name)),
  };
}

/** Each run and its log, as JSON. */
export async function shownBy(engine) {
  const shown = {};
  for (const name of NAMES)
    shown[name] = {
      run: await engine.get(`${name}:k`),
      log: await engine.log(`${name}:k`, { limit: 10_000 }),
    };
  return JSON.parse(JSON.stringify(shown));
}

/** Leaves its worker at work, for the process to end as a killed one does. */
export async function park(settings) {
  const hanging = new Set();
  const hang = (name) => (hanging.add(name), never());
  function call(name, value) {
    if (name === 'retrying' || name === 'failed') throw new Error('Not yet.');
    const ends = name === 'finished' || name === 'look' || (name === 'fan-out' && value === 1);
    return ends ? `${name} before` : hang(name);
  }
  const model = { call: (request) => (request.messages.length > 1 ? hang('agent') : answer(request)) };
  const options = { model, deps: { call }, onApproval: never, onEnd: never };

  const first = await open(settings, original, options);
  await first.engine.start('migration', ORDER, { key: 'k' });
  await first.engine.close();

  const { engine, time, get, handleOf, waitsFor, ended } = await open(settings, stranding, options);
  const start = (name) => engine.start(name, name === 'fan-out' ? [1, 2, 3] : ORDER, { key: 'k' });
  for (const name of NAMES) if (!['migration', 'retrying', 'long'].includes(name)) await start(name);
  for (let page = 0; page < 9; page++) await engine.send('event:k', { type: 'ADD' }, { key: `page ${page}` });
  for (const type of ['IN', 'ON', 'OUT']) await engine.send('history:k', { type });
  await engine.decide((await get('granted')).waitingFor[0].id, { decision: 'approve', by: 'finance' });
  await (await handleOf('cancelled')).cancel();
  await (await handleOf('migration')).signal('keelson.news', { type: 'tick' });
  await waitsFor('migration', 'migration');
  await waitsFor('settlement', 'settlement');
  for (const name of ['cancelled', 'failed', 'finished', 'over-budget']) await ended(name);
  await until(() =>
    assert.equal([...hanging].sort().join(' '), 'agent crashed-code crashed-effect fan-out settlement'),
  );
  await start('long');
  await waitsFor('long', 'event');
  time.stopped = Date.now();
  await start('retrying');
  await waitsFor('retrying', 'timer');
  return shownBy(engine);
}

/** Ends the runs that `park` left, and checks that each went on from where it stood. */
export async function finish(settings, parked) {
  const [calls, told] = [[], new Set()];
  const { engine, client, time, get, handleOf, waitsFor, ended } = await open(settings, current, {
    model: { call: answer },
    deps: { call: (name, value) => (calls.push(name), value) },
    onApproval: ({ workflow }) => told.add(`ask ${workflow}`),
    onEnd: ({ workflow }) => told.add(`end ${workflow}`),
  });
  await waitsFor('migration', 'event');
  await waitsFor('crashed-effect', 'settlement');
  await until(() => assert.ok(['ask approval', 'ask child', 'end finished'].every((line) => told.has(line))));
  for (const name of ['approval', 'child'])
    await engine.decide((await get(name)).waitingFor[0].id, { decision: 'approve' });
  await engine.send('event:k', { type: 'ADD' }, { key: 'page 8' });
  await engine.send('history:k', { type: 'BACK' });
  for (const name of ['event', 'history', 'granted', 'migration', 'long'])
    await engine.send(`${name}:k`, { type: 'GO' });
  await engine.settle('settlement:k', { applied: true, output: 'settled' });
  await engine.settle('crashed-effect:k', { applied: false });
  await engine.retry('failed:k');
  await engine.retry('over-budget:k', { budget: { steps: 1 } });
  for (const name of NAMES) if (name !== 'timer' && name !== 'expiring') await ended(name);

  // Temporal's timers go by its own clock, so these stand in for them.
  time.ahead = 366 * 86_400_000;
  for (const name of ['timer', 'expiring'])
    await (await handleOf(name)).signal('keelson.news', { type: 'tick' });
  await client.schedule.getHandle(`keelson-schedule/${settings.taskQueue}/scheduled`).trigger();
  await until(() => assert.ok([...NAMES, 'scheduled'].every((name) => told.has(`end ${name}`))));

  const shown = await shownBy(engine);
  const outcomes = {
    approval: 'verified',
    granted: 'verified',
    child: 'verified',
    expiring: 'incomplete',
    cancelled: 'incomplete',
  };
  for (const [name, { run, log }] of Object.entries(shown)) {
    assert.equal(run.outcome, outcomes[name] ?? 'unverified', name);
    assert.deepEqual(log.slice(0, parked[name].log.length), parked[name].log, name);
  }
  assert.equal(
    calls.sort().join(' '),
    'approval crashed-code crashed-effect failed fan-out fan-out granted inner over-budget retrying scheduled',
  );
  assert.deepEqual((await get('approval')).output, ORDER);
  assert.equal(shown.event.run.output, 45_000);
  assert.deepEqual([shown.agent.run.output, shown.agent.run.usage.modelCalls], [{ found: 'look before' }, 3]);
  assert.deepEqual(
    shown['fan-out'].run.output.results.map(({ output }) => output),
    ['fan-out before', 2, 3],
  );
  await engine.close();
  return shown;
}
