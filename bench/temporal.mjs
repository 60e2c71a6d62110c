// The same workloads on SQLite, Postgres and Temporal, and as plain Temporal workflows, for docs/scaling.md. Build first.
//   node bench/temporal.mjs --temporal <address> [--postgres <url>] [--size 1] [--rounds 2]
//   node bench/temporal.mjs --temporal <address> --compare     only `load`, and only against plain Temporal
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createTemporalEngine } from '../dist/src/engine/temporal/index.js';
import { createEngine, sqlite } from '../dist/src/index.js';
import { AT_ONCE, STEPS } from './contenders/work.mjs';
import { figure, MACHINE, median, positive, refuse, table } from './engine/report.mjs';
import { WORKLOADS } from './engine/workloads.mjs';
import { workflows } from './temporal/flows.mjs';
import { openPlain } from './temporal/plain.mjs';

const { values: flags } = parseArgs({
  options: {
    temporal: { type: 'string' },
    postgres: { type: 'string' },
    size: { type: 'string', default: '1' },
    rounds: { type: 'string', default: '2' },
    compare: { type: 'boolean', default: false },
  },
});
if (!flags.temporal) refuse('Give a server with --temporal <address>. scripts/temporal.sh starts one.');
const rounds = positive('rounds', flags.rounds);
const sized = (count) => Math.ceil(count * positive('size', flags.size));

const WARM_UP_RUNS = 5;
const [runs, alone, items] = [sized(200), sized(3), sized(300)];
const ROWS = [
  { name: 'load', size: runs, title: `${runs} runs of ${STEPS} steps, ${AT_ONCE} at a time` },
  { name: 'chain', size: alone, title: `${alone} such runs, one at a time` },
  { name: 'fanOut', size: items, title: `a fan-out of ${items} items, ${AT_ONCE} at a time` },
].slice(0, flags.compare ? 1 : undefined);

function contender(engine) {
  return {
    run: async (flow, input) => (await engine.wait((await engine.start(flow, input)).id)).output,
    close: () => engine.close(),
  };
}

const folder = mkdtempSync(join(tmpdir(), 'keelson-bench-'));
/** Each opens with a database, a schema or a task queue of that name. */
const LOCAL = {
  SQLite: async (name) => contender(await createEngine({ workflows, store: sqlite(join(folder, name)) })),
  ...(flags.postgres && {
    async Postgres(schema) {
      const { postgres } = await import('../dist/src/store/postgres/index.js');
      return contender(await createEngine({ workflows, store: postgres({ url: flags.postgres, schema }) }));
    },
  }),
};
const CONTENDERS = {
  ...(!flags.compare && LOCAL),
  Temporal: async (taskQueue) =>
    contender(await createTemporalEngine({ workflows, address: flags.temporal, taskQueue })),
  'plain Temporal': (taskQueue) => openPlain(flags.temporal, taskQueue),
};

/** Steps a second in each row, on a new worker with no runs. */
async function trial(open) {
  const { run, close } = await open(`bench_${randomUUID().slice(0, 8)}`);
  const drive = ({ flow, run: workload }, size) => workload({ run: (input) => run(flow, input) }, size);
  await drive(WORKLOADS.load, WARM_UP_RUNS);
  const rates = [];
  // `load` goes last, because the server is busy with its aftermath for a while.
  for (const { name, size } of ROWS.toReversed()) {
    const began = performance.now();
    await drive(WORKLOADS[name], size);
    rates.unshift((1000 * WORKLOADS[name].steps(size)) / (performance.now() - began));
  }
  await close();
  return rates;
}

const names = Object.keys(CONTENDERS);
const results = [];
for (let round = 0; round < rounds; round++) {
  const rates = {};
  for (const name of round % 2 ? names.toReversed() : names) rates[name] = await trial(CONTENDERS[name]);
  results.push(rates);
}
rmSync(folder, { recursive: true });

const percent = (share) => `${figure(100 * share)}%`;
const rows = ROWS.map(({ title }, row) => {
  const rate = (name) => figure(Number(median(results.map((rates) => rates[name][row])).toPrecision(2)));
  const shares = results.map((rates) => rates.Temporal[row] / rates['plain Temporal'][row]);
  return {
    'steps a second': title,
    ...Object.fromEntries(names.map((name) => [name, rate(name)])),
    'share of plain': `${percent(median(shares))} (${percent(Math.min(...shares))} to ${percent(Math.max(...shares))})`,
  };
});
console.log(table(rows));
console.log(`\nMedians of ${rounds} rounds. ${MACHINE}; load average ${loadavg()[1].toFixed(1)}.`);
