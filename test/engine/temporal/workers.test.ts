import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, test, vi } from 'vitest';
import { systemClock } from '../../../src/core/clock.ts';
import { ask, flow, gate, heldCalls, until, work, write } from '../../support/engine-flows.ts';
import {
  describeTemporal,
  forkWorker,
  freshQueue,
  temporalAddress,
  temporalClient,
} from '../../support/temporal.ts';
import { chain } from './flows.mjs';

// A thread for each of these many workers would double their cost.
vi.stubEnv('TEMPORAL_DEBUG', '1');

// A busy machine can take over a second for a tick, and would never catch up with one in every second.
const OFTEN = '*/2 * * * * *';
const SOON = { timeout: 30_000, interval: 200 };
const typesOf = async (engine, id) => (await engine.log(id)).map(({ type }) => type);

/** A test with a task queue of its own. They spend their time on Temporal's timers, so they run at once. */
function it(name, body) {
  test.concurrent(name, async ({ expect, onTestFinished }) => {
    const queue = freshQueue();
    const client = await temporalClient();
    const engines = [];
    onTestFinished(async () => {
      await Promise.all([...engines.map((engine) => engine.close({ grace: 0 })), client.connection.close()]);
    });
    const open = async (workflows, options = {}) => {
      const engine = await queue({ workflows: [workflows].flat(), ...options });
      engines.push(engine);
      return engine;
    };
    const recorded = (id, attributes) =>
      expect
        .poll(
          async () =>
            (await client.workflow.getHandle(id).fetchHistory()).events.some((event) => event[attributes]),
          SOON,
        )
        .toBe(true);
    await body({ expect, open, client, recorded, taskQueue: queue.taskQueue, onTestFinished });
  });
}

