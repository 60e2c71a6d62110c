import Database from 'better-sqlite3';
import { approval, code, createEngine, effect, sqlite, workflow } from 'keelson';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { createLocalEngine } from '../../src/create-engine.ts';
import { fakeClock } from '../../src/testing/fake-clock.ts';
import { oneStep } from './flows.mjs';
import { tempFolder } from './processes.ts';

const any = { input: z.any(), output: z.any() };
const never = () => new Promise(() => {});

/** Engines on one real file, each with a connection of its own, and one more connection to do harm with. */
function onFile() {
  const path = `${tempFolder()}/runs.db`;
  const clock = fakeClock();
  const engines = [];
  const errors = [];
  const settled = () => Promise.all(engines.map((engine) => engine.idle({ tasks: false })));
  return {
    errors,
    clock,
    advance: (duration) => clock.advance(duration, settled),
    open: async (...workflows) => {
      const logger = { info() {}, warn() {}, error: (fields) => errors.push(fields) };
      const engine = await createLocalEngine({
        workflows,
        store: sqlite(path, { lockTimeout: 0 }),
        clock,
        logger,
      });
      onTestFinished(() => (engine.kill(), engine.close()));
      engines.push(engine);
      return engine;
    },
    connect: () => {
      const db = new Database(path);
      onTestFinished(() => void db.close());
      return db;
    },
  };
}

test('a full disk refuses new runs, keeps a result until there is room, and needs no restart', async () => {
  let finish;
  const run = vi.fn(() => new Promise((resolve) => (finish = resolve)));
  const { open, advance } = onFile();
  // The limit on pages belongs to a connection, so it takes the engine's own.
  const pragma = vi.spyOn(Database.prototype, 'pragma');
  const engine = await open(oneStep('pay', effect({ ...any, run })));
  const db = pragma.mock.contexts.at(-1);
  pragma.mockRestore();
  const { id } = await engine.start('pay');

  db.pragma(`max_page_count = ${db.pragma('page_count', { simple: true })}`);
  const large = 'x'.repeat(100_000);
  await expect(engine.start('pay', { large }, { key: 'refused' })).rejects.toMatchObject({
    code: 'store_unavailable',
    message: expect.stringContaining('Free some disk space'),
  });
  finish(large);
  await advance('10s');
  expect((await engine.get(id)).status).toBe('running');

  db.pragma('max_page_count = 1000000');
  await advance('2s');
  expect((await engine.runs()).items).toMatchObject([{ id, outcome: 'unverified' }]);
  expect(run).toHaveBeenCalledOnce();
  expect(db.pragma('integrity_check', { simple: true })).toBe('ok');
});

test('a database that is away while a dead worker is replaced needs no restart when it is back', async () => {
  const run = vi.fn(() => 'done').mockImplementationOnce(never);
  const flow = oneStep('work', code({ ...any, run }));
  const { open, advance, connect, errors } = onFile();
  const dying = await open(flow);
  const { id } = await dying.start('work');
  const heir = await open(flow);
  dying.kill();

  const other = connect().exec('BEGIN IMMEDIATE');
  await advance('15s');
  expect(run).toHaveBeenCalledOnce();
  expect(errors[0].error).toContain('write lock');
  other.exec('ROLLBACK');
  await advance('10s');
  expect((await heir.get(id)).outcome).toBe('unverified');
});

test('two crashes of a busy worker leave few steps that must run one at a time', async () => {
  let stalls = true;
  const { open, advance, clock } = onFile();
  const run = () => (stalls ? never() : new Promise((resolve) => clock.after(100, resolve)));
  const flow = oneStep('work', code({ ...any, run }));
  let engine = await open(flow);
  await Promise.all(Array.from({ length: 150 }, () => engine.start('work')));
  for (const again of [true, false]) {
    engine.kill();
    stalls = again;
    engine = await open(flow);
    await advance('12s');
  }
  const { items } = await engine.runs({ limit: 200 });
  expect(items.map(({ outcome }) => outcome)).toEqual(Array(150).fill('unverified'));
});

test.each([
  ['garbage', "UPDATE journal SET patch = '{oops' WHERE run = 1"],
  ['half a patch', 'UPDATE journal SET patch = substr(patch, 1, 200) WHERE run = 1'],
  [
    "another run's patch",
    'UPDATE journal SET patch = (SELECT patch FROM journal WHERE run = 2) WHERE run = 1',
  ],
  ['no row', 'DELETE FROM journal WHERE run = 1'],
])('a run with %s in its journal is reported once, and the others go on', async (_, damage) => {
  const states = { waiting: { after: { '5s': 'done' } }, done: { type: 'final' } };
  const flow = workflow({ name: 'nap', machine: createMachine({ initial: 'waiting', states }) });
  const { open, advance, connect, errors } = onFile();
  const engine = await open(flow);
  const [damaged, whole] = [await engine.start('nap'), await engine.start('nap')];
  connect().exec(damage);

  await advance('5m');
  expect((await engine.get(whole.id)).status).toBe('done');
  await expect(engine.get(damaged.id)).rejects.toMatchObject({ code: 'run_corrupt' });
  expect(errors).toMatchObject([{ runId: damaged.id, code: 'run_corrupt' }]);
});

test('a step that ignores its signal times out, its result is not taken, and it holds up no shutdown', async () => {
  let finish;
  const run = vi.fn(never).mockImplementationOnce(() => new Promise((resolve) => (finish = resolve)));
  const { open, advance } = onFile();
  const engine = await open(oneStep('deaf', code({ ...any, run, timeout: '1s' })));
  const { id } = await engine.start('deaf');
  await advance('1s');
  finish('too late');
  await advance('1s');
  expect(await engine.get(id)).toMatchObject({ state: 'working', error: { code: 'step_timeout' } });
  await engine.retry(id);
  await engine.close();
  expect(run).toHaveBeenCalledTimes(2);
});

test('an approval that comes after its expiry, while no worker was up, is refused', async () => {
  const flow = oneStep('ask', approval({ input: z.any(), expires: '1d' }));
  const { open, clock } = onFile();
  const before = await open(flow);
  const { id, waitingFor } = await before.start('ask');
  await before.close();
  clock.jump('2d');

  const after = await open(flow);
  await expect(after.decide(waitingFor[0].id, { decision: 'approve' })).rejects.toMatchObject({
    code: 'approval_closed',
  });
  expect((await after.wait(id)).error.code).toBe('approval_expired');
});

test("a timer longer than setTimeout's 25 days fires on time, and not at once", async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const states = { waiting: { after: { '40d': 'done' } }, done: { type: 'final' } };
  const flow = workflow({ name: 'long', machine: createMachine({ initial: 'waiting', states }) });
  const engine = await createEngine({ workflows: [flow], store: sqlite(':memory:') });
  onTestFinished(() => engine.close());
  // Not a spy: at the end of the file, Vitest would put the fake timer back behind it.
  const set = (globalThis.setTimeout = vi.fn(setTimeout));
  const { id, waitingFor } = await engine.start('long');
  expect(Math.max(...set.mock.calls.map(([, ms]) => ms))).toBe(2 ** 31 - 1);
  globalThis.setTimeout = set.getMockImplementation();

  vi.setSystemTime(Date.parse(waitingFor[0].at) - 1000);
  await vi.advanceTimersByTimeAsync(500);
  expect((await engine.get(id)).status).toBe('waiting');
  await vi.advanceTimersByTimeAsync(1000);
  expect((await engine.wait(id, { until: 'done' })).state).toBe('done');
});
