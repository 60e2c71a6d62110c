import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, test, vi } from 'vitest';
import { ask, flow, heldCalls, manualClock, until, work, write } from '../../support/engine-flows.ts';
import {
  describeTemporal,
  fireTimer,
  forkWorker,
  freshQueue,
  LEASE,
  temporalAddress,
  temporalClient,
} from '../../support/temporal.ts';
import { chain } from './flows.mjs';

// A thread for each of these many workers would double their cost.
vi.stubEnv('TEMPORAL_DEBUG', '1');

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const HOURLY = '0 * * * *';
const typesOf = async (engine, id) => (await engine.log(id)).map(({ type }) => type);

/** A test with a task queue and a clock of its own. They mostly wait for the server, so they run at once. */
function it(name, body) {
  test.concurrent(name, async ({ expect, onTestFinished }) => {
    const queue = freshQueue();
    const client = await temporalClient();
    const clock = manualClock();
    const engines = [];
    onTestFinished(async () => {
      await Promise.all([...engines.map((engine) => engine.close({ grace: 0 })), client.connection.close()]);
    });
    const open = async (workflows, options = {}) => {
      const engine = await queue({ workflows: [workflows].flat(), clock, ...options });
      engines.push(engine);
      return engine;
    };
    const schedule = client.schedule.getHandle(`keelson-schedule/${queue.taskQueue}/flow`);
    /** Moves the clock to the next tick, has Temporal fire the schedule, and waits until that is processed. */
    const nextTick = async () => {
      const info = async () => (await schedule.describe()).info;
      const { nextActionTimes, numActionsTaken } = await info();
      // Any listed date fires it. A later one is still listed if the engine's own check takes the tick first.
      const end = nextActionTimes[5 + numActionsTaken];
      const now = clock.jump(HOUR);
      await schedule.backfill({ start: new Date(end - 1000), end, overlap: 'BUFFER_ALL' });
      await expect.poll(async () => (await info()).numActionsTaken).toBe(numActionsTaken + 1);
      await client.workflow
        .getHandle((await info()).recentActions.at(-1).action.workflow.workflowId)
        .result();
      return new Date(now).toISOString();
    };
    const { taskQueue } = queue;
    await body({ expect, open, client, clock, schedule, nextTick, taskQueue, onTestFinished });
  });
}

