// How long runs of ten steps take, one after another: alone, and then while one huge fan-out is at work.
//   node bench/engine/fairness.mjs <items> <folder>
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { createEngine, sqlite } from '../../dist/src/index.js';
import { FLOWS } from '../contenders/keelson.mjs';
import { median, percentile } from './report.mjs';
import { counting, WORKLOADS } from './workloads.mjs';

const [items, folder] = process.argv.slice(2);
const workflows = [FLOWS.count(), FLOWS.fanOut()];
const engine = await createEngine({ workflows, store: sqlite(join(folder, 'runs.db')) });
const runner = (name) => ({
  run: async (input) => (await engine.wait((await engine.start(name, input)).id)).output,
});

async function smallRuns(when, goOn) {
  const times = [];
  while (goOn(times.length)) {
    const start = performance.now();
    await counting(runner('count'), times.length);
    times.push(performance.now() - start);
  }
  assert.ok(times.length > 0);
  return {
    'small runs': when,
    finished: String(times.length),
    'median ms': median(times),
    '99th percentile ms': percentile(times, 0.99),
    'worst ms': Math.max(...times),
  };
}

const alone = await smallRuns('alone', (finished) => finished < items / 500);
let working = true;
const [beside] = await Promise.all([
  smallRuns(`beside a fan-out of ${items}`, () => working),
  WORKLOADS.fanOut.run(runner('fanOut'), Number(items)).finally(() => (working = false)),
]);
await engine.close();
console.log(JSON.stringify([alone, beside]));
