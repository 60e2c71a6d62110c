import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { createTemporalEngine } from 'keelson/temporal';
import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { MESSAGE_SIGNAL } from '../../src/engine/temporal/protocol.ts';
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

/**
 * No test waits for it. It is long, so that a busy worker is not taken for a dead one, but shorter than a test's
 * timeout: an overloaded server can drop an activity that it has marked as started, and only this recovers it.
 */
export const LEASE = 30_000;

/**
 * Workers pace their heartbeats, and their checks for a cancellation, by the lease. This makes the suite's
 * workers act as if the lease were short, while the server still allows all of `LEASE`.
 */
export function useFastHeartbeats() {
  let spy;
  beforeAll(async () => {
    const { Worker } = await import('@temporalio/worker');
    const create = Worker.create.bind(Worker);
    const shorten = ({ info }) => (Object.assign(info, { heartbeatTimeoutMs: 500 }), {});
    const fast = { interceptors: { activity: [shorten] } };
    spy = vi.spyOn(Worker, 'create').mockImplementation((options) => create({ ...options, ...fast }));
  });
  afterAll(() => spy.mockRestore());
}

/** Does at once what a run's Temporal timer would do later: makes it apply what is due by the engine's clock. */
export function fireTimer(client, runId: string) {
  return client.workflow.getHandle(runId).signal(MESSAGE_SIGNAL, { type: 'tick' });
}

/** Opens engines that share their runs with each other, and with no other test. */
export function freshQueue(address = temporalAddress) {
  const taskQueue = `test-${randomUUID()}`;
  const open = (options) =>
    createTemporalEngine({ address, taskQueue, logger: silentLogger, lease: LEASE, ...options });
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
