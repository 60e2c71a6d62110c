// What labels, turns and encryption cost.
//   node bench/shared.mjs [--only search,line,encryption] [--size 1] [--rounds 9] [--postgres <server's URL>]
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createMachine } from 'xstate';
import { createEngine, sqlite, workflow } from '../dist/src/index.js';
import { postgres } from '../dist/src/store/postgres/index.js';
import { inDatabase, inFolder, script } from './engine/launch.mjs';
import { chosen, figure, MACHINE, median, percentile, positive, table } from './engine/report.mjs';
import { pooled, WORKLOADS } from './engine/workloads.mjs';

const { values: flags } = parseArgs({
  options: {
    only: { type: 'string' },
    size: { type: 'string', default: '1' },
    rounds: { type: 'string', default: '9' },
    postgres: { type: 'string' },
  },
});
const share = positive('size', flags.size);
const sized = (full) => Math.ceil(full * share);
const TENANTS = 20;
const BATCH = 2000;

// A run with `passes` ends as soon as it has its turn.
const machine = createMachine({
  context: ({ input }) => input,
  initial: 'waiting',
  states: {
    waiting: { on: { GO: 'done' }, after: { 0: { guard: ({ context }) => context.passes, target: 'done' } } },
    done: { type: 'final' },
  },
});

/** `use` gets a function that makes a store on one new database. */
function withDatabase(use) {
  if (flags.postgres) return inDatabase(flags.postgres, (url) => use(() => postgres(url)));
  return inFolder((folder) => use(() => sqlite(join(folder, 'runs.db'))));
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** One real run's commit is stored again and again under other ids and labels, which is far quicker than starting each. */
async function fill(store, flow, runs) {
  let template;
  const capturing = { ...store, commit: (commits) => ((template = commits[0]), store.commit(commits)) };
  const engine = await createEngine({ workflows: [flow], store: capturing, worker: 'none' });
  await engine.start(flow, {});
  const first = Date.now() - runs;
  for (let at = 0; at < runs; at += BATCH) {
    const commits = Array.from({ length: Math.min(BATCH, runs - at) }, (_, index) => {
      const n = at + index;
      const labels = ['region:eu', `vendor:${n % 1000}`, `invoice:${n}`];
      const whose = {
        id: `run${n}`,
        tenant: `t${n % TENANTS}`,
        labels,
        createdAt: new Date(first + n).toISOString(),
      };
      return { ...template, computedLabels: labels, summary: { ...template.summary, ...whose } };
    });
    await store.commit(commits);
  }
  await engine.close();
}

const PARTS = {
  search: () =>
    withDatabase(async (newStore) => {
      const runs = sized(1_000_000);
      await fill(newStore(), workflow({ name: 'bench', machine }), runs);
      const engine = await createEngine({ workflows: [], store: newStore(), worker: 'none' });
      const searches = {
        'one run by its label': (n) => ({ labels: [`invoice:${n}`] }),
        'the same, in its tenant': (n) => ({ labels: [`invoice:${n}`], tenant: `t${n % TENANTS}` }),
        'the same, beside a label that all have': (n) => ({ labels: ['region:eu', `invoice:${n}`] }),
        'a page of a label that all have': () => ({ labels: ['region:eu'] }),
        "a page of a tenant's": (n) => ({ tenant: `t${n % TENANTS}` }),
      };
      const rows = [];
      for (const [search, filterFor] of Object.entries(searches)) {
        const times = [];
        while (times.length < 200) {
          const filter = filterFor(Math.floor(Math.random() * runs));
          times.push(await timed(async () => assert.ok((await engine.runs(filter)).items.length > 0)));
        }
        rows.push({
          [`among ${figure(runs)} runs`]: search,
          'median ms': figure(median(times), 2),
          '99th percentile': figure(percentile(times, 0.99), 2),
        });
      }
      await engine.close();
      return rows;
    }),

  async line() {
    const rows = [];
    for (const runs of [0, sized(1000) - 1, sized(10_000) - 1])
      rows.push(await withDatabase((newStore) => lineOf(runs, newStore())));
    return rows;
  },

  async encryption() {
    const rows = [];
    for (const workload of ['load', 'chain', 'growth', 'park']) {
      const ratios = [];
      for (let round = 0; round < positive('rounds', flags.rounds); round++) {
        const sides = [
          ['plain', ''],
          ['encrypted', randomBytes(32).toString('base64')],
        ];
        const figures = {};
        for (const [side, KEELSON_KEYS] of round % 2 ? sides.toReversed() : sides) {
          const trial = (...place) =>
            script('trial.mjs', ['keelson', workload, sized(WORKLOADS[workload].size), ...place], {
              env: { KEELSON_KEYS },
            });
          figures[side] = await inFolder((folder) =>
            flags.postgres ? inDatabase(flags.postgres, (url) => trial(folder, url)) : trial(folder),
          );
        }
        ratios.push({
          ms: figures.encrypted.ms / figures.plain.ms,
          cpu: figures.encrypted.cpuMs / figures.plain.cpuMs,
        });
      }
      const time = ratios.map(({ ms }) => ms);
      rows.push({
        encrypted: workload,
        '× time': figure(median(time), 2),
        spread: `${figure(Math.min(...time), 2)} to ${figure(Math.max(...time), 2)}`,
        '× CPU': figure(median(ratios.map(({ cpu }) => cpu)), 2),
      });
    }
    return rows;
  },
};

/** One run has the turn, and `runs` more wait for it. Then it ends, and they all pass. */
async function lineOf(runs, store) {
  const flow = workflow({ name: 'bench', machine, concurrency: { key: () => 'one', limit: 1 } });
  let commits = 0;
  const counting = { ...store, commit: (batch) => ((commits += batch.length), store.commit(batch)) };
  const engine = await createEngine({ workflows: [flow], store: counting });
  const first = await engine.start(flow, {});
  await pooled(runs, 200, async () =>
    assert.equal((await engine.start(flow, { passes: true })).waitingFor[0].type, 'turn'),
  );
  const last = await engine.start(flow, { passes: true });
  await sleep(3000 * Math.min(share, 1));
  const [before, cpu] = [commits, process.cpuUsage()];
  const ms = await timed(() => sleep(10_000 * Math.min(share, 1)));
  const { user, system } = process.cpuUsage(cpu);
  assert.equal(commits, before, 'Runs in line have written.');
  await engine.send(first.id, { type: 'GO' });
  const passing = await timed(() => engine.wait(last.id, { until: 'done' }));
  await engine.close();
  return {
    'runs in line': figure(runs + 1),
    'idle, % of a core': figure((user + system) / 10 / ms, 2),
    'then, ms for each turn': figure(passing / (runs + 1), 2),
  };
}

const tables = [];
for (const name of chosen('only', flags.only, Object.keys(PARTS))) tables.push(table(await PARTS[name]()));
console.log([MACHINE, ...tables].join('\n\n'));