describeTemporal('workers on Temporal', () => {
  // The first worker of a process builds the bundle, which a caller that waits for one must not be left to sit out.
  beforeAll(async () => (await freshQueue()({ workflows: [] })).close());

  it('runs a step again whose worker was killed', async ({ expect, open, taskQueue, onTestFinished }) => {
    const folder = mkdtempSync(join(tmpdir(), 'keelson-'));
    const victim = await forkWorker(temporalAddress, taskQueue, join(folder, 'attempts'), 600_000);
    onTestFinished(() => {
      victim.kill('SIGKILL');
      rmSync(folder, { recursive: true });
    });
    const client = await open(chain, { worker: 'none', lease: '2s' });
    const began = once(victim, 'message');
    const { id } = await client.start('chain', { steps: 1 });
    await began;
    victim.kill('SIGKILL');
    await open(chain);
    expect(await client.wait(id)).toMatchObject({ outcome: 'unverified', output: 1 });
    expect(await client.log(id)).toContainEqual(
      expect.objectContaining({ type: 'step.interrupted', crashed: true }),
    );
  });

  it('hands a step on at close, and leaves an effect that outlasts the grace uncertain', async ({
    expect,
    open,
  }) => {
    const [step, effect] = [heldCalls(), heldCalls()];
    const workflows = [flow({ slow: work(step.run) }), flow({ pay: write(effect.run) }, { name: 'paying' })];
    const first = await open(workflows);
    const [a, b] = [await first.start('flow'), await first.start('paying')];
    await Promise.all([step.call(0), effect.call(0)]);
    await first.close({ grace: 0 });
    const second = await open(workflows);
    (await step.call(1)).end('second');
    expect((await second.wait(a.id)).output).toBe('second');
    expect(await second.log(a.id)).toContainEqual(
      expect.objectContaining({ type: 'step.interrupted', crashed: false }),
    );
    expect((await second.wait(b.id)).waitingFor).toMatchObject([{ type: 'settlement' }]);
    expect(effect.calls).toHaveLength(1);
  });

  it('does not doubt an effect that no worker picked up, nor make one that was cancelled', async ({
    expect,
    open,
    recorded,
  }) => {
    const busy = heldCalls();
    const paid = [];
    const workflows = [
      flow({ slow: work(busy.run) }, { name: 'busy' }),
      flow({ pay: write((input) => paid.push(input), { timeout: '2s' }) }),
      flow({ pay: write((input) => paid.push(input)) }, { name: 'patient' }),
    ];
    const engine = await open(workflows, { concurrency: 1 });
    await engine.start('busy');
    const blocker = await busy.call(0);
    const [wanted, unwanted] = [
      await engine.start('flow', 'wanted'),
      await engine.start('patient', 'unwanted'),
    ];
    await recorded(unwanted.id, 'activityTaskScheduledEventAttributes');
    await engine.cancel(unwanted.id);
    expect(await engine.wait(unwanted.id)).toMatchObject({ outcome: 'incomplete', failures: [] });
    await recorded(wanted.id, 'timerFiredEventAttributes');
    blocker.end();
    expect((await engine.wait(wanted.id, { until: 'done' })).outcome).toBe('unverified');
    expect(paid).toEqual(['wanted']);
  });

  it('starts and reads runs with no worker, and lets an expiry beat a decision that waited', async ({
    expect,
    open,
  }) => {
    const workflows = [
      flow({ review: ask({ expires: 200 }) }),
      flow({ pay: write(() => 1, { timeout: '1s' }) }, { name: 'paying' }),
    ];
    const client = await open(workflows, { worker: 'none' });
    const [{ id, waitingFor }, paying] = [await client.start('flow'), await client.start('paying')];
    await expect.poll(async () => (await client.approvals()).items, SOON).toMatchObject([{ runId: id }]);
    expect((await client.wait(id, { until: 'done', timeout: '1s' })).status).toBe('waiting');
    const decided = client.decide(waitingFor[0].id, { decision: 'approve' }).catch(({ code }) => code);
    // Its clock stands still, so that the effect's next attempt cannot time out on a slow machine.
    const now = Date.now();
    await open(workflows, { clock: { ...systemClock, now: () => now } });
    expect(await decided).toBe('approval_closed');
    expect((await client.wait(id)).error.code).toBe('approval_expired');
    expect((await client.wait(paying.id)).outcome).toBe('unverified');
    expect(await typesOf(client, paying.id)).not.toContain('effect.uncertain');
  });

  it('strands a run after a deploy, and carries it on after a migration', async ({ expect, open }) => {
    const old = flow({ before: until('GO') });
    const client = await open(old, { worker: 'none' });
    const { id } = await client.start('flow');
    await expect.poll(async () => (await client.runs()).items, SOON).toHaveLength(1);
    const second = await open(flow({ after: until('GO') }));
    await expect
      .poll(async () => (await client.runs({ needs: 'migration' })).items, SOON)
      .toMatchObject([{ id }]);
    await expect(second.send(id, { type: 'GO' })).rejects.toMatchObject({ code: 'needs_migration' });
    await second.close();

    await open(flow({ after: until('GO') }, { migrate: ({ context }) => ({ state: 'after', context }) }));
    await expect.poll(async () => (await client.get(id)).state, SOON).toBe('after');
    expect((await client.send(id, { type: 'GO' })).outcome).toBe('unverified');
    expect((await client.chart(id, old.chart.hash)).hash).toBe(old.chart.hash);
  });

  it('stands in only where there is no worker', async ({ expect, open }) => {
    const workflow = flow({ who: work((_input, { deps }) => deps.name) });
    const run = async (engine) => (await engine.wait((await engine.start('flow')).id)).output;
    const alone = await open(workflow, { worker: 'own', deps: { name: 'alone' } });
    expect(await run(alone)).toBe('alone');
    await alone.close();
    await run(await open(workflow, { deps: { name: 'worker' } }));
    const guest = await open(workflow, { worker: 'own', deps: { name: 'guest' } });
    expect(await Promise.all([1, 2, 3, 4, 5, 6].map(() => run(guest)))).toEqual(Array(6).fill('worker'));
  });

  it('starts a run for each tick, with the one before, and obeys a pause', async ({
    expect,
    open,
    client,
    taskQueue,
  }) => {
    const second = gate();
    const input = ({ scheduledAt, previous }) => ({
      at: scheduledAt.toISOString(),
      previous: previous?.id ?? null,
    });
    const echo = work((given) => (given.previous && second.open(given), given));
    const engine = await open(flow({ echo }, { schedule: { cron: OFTEN, timezone: 'Europe/Paris', input } }));
    const { at, previous } = await second.opened;
    const paused = await engine.pauseSchedule('flow');
    expect(paused).toMatchObject({ paused: true, next: [] });
    expect((await engine.get(`flow:schedule@${at}`)).scheduledAt).toBe(at);
    const { scheduledAt } = await engine.get(previous);
    expect(scheduledAt < at).toBe(true);
    // Only the last ticks are kept, and on a slow machine many seconds have passed since that one.
    const listed = paused.recent.some(({ runId }) => runId === previous);
    expect(listed).toBe(paused.recent.at(-1).at <= scheduledAt);

    const handle = client.schedule.getHandle(`keelson-schedule/${taskQueue}/flow`);
    expect((await handle.describe()).state.paused).toBe(true);
    await handle.unpause();
    expect(await engine.schedules()).toMatchObject([{ paused: false }]);
    await engine.close();
    await handle.delete();
  });

  it('skips a tick that overlaps, and stays silent once its schedule is removed', async ({
    expect,
    open,
    client,
    taskQueue,
  }) => {
    const steps = { gate: until('GO') };
    const first = await open(flow(steps, { schedule: { cron: OFTEN, timezone: 'UTC' } }));
    const recent = async () => (await first.schedules())[0].recent;
    await expect
      .poll(recent, SOON)
      .toContainEqual(expect.objectContaining({ skipped: expect.stringMatching(/^overlap/) }));
    const [{ runId }] = (await recent()).filter((tick) => tick.runId);
    await first.close();

    const second = await open(flow(steps));
    await second.send(runId, { type: 'GO' });
    const handle = client.schedule.getHandle(`keelson-schedule/${taskQueue}/flow`);
    const rung = async () => (await handle.describe()).info.numActionsTaken;
    await expect.poll(rung, SOON).toBeGreaterThan((await rung()) + 1);
    expect((await second.runs()).items).toMatchObject([{ id: runId }]);
    expect(await second.schedules()).toEqual([]);
    await handle.delete();
  });
});
