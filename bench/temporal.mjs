// The same workloads on SQLite, Postgres and Temporal, for docs/scaling.md. Build first.
//   node bench/temporal.mjs --temporal <address> [--postgres <url>] [--size 1] [--rounds 3]
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { assign, fromPromise, setup } from 'xstate';
import { createTemporalEngine } from '../dist/src/engine/temporal/index.js';
import { createEngine, fanOut, sqlite, workflow } from '../dist/src/index.js';
import { MACHINE, median, positive, refuse, table } from './engine/report.mjs';

const { values: flags } = parseArgs({
  options: {
    temporal: { type: 'string' },
    postgres: { type: 'string' },
    size: { type: 'string', default: '1' },
    rounds: { type: 'string', default: '3' },
  },
});
if (!flags.temporal) refuse('Give a server with --temporal <address>. scripts/temporal.sh starts one.');
const sized = (count) => Math.ceil(count * positive('size', flags.size));
const upTo = (count) => Array.from({ length: count }, (_, n) => n);

const STEPS = 10;
const add = fromPromise(async ({ input }) => input + 1);

function inRow(name, step, length) {
  const states = upTo(length).map((n) => {
    const onDone = { target: `s${n + 1}`, actions: assign({ value: ({ event }) => event.output }) };
    return [`s${n}`, { invoke: { src: 'step', input: ({ context }) => context.value, onDone } }];
  });
  const machine = setup({ actors: { step } }).createMachine({
    context: ({ input }) => ({ value: input }),
    initial: 's0',
    states: { ...Object.fromEntries(states), [`s${length}`]: { type: 'final' } },
  });
  return workflow({ name, machine });
}

const workflows = [
  inRow('chain', add, STEPS),
  inRow('items', fanOut({ each: add, max: 10_000, concurrency: 100 }), 1),
];

/** Seconds until `runs` runs are done, `atOnce` at a time. */
async function timed(engine, name, input, runs, atOnce) {
  const began = performance.now();
  let left = runs;
  const lane = async () => {
    while (left-- > 0) {
      const run = await engine.wait((await engine.start(name, input)).id, { until: 'done' });
      if (run.outcome !== 'unverified') throw new Error(`Run ${run.id} ended ${run.outcome}.`);
    }
  };
  await Promise.all(upTo(atOnce).map(lane));
  return (performance.now() - began) / 1000;
}

const [alone, together, items] = [sized(10), sized(200), sized(1000)];
const WORKLOADS = {
  [`${alone} runs of ${STEPS} steps, one at a time: ms a step`]: async (engine) =>
    (1000 * (await timed(engine, 'chain', 0, alone, 1))) / (alone * STEPS),
  [`${together} such runs, 50 at a time: steps a second`]: async (engine) =>
    (together * STEPS) / (await timed(engine, 'chain', 0, together, 50)),
  [`a fan-out of ${items} items, 100 at a time: items a second`]: async (engine) =>
    items / (await timed(engine, 'items', upTo(items), 1, 1)),
};

const folder = mkdtempSync(join(tmpdir(), 'keelson-bench-'));
const name = `bench_${randomUUID().slice(0, 8)}`;
const engines = {
  SQLite: () => createEngine({ workflows, store: sqlite(join(folder, 'runs.db')) }),
  ...(flags.postgres && {
    async Postgres() {
      const { postgres } = await import('../dist/src/store/postgres/index.js');
      return createEngine({ workflows, store: postgres({ url: flags.postgres, schema: name }) });
    },
  }),
  Temporal: () => createTemporalEngine({ workflows, address: flags.temporal, taskQueue: name }),
};

const rows = Object.keys(WORKLOADS).map((title) => [title]);
for (const open of Object.values(engines)) {
  const engine = await open();
  await timed(engine, 'chain', 0, 2, 2);
  for (const row of rows) {
    const figures = [];
    for (const _ of upTo(positive('rounds', flags.rounds))) figures.push(await WORKLOADS[row[0]](engine));
    row.push(Number(median(figures).toPrecision(2)).toLocaleString('en'));
  }
  await engine.close();
}
rmSync(folder, { recursive: true });

const columns = ['workload', ...Object.keys(engines)];
console.log(table(rows.map((row) => Object.fromEntries(row.map((cell, at) => [columns[at], cell])))));
console.log(`\n${MACHINE}; load average ${loadavg()[1].toFixed(1)}.`);
