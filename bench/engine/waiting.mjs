// What runs that wait on a timer cost. `fill` parks them, and `restart` is a new process on the same file.
//   node --expose-gc bench/engine/waiting.mjs fill|restart <runs> <folder> <size>
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fromPromise, setup } from 'xstate';
import { createEngine, sqlite, workflow } from '../../dist/src/index.js';
import { median, percentile } from './report.mjs';
import { pooled } from './workloads.mjs';

const [phase, runs, folder, share] = process.argv.slice(2);
const A_DAY = 86_400_000;
const IDLE_MS = 5000 * Math.min(share, 1);
const TIMERS = Math.ceil(1000 * share);
const MS_BETWEEN_TIMERS = 2;

const remindedAt = new Map();
const reminder = workflow({
  name: 'reminder',
  machine: setup({
    actors: { remind: fromPromise(async ({ input }) => void remindedAt.set(input, Date.now())) },
    delays: { due: ({ context }) => context.dueAt - Date.now() },
  }).createMachine({
    context: ({ input }) => input,
    initial: 'waiting',
    states: {
      waiting: { after: { due: 'reminding' } },
      reminding: { invoke: { src: 'remind', input: ({ context }) => context.dueAt, onDone: 'done' } },
      done: { type: 'final' },
    },
  }),
});

const open = () => createEngine({ workflows: [reminder], store: sqlite(join(folder, 'runs.db')) });

function heap() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function fill() {
  const engine = await open();
  const before = heap();
  await pooled(Number(runs), 500, async (index) => {
    const { status } = await engine.start(reminder, { dueAt: Date.now() + A_DAY + index });
    assert.equal(status, 'waiting');
  });
  const added = heap() - before;
  await engine.close();
  return { 'heap added, MB': added / 1e6 };
}

async function idleShare() {
  const before = process.cpuUsage();
  const ms = await timed(() => sleep(IDLE_MS));
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000 / ms;
}

/** A filter that matches nothing has the most runs to pass over. */
async function slowestList(engine) {
  const filters = [
    {},
    { workflow: 'other' },
    { status: 'running' },
    { outcome: 'failed' },
    { state: 'other' },
  ];
  const medians = [];
  for (const filter of filters) {
    const times = [];
    while (times.length < 5) times.push(await timed(() => engine.runs(filter)));
    medians.push(median(times));
  }
  return Math.max(...medians);
}

/** The runs are all stored, and out of memory, before the first is due. */
async function fireTimers(engine) {
  remindedAt.clear();
  const first = Date.now() + TIMERS;
  const due = Array.from({ length: TIMERS }, (_, index) => first + index * MS_BETWEEN_TIMERS);
  const started = await Promise.all(due.map((dueAt) => engine.start(reminder, { dueAt })));
  while (remindedAt.size < TIMERS) await sleep(50);
  return started.map(({ input, waitingFor }) => remindedAt.get(input.dueAt) - Date.parse(waitingFor[0].at));
}

async function restart() {
  let engine;
  const startUp = await timed(async () => {
    engine = await open();
    const { id } = await engine.start(reminder, { dueAt: 0 });
    assert.equal((await engine.wait(id)).status, 'done');
  });
  const list = await slowestList(engine);
  const lateness = await fireTimers(engine);
  heap();
  const idle = await idleShare();
  await engine.close();
  return {
    'createEngine to first finished run, ms': startUp,
    'idle, % of a core': idle * 100,
    'timer to next step, median ms': median(lateness),
    'timer to next step, 99th percentile ms': percentile(lateness, 0.99),
    'timer to next step, worst ms': Math.max(...lateness),
    'slowest list page, ms': list,
  };
}

console.log(JSON.stringify(await { fill, restart }[phase]()));