describeTemporal('workers on Temporal', () => {
  // The first worker of a process builds the bundle, which a caller that waits for one must not be left to sit out.
  beforeAll(async () => (await freshQueue()({ workflows: [] })).close());

  it('runs a step again whose worker was killed', async ({
    expect,
    open,
    client,
    taskQueue,
    onTestFinished,
  }) => {
    const folder = mkdtempSync(join(tmpdir(), 'keelson-'));
    const victim = await forkWorker(temporalAddress, taskQueue, join(folder, 'attempts'), 600_000);
    onTestFinished(() => {
      victim.kill('SIGKILL');
      rmSync(folder, { recursive: true });
    });
    const api = await open(chain, { worker: 'none' });
    const began = once(victim, 'message');
    const { id } = await api.start('chain', { steps: 1 });
    await began;
    victim.kill('SIGKILL');
    await once(victim, 'exit');
    // Only the dead attempt's heartbeat timeout is shortened, so that no live one can run into it.
    const [pending] = (await client.workflow.getHandle(id).describe()).raw.pendingActivities;
    expect(Number(pending.activityOptions.heartbeatTimeout.seconds) * 1000).toBe(LEASE);
    await client.workflowService.updateActivityOptions({
      namespace: 'default',
      execution: { workflowId: id },
      id: pending.activityId,
      activityOptions: { heartbeatTimeout: { nanos: 1e6 } },
      updateMask: { paths: ['heartbeat_timeout'] },
    });
    await open(chain);
    expect(await api.wait(id)).toMatchObject({ outcome: 'unverified', output: 1 });
    expect(await api.log(id)).toContainEqual(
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
    client,
    clock,
  }) => {
    const busy = heldCalls();
    const paid = [];
    const workflows = [
      flow({ slow: work(busy.run) }, { name: 'busy' }),
      flow({ pay: write((input) => paid.push(input), { timeout: MINUTE }) }),
      flow({ pay: write((input) => paid.push(input)) }, { name: 'patient' }),
    ];
    const engine = await open(workflows, { concurrency: 1 });
    await engine.start('busy');
    const blocker = await busy.call(0);
    const [wanted, unwanted] = [
      await engine.start('flow', 'wanted'),
      await engine.start('patient', 'unwanted'),
    ];
    for (const { id } of [wanted, unwanted]) {
      const pending = async () => (await client.workflow.getHandle(id).describe()).raw.pendingActivities;
      await expect.poll(pending).toHaveLength(1);
    }
    await engine.cancel(unwanted.id);
    expect(await engine.wait(unwanted.id)).toMatchObject({ outcome: 'incomplete', failures: [] });
    clock.jump(MINUTE);
    await fireTimer(client, wanted.id);
    blocker.end();
    expect((await engine.wait(wanted.id, { until: 'done' })).outcome).toBe('unverified');
    expect(paid).toEqual(['wanted']);
    expect(await typesOf(engine, wanted.id)).not.toContain('effect.uncertain');
  });

  it('starts and reads runs with no worker, and lets an expiry beat a decision that waited', async ({
    expect,
    open,
    client: temporal,
    clock,
  }) => {
    const workflows = [
      flow({ review: ask({ expires: MINUTE }) }),
      flow({ pay: write(() => 1, { timeout: MINUTE }) }, { name: 'paying' }),
    ];
    const client = await open(workflows, { worker: 'none' });
    const [{ id, waitingFor }, paying] = [await client.start('flow'), await client.start('paying')];
    await expect.poll(async () => (await client.approvals()).items).toMatchObject([{ runId: id }]);
    expect((await client.wait(id, { until: 'done', timeout: 0 })).status).toBe('waiting');
    const decided = client.decide(waitingFor[0].id, { decision: 'approve' }).catch(({ code }) => code);
    clock.jump(MINUTE);
    await open(workflows);
    expect(await decided).toBe('approval_closed');
    await fireTimer(temporal, id);
    expect((await client.wait(id)).error.code).toBe('approval_expired');
    expect((await client.wait(paying.id)).outcome).toBe('unverified');
    expect(await typesOf(client, paying.id)).not.toContain('effect.uncertain');
  });

  it('strands a run after a deploy, and carries it on after a migration', async ({ expect, open }) => {
    const old = flow({ before: until('GO') });
    const client = await open(old, { worker: 'none' });
    const { id } = await client.start('flow');
    await expect.poll(async () => (await client.runs()).items).toHaveLength(1);
    const second = await open(flow({ after: until('GO') }));
    await expect.poll(async () => (await client.runs({ needs: 'migration' })).items).toMatchObject([{ id }]);
    await expect(second.send(id, { type: 'GO' })).rejects.toMatchObject({ code: 'needs_migration' });
    await second.close();

    await open(flow({ after: until('GO') }, { migrate: ({ context }) => ({ state: 'after', context }) }));
    await expect.poll(async () => (await client.get(id)).state).toBe('after');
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
    schedule,
    nextTick,
  }) => {
    const input = ({ scheduledAt, previous }) => ({
      at: scheduledAt.toISOString(),
      previous: previous?.id ?? null,
    });
    const engine = await open(
      flow({ echo: work() }, { schedule: { cron: HOURLY, timezone: 'Europe/Paris', input } }),
    );
    const [{ next }] = await engine.schedules();
    const { nextActionTimes } = (await schedule.describe()).info;
    expect(nextActionTimes.slice(0, 5).map((date) => date.toISOString())).toEqual(next);

    const first = await engine.wait(`flow:schedule@${await nextTick()}`);
    const second = await engine.wait(`flow:schedule@${await nextTick()}`);
    expect([first, second]).toMatchObject([
      { scheduledAt: next[0], output: { at: next[0], previous: null } },
      { scheduledAt: next[1], output: { at: next[1], previous: first.id } },
    ]);
    const recent = [{ runId: second.id }, { runId: first.id }];
    expect(await engine.pauseSchedule('flow')).toMatchObject({ paused: true, next: [], recent });

    expect((await schedule.describe()).state.paused).toBe(true);
    await schedule.unpause();
    expect(await engine.schedules()).toMatchObject([{ paused: false }]);
    await engine.close();
    await schedule.delete();
  });

  it('skips a tick that overlaps, and stays silent once its schedule is removed', async ({
    expect,
    open,
    schedule,
    nextTick,
  }) => {
    const steps = { gate: until('GO') };
    const first = await open(flow(steps, { schedule: { cron: HOURLY, timezone: 'UTC' } }));
    const { id } = await first.get(`flow:schedule@${await nextTick()}`);
    await nextTick();
    const recent = [{ skipped: expect.stringMatching(/^overlap/) }, { runId: id }];
    expect(await first.schedules()).toMatchObject([{ recent }]);
    await first.close();

    const second = await open(flow(steps));
    await second.send(id, { type: 'GO' });
    const ignored = `flow:schedule@${await nextTick()}`;
    await expect(second.get(ignored)).rejects.toMatchObject({ code: 'run_not_found' });
    await expect.poll(async () => (await second.runs()).items).toMatchObject([{ id }]);
    expect(await second.schedules()).toEqual([]);
    await schedule.delete();
  });
});
