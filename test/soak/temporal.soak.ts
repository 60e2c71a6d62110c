import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { chain, spread } from '../engine/temporal/flows.mjs';
import { ask, flow } from '../support/engine-flows.ts';
import { describeTemporal, forkWorker, freshQueue, temporalClient, wholeLog } from '../support/temporal.ts';

const HALF_AN_HOUR = 1_800_000;
const upTo = (count) => Array.from({ length: count }, (_, n) => n);
const say = (text) => process.stdout.write(`${text}\n`);
const secondsSince = (time) => Math.round((Date.now() - time) / 1000);

// It crashes its server, so it starts one of its own, with the `temporal` on PATH.
describeTemporal('Temporal at full size', () => {
  let folder, port, address;
  const server = (action) =>
    promisify(execFile)('scripts/temporal.sh', [action, join(folder, 'server'), String(port)]);

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'keelson-soak-'));
    const probe = createServer().listen(0, '127.0.0.1');
    await once(probe, 'listening');
    ({ port } = probe.address());
    await once(probe.close(), 'close');
    address = (await server('start')).stdout.trim();
  }, 120_000);

  afterAll(async () => {
    await server('stop');
    rmSync(folder, { recursive: true });
  }, 120_000);

  async function finish(workflow, input, deps) {
    const engine = await freshQueue(address)({ workflows: [workflow], deps, lease: '30s' });
    const client = await temporalClient(address);
    onTestFinished(() => Promise.all([engine.close(), client.connection.close()]));
    const began = Date.now();
    const { id } = await engine.start(workflow.name, input);
    const run = await engine.wait(id, { until: 'done' });
    const seconds = secondsSince(began);
    const log = await wholeLog(engine, id);
    expect(log.map(({ seq }) => seq - 1)).toEqual(upTo(run.seq));
    const { count } = await client.workflow.count(`WorkflowId = '${id}'`);
    expect(count).toBeGreaterThan(1);
    say(
      `${workflow.name} ${JSON.stringify(input)}: ${seconds} s, ${count} executions, ${log.length} entries`,
    );
    return run;
  }

  test('a fan-out of 3,000 items finishes', { timeout: HALF_AN_HOUR }, async () => {
    const ran = [];
    const run = await finish(spread(3000), { items: 3000 }, { ran: (_id, n) => void ran.push(n) });
    expect(run).toMatchObject({ outcome: 'unverified', output: 2999 * 3000 });
    expect(ran.sort((a, b) => a - b)).toEqual(upTo(3000));
  });

  test('at most 1,000 activities of a run are pending', { timeout: HALF_AN_HOUR }, async () => {
    const engine = await freshQueue(address)({
      workflows: [spread(1200)],
      concurrency: 1,
      deps: { ran: () => new Promise(() => {}) },
      lease: '30s',
    });
    const client = await temporalClient(address);
    onTestFinished(() => Promise.all([engine.close({ grace: 0 }), client.connection.close()]));
    const { id } = await engine.start('spread', { items: 1200 });
    const pending = async () => (await client.workflow.getHandle(id).describe()).raw.pendingActivities.length;
    await expect.poll(pending, { timeout: 120_000, interval: 1000 }).toBe(1000);
    await client.workflow.getHandle(id).terminate();
  });

  test(
    'the inbox pages through 450 approvals, and prune frees a key',
    { timeout: HALF_AN_HOUR },
    async () => {
      const engine = await freshQueue(address)({ workflows: [flow({ review: ask() })] });
      onTestFinished(() => engine.close());
      const asked = [];
      for (const n of upTo(450))
        asked.push((await engine.start('flow', n, { key: `${n}` })).waitingFor[0].id);
      const inbox = async () => {
        const ids = [];
        for (let cursor; cursor !== null;) {
          const page = await engine.approvals({ limit: 100, cursor });
          ids.push(...page.items.map(({ id }) => id));
          cursor = page.next;
        }
        return ids;
      };
      const patience = { timeout: 300_000, interval: 1000 };
      await expect.poll(inbox, patience).toEqual(asked);

      const { id } = await engine.decide(asked[0], { decision: 'approve' });
      expect(await engine.prune({ olderThan: '1h' })).toBe(0);
      await expect.poll(() => engine.prune({ olderThan: 0 }), patience).toBe(1);
      const began = Date.now();
      const again = () => engine.start('flow', 'other', { key: '0' }).catch(() => ({ id }));
      await expect.poll(async () => (await again()).id, patience).not.toBe(id);
      say(`A pruned key was free after ${secondsSince(began)} s`);
    },
  );

  test('a run of 5,000 steps finishes', { timeout: HALF_AN_HOUR }, async () => {
    const ran = [];
    const run = await finish(chain, { steps: 5000, bytes: 200 }, { ran: (_id, n) => void ran.push(n) });
    expect(run).toMatchObject({ outcome: 'unverified', output: 5000 });
    expect(ran).toEqual(upTo(5000));
  });

  test('500 runs outlive a killed worker and a crashed server', { timeout: HALF_AN_HOUR }, async () => {
    const [RUNS, STEPS] = [500, 4];
    const open = freshQueue(address);
    const engine = await open({ workflows: [chain], worker: 'none', lease: '20s' });
    const file = join(folder, 'attempts');
    const workers = await Promise.all([0, 1].map(() => forkWorker(address, open.taskQueue, file, 200)));
    onTestFinished(() => engine.close().finally(() => workers.forEach((worker) => worker.kill('SIGKILL'))));
    let attempts = 0;
    for (const worker of workers) worker.on('message', () => attempts++);
    const reach = async (share) => {
      while (attempts < RUNS * STEPS * share)
        await Promise.race(workers.map((each) => once(each, 'message')));
    };
    for (const worker of workers) worker.setMaxListeners(0);

    const began = Date.now();
    const ids = [];
    while (ids.length < RUNS) {
      const started = await Promise.all(upTo(50).map(() => engine.start('chain', { steps: STEPS })));
      ids.push(...started.map(({ id }) => id));
    }
    await reach(0.3);
    // It has just begun a step, so at least that one is cut off.
    await once(workers[0], 'message');
    workers[0].kill('SIGKILL');
    await reach(0.6);
    expect(attempts).toBeLessThan(RUNS * STEPS);
    await server('restart');
    await expect.poll(() => engine.health().then(() => 'up', String), { timeout: 60_000 }).toBe('up');

    const logs = new Map();
    for (const id of ids) {
      expect(await engine.wait(id, { until: 'done' })).toMatchObject({
        outcome: 'unverified',
        output: STEPS,
      });
      logs.set(id, await engine.log(id));
    }
    const noted = readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    let interrupted = 0;
    for (const [id, log] of logs) {
      const finished = log.filter(({ type }) => type === 'step.finished').map(({ output }) => output);
      expect(finished.map(({ n }) => n)).toEqual(upTo(STEPS));
      // No attempt came after the one that was recorded, and the log owns up to each that came before.
      const own = noted.filter(({ runId }) => runId === id);
      for (const { n, attempt } of finished)
        expect(own.findLast((each) => each.n === n).attempt).toBe(attempt);
      const lost = log.filter(({ type }) => type === 'step.interrupted').length;
      expect(own.length - STEPS).toBeLessThanOrEqual(lost);
      interrupted += lost;
    }
    expect(interrupted).toBeGreaterThan(0);
    // More runs than one of Temporal's pages holds.
    const listed = async () => {
      const runs = [];
      for (let cursor; cursor !== null;) {
        const page = await engine.runs({ status: 'done', limit: 120, cursor });
        runs.push(...page.items.map(({ id }) => id));
        cursor = page.next;
      }
      return runs;
    };
    await expect.poll(listed, { timeout: 120_000, interval: 1000 }).toEqual(ids.toSorted().reverse());
    say(`${RUNS} runs: ${secondsSince(began)} s, ${noted.length} attempts, ${interrupted} interrupted`);
  });
});
