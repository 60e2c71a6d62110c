// One workload on one contender, in this fresh process. Prints the figures as JSON.
//   node bench/engine/trial.mjs <contender> <workload> <size> <folder> [postgres URL]
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { WORKLOADS } from './workloads.mjs';

const [contender, name, size, folder, postgres] = process.argv.slice(2);
const { flow, run, cold } = WORKLOADS[name];

/** Bytes that this process has passed to `write`, where the system tells. */
function written() {
  if (process.platform !== 'linux') return NaN;
  return Number(/wchar: (\d+)/.exec(readFileSync('/proc/self/io', 'utf8'))[1]);
}

function counters() {
  const { user, system } = process.cpuUsage();
  return { written: written(), cpuMs: (user + system) / 1000, ms: performance.now() };
}

let before = counters();
const { open } = await import(`../contenders/${contender}.mjs`);
const engine = await open(flow, { folder, postgres });
if (!cold) {
  // One run of the smallest size, so that whatever a contender loads on first use is not timed.
  await run(engine, 1);
  before = counters();
}
const checkLater = await run(engine, Number(size));
const after = counters();
checkLater?.();

if (engine.fsyncs) assert.equal(await engine.fsyncs(), true, `${contender} does not flush its commits.`);
await engine.close();
// SQLite writes a page twice, to its log and later to its file. A short trial does the second when it closes.
after.written = written();
const figures = Object.entries(after).map(([counter, value]) => [counter, value - before[counter]]);
const memory = process.resourceUsage().maxRSS * 1024;
const report = { ...Object.fromEntries(figures), memory, fsync: engine.fsyncs !== undefined };
// Some contenders leave timers behind.
process.stdout.write(`${JSON.stringify(report)}\n`, () => process.exit());
