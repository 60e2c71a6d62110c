// A worker to kill. It is built from dist/, and notes each attempt at a step in a file.
import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { createTemporalEngine } from 'keelson/temporal';
import { chain } from './flows.mjs';

const [address, taskQueue, file, stepMs] = process.argv.slice(2);

async function ran(runId, n) {
  const attempt = randomUUID();
  appendFileSync(file, `${JSON.stringify({ runId, n, attempt, pid: process.pid })}\n`);
  process.send('ran');
  await setTimeout(Number(stepMs));
  return attempt;
}

await createTemporalEngine({ address, taskQueue, workflows: [chain], deps: { ran } });
process.on('disconnect', () => process.exit(1));
process.send('ready');
