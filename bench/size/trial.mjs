// One phase of one case. It prints its figures as JSON.
//   node --expose-gc bench/size/trial.mjs <case> fill|run <count> <file or url> <checkout>
import { pathToFileURL } from 'node:url';
import { GCProfiler } from 'node:v8';
import { CASES } from './cases.mjs';

const [name, phase, count, db, build] = process.argv.slice(2);
const built = (path) => import(pathToFileURL(`${build}/dist/${path}/index.js`).href);
const keelson = await built('src');
const { createApp } = await built('server');
const { postgres } = await built('src/store/postgres');

const engines = [];
const logger = { info() {}, warn: console.error, error: console.error };
const onPostgres = db.startsWith('postgres');

async function open(workflows, options = {}) {
  const store = onPostgres ? postgres(db) : keelson.sqlite(db, { fsync: false });
  engines.push(await keelson.createEngine({ workflows, store, logger, ...options }));
  return engines.at(-1);
}

const serve = (engine) => createApp(engine, { studio: false, logger });
const given = { keelson, open, serve, count: Number(count), file: onPostgres ? undefined : db };

const profiler = new GCProfiler();
profiler.start();
const start = performance.now();
const figures = await CASES[name][phase](given);
const ms = performance.now() - start;
globalThis.gc();
// What is left after a full collection is what the process holds; before one, the heap is mostly garbage.
const heaps = profiler
  .stop()
  .statistics.filter(({ gcType }) => gcType === 'MarkSweepCompact')
  .map(({ afterGC }) => afterGC.heapStatistics.usedHeapSize);
for (const engine of engines) await engine.close();
const resident = process.resourceUsage().maxRSS * 1024;
console.log(JSON.stringify({ ms, heap: Math.max(...heaps), resident, ...figures }));
