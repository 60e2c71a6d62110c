// How fast stored runs are backtested and counted.
//   node --expose-gc bench/history.mjs [--only backtest,stats] [--size 1] [--postgres <server's URL>]
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { chart, code, createEngine, sqlite, workflow } from '../dist/src/index.js';
import { postgres } from '../dist/src/store/postgres/index.js';
import { backtest } from '../dist/src/testing/index.js';
import { inDatabase, inFolder } from './engine/launch.mjs';
import { chosen, figure, MACHINE, median, positive, table } from './engine/report.mjs';
import { pooled } from './engine/workloads.mjs';

const { values: flags } = parseArgs({
  options: { only: { type: 'string' }, size: { type: 'string', default: '1' }, postgres: { type: 'string' } },
});
const runs = Math.ceil(100_000 * positive('size', flags.size));
const parts = chosen('only', flags.only, ['backtest', 'stats']);
const STEPS = 10;
const ROUNDS = 3;

const Count = z.object({ count: z.number() });
const add = code({ input: Count, output: Count, run: ({ count }) => ({ count: count + 1 }) });
const states = Array.from({ length: STEPS }, (_, n) => [
  `adding${n}`,
  { invoke: { src: 'add', onDone: n + 1 < STEPS ? `adding${n + 1}` : 'done' } },
]);
const flow = workflow({
  name: 'counting',
  machine: chart({ input: Count, actors: { add } }).createMachine({
    initial: 'adding0',
    states: { ...Object.fromEntries(states), done: { type: 'final' } },
  }),
});

async function timed(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

function heap() {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed / 1e6;
}

async function measure(newStore) {
  const engine = await createEngine({ workflows: [flow], store: newStore() });
  await pooled(runs, 100, async (count) => engine.wait((await engine.start(flow, { count })).id));
  const rows = [];
  if (parts.includes('stats')) {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      times.push(
        await timed(async () => {
          const stats = await engine.stats(flow);
          assert.deepEqual(
            new Set([stats.runs, ...stats.states.map(({ visits }) => visits)]),
            new Set([runs]),
          );
        }),
      );
    }
    rows.push(['stats: seconds, first and median', `${figure(times[0], 2)}, ${figure(median(times), 2)}`]);
  }
  await engine.close();
  if (parts.includes('backtest')) {
    const heaps = [];
    const onRun = (done) => [Math.ceil(runs / 10), runs].includes(done) && heaps.push(heap());
    const seconds = await timed(async () => {
      const { same } = await backtest({ workflows: [flow], from: newStore(), onRun });
      assert.equal(same, runs);
    });
    rows.push(['backtest: runs a second', figure(runs / seconds)]);
    rows.push([
      'backtest: MB of heap after a tenth, and at the end',
      heaps.map((mb) => figure(mb, 1)).join(', '),
    ]);
  }
  console.log(`${runs} runs of ${STEPS} steps, on ${flags.postgres ? 'Postgres' : 'SQLite'}. ${MACHINE}\n`);
  console.log(table(rows.map(([measure, value]) => ({ measure, value }))));
}

if (flags.postgres) await inDatabase(flags.postgres, (url) => measure(() => postgres(url)));
else await inFolder((folder) => measure(() => sqlite(join(folder, 'runs.db'), { fsync: false })));
