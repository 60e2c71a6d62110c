// Where a dead worker's runs go: three worker processes, of which one gets SIGKILL. Build first.
//   node bench/temporal/spread.mjs --temporal <address> [--runs 60]
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createTemporalEngine } from '../../dist/src/engine/temporal/index.js';
import { code } from '../../dist/src/index.js';
import { STEPS } from '../contenders/work.mjs';
import { figure, positive, refuse, table } from '../engine/report.mjs';
import { Count, inRow } from './flows.mjs';

const { values: flags } = parseArgs({
  options: {
    temporal: { type: 'string' },
    runs: { type: 'string', default: '60' },
    queue: { type: 'string' },
  },
});
if (!flags.temporal) refuse('Give a server with --temporal <address>. scripts/temporal.sh starts one.');

const STEP_MS = 1500;
const slow = code({
  input: Count,
  output: Count,
  run({ count }, { runId }) {
    process.send({ runId, count });
    return setTimeout(STEP_MS, { count: count + 1 });
  },
});
const taskQueue = flags.queue ?? `bench_${randomUUID().slice(0, 8)}`;
const options = { address: flags.temporal, taskQueue, workflows: [inRow('slow', { slow }, () => 'slow')] };

async function work() {
  process.on('disconnect', () => process.exit());
  await createTemporalEngine(options);
  process.send('ready');
}

async function measure() {
  const runs = positive('runs', flags.runs);
  const args = ['--temporal', flags.temporal, '--queue', taskQueue];
  const workers = [0, 1, 2].map(() => fork(new URL(import.meta.url), args));
  await Promise.all(workers.map((worker) => once(worker, 'message')));
  const [victim, ...living] = workers;
  const attempts = [];
  let killedAt;
  for (const worker of workers) {
    worker.on('message', (step) => {
      attempts.push({ ...step, worker, at: performance.now() });
      if (killedAt || attempts.length < 3 * runs) return;
      killedAt = performance.now();
      victim.kill('SIGKILL');
    });
  }
  const engine = await createTemporalEngine({ ...options, worker: 'none' });
  const run = async () => engine.wait((await engine.start('slow', { count: 0 })).id);
  for (const { output } of await Promise.all(Array.from({ length: runs }, run)))
    assert.deepEqual(output, { count: STEPS });
  await engine.close();

  const wasCutOff = ({ runId, count }) =>
    attempts.some((each) => each.worker === victim && each.runId === runId && each.count === count);
  const rows = living.map((worker, index) => {
    const own = attempts.filter((each) => each.worker === worker && each.at > killedAt);
    const repeats = own.filter(wasCutOff);
    return {
      'living worker': `${index + 1}`,
      'steps taken over': figure(repeats.length),
      'the last, seconds after the kill': figure((repeats.at(-1)?.at - killedAt) / 1000, 1),
      'all steps after the kill': figure(own.length),
    };
  });
  console.log(table(rows));
  for (const worker of living) worker.disconnect();
}

await (flags.queue ? work() : measure());
