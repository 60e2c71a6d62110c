import { once } from 'node:events';
import { Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../../src/core/clock.ts';
import { Pacer } from '../../../src/engine/temporal/pacer.ts';
import { ask, each, flow, gate, heldCalls, until, work } from '../../support/engine-flows.ts';
import { describeTemporal, freshQueue, temporalClient } from '../../support/temporal.ts';

const HOUR = 3_600_000;

describeTemporal('what a run costs on Temporal', () => {
  const held = { cancel: heldCalls(), terminate: heldCalls(), kept: heldCalls(), paced: heldCalls() };
  const clock = { ...systemClock };
  const stale = heldCalls();
  const heartbeats = [];
  let engine, client;

  beforeAll(async () => {
    const create = Worker.create.bind(Worker);
    const count = (context) => {
      const { heartbeat, info } = context;
      context.heartbeat = () => (heartbeats.push(info.workflowExecution.workflowId), heartbeat());
      return {};
    };
    const spy = vi
      .spyOn(Worker, 'create')
      .mockImplementation((options) => create({ ...options, interceptors: { activity: [count] } }));
    const steps = { one: work(), two: work(), three: work() };
    const workflows = [
      ...Object.entries(held).map(([name, { run }]) => flow({ slow: work(run) }, { name })),
      flow(steps, { name: 'plain' }),
      flow(steps, { name: 'labelled', labels: ({ last }) => (last ? [`order:${last}`] : []) }),
      flow({ ...steps, four: each(ask()) }, { name: 'asking' }),
      flow({ slow: work(stale.run), rest: until('GO') }, { name: 'stale' }),
    ];
    // No regular heartbeat is due within a test.
    engine = await freshQueue()({ workflows, clock, lease: HOUR });
    spy.mockRestore();
    client = await temporalClient();
  });
  afterAll(() => Promise.all([engine.close({ grace: 0 }), client.connection.close()]));

  test('a step hears that it was stopped by one early heartbeat, and others send none', async () => {
    const begin = async (name) => ({ id: (await engine.start(name)).id, call: await held[name].call(0) });
    const [kept, cancelled, terminated] = [
      await begin('kept'),
      await begin('cancel'),
      await begin('terminate'),
    ];
    const aborted = [cancelled, terminated].map(({ call }) => once(call.ctx.signal, 'abort'));
    await engine.cancel(cancelled.id);
    await client.workflow.getHandle(terminated.id).terminate();
    await Promise.all(aborted);
    expect(new Set(heartbeats)).toEqual(new Set([cancelled.id, terminated.id]));
    kept.call.end('done');
    expect((await engine.wait(kept.id)).output).toBe('done');
  });

  test.for([
    ['plain', 10],
    ['labelled', 1],
    ['asking', 1],
  ])('a working run that is %s is listed again after %i s', async ([name, seconds]) => {
    const { id } = await engine.wait((await engine.start(name, [7])).id);
    const timers = (await client.workflow.getHandle(id).fetchHistory()).events.flatMap(
      (event) => event.timerStartedEventAttributes?.startToFireTimeout ?? [],
    );
    // The first timer is the time budget's.
    expect(Number(timers[1].seconds)).toBe(seconds);
  });

  test('a wait whose reads are held back still returns when its run ends', async () => {
    const paused = gate();
    const reserve = vi.spyOn(Pacer.prototype, 'reserve').mockImplementation(() => (paused.open(), HOUR));
    onTestFinished(() => reserve.mockRestore());
    const waiting = engine.wait((await engine.start('paced')).id);
    await paused.opened;
    (await held.paced.call(0)).end('done');
    expect((await waiting).output).toBe('done');
  });

  test('a wait whose reads are held back catches up before its timeout', async () => {
    const paused = gate();
    const reserve = vi.spyOn(Pacer.prototype, 'reserve').mockImplementation(() => (paused.open(), HOUR));
    onTestFinished(() => reserve.mockRestore());
    const { id } = await engine.start('stale');
    const after = vi.spyOn(clock, 'after');
    onTestFinished(() => after.mockRestore());
    const waiting = engine.wait(id, { timeout: 5 * HOUR });
    await paused.opened;
    (await stale.call(0)).end('done');
    const [, nearTimeout] = after.mock.calls.find(([ms]) => ms === 5 * HOUR - 2000);
    nearTimeout();
    expect((await waiting).state).toBe('rest');
  });
});
