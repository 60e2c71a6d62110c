import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { createTemporalEngine } from 'keelson/temporal';
import { describe, test } from 'vitest';
import { silentLogger } from './logger.ts';

export const temporalAddress = process.env.KEELSON_TEST_TEMPORAL ?? '';

const HOW = 'export KEELSON_TEST_TEMPORAL=$(scripts/temporal.sh start /tmp/keelson-temporal 17233)';

/** A suite that needs Temporal. Without it the suite is skipped aloud, and in CI it fails. */
export function describeTemporal(name: string, suite: () => void) {
  if (temporalAddress) {
    describe(name, suite);
  } else if (process.env.CI) {
    test(name, () => {
      throw new Error(`CI must run the Temporal tests. Run: ${HOW}`);
    });
  } else {
    process.stderr.write(`Skipped "${name}", which needs Temporal. To run it: ${HOW}\n`);
    describe.skip(name, suite);
  }
}

/** Opens engines that share their runs with each other, and with no other test. */
export function freshQueue(address = temporalAddress) {
  const taskQueue = `test-${randomUUID()}`;
  const open = (options) =>
    createTemporalEngine({ address, taskQueue, logger: silentLogger, lease: '5s', ...options });
  return Object.assign(open, { taskQueue });
}

/** A worker in a process of its own, which runs `chain` and notes its attempts in `file`. */
export async function forkWorker(address: string, taskQueue: string, file: string, stepMs: number) {
  const script = new URL('../engine/temporal/worker.mjs', import.meta.url);
  const child = fork(script, [address, taskQueue, file, String(stepMs)], { execArgv: [] });
  await new Promise((resolve, reject) => {
    child.once('message', resolve).once('exit', () => reject(new Error('The worker did not start.')));
  });
  return child;
}

/** Every entry of a run's log, page by page. */
export async function wholeLog(engine, id: string) {
  const log = [];
  for (let page; (page = await engine.log(id, { after: log.length })).length > 0;) log.push(...page);
  return log;
}

/** Temporal's own client, for looking behind the engine. */
export async function temporalClient(address = temporalAddress) {
  const { Client, Connection } = await import('@temporalio/client');
  return new Client({ connection: await Connection.connect({ address }) });
}
