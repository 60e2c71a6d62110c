import { createTemporalEngine } from 'keelson/temporal';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Host } from '../../../src/engine/temporal/host.ts';
import { RevisionBuilder } from '../../../src/engine/temporal/revision-builder.ts';
import { Server } from '../../../src/engine/temporal/server.ts';
import { ask, flow, gate, work } from '../../support/engine-flows.ts';
import { describeTemporal, fireTimer, freshQueue, temporalClient } from '../../support/temporal.ts';

test.for([
  { options: { taskqueue: 'billing' }, message: /"taskqueue" is not an option.*taskQueue/ },
  { options: { onAproval() {} }, message: /"onAproval" is not an option.*onApproval/ },
  { options: { store: {} }, message: /"store" is not an option/ },
])('$options is refused before it connects', async ({ options, message }) => {
  await expect(createTemporalEngine({ workflows: [], address: '', ...options })).rejects.toMatchObject({
    code: 'invalid_config',
    message: expect.stringMatching(message),
  });
});

test('a failure is logged once while it lasts, and again when it comes back', async () => {
  const logger = { error: vi.fn() };
  const host = new Host({ logger }, {});
  const fail = () => Promise.reject(new Error('away'));
  for (const chore of [fail, fail, async () => {}, fail]) await host.background('A chore failed', chore);
  expect(logger.error).toHaveBeenCalledTimes(2);
});

describeTemporal('opening an engine on Temporal', () => {
  test('takes the maxBacklog of a configuration written for a database', async () => {
    const engine = await freshQueue()({ workflows: [], worker: 'none', maxBacklog: 10 });
    onTestFinished(() => engine.close());
    await expect(engine.health()).resolves.toBeUndefined();
  });

  test('reads an approval that an earlier release stored', async () => {
    // oxlint-disable-next-line unbound-method
    const { build } = RevisionBuilder.prototype;
    vi.spyOn(RevisionBuilder.prototype, 'build').mockImplementation(function () {
      for (const approval of build.call(this)?.doc.approvals ?? []) {
        delete approval.modelWritten;
        delete approval.failures;
      }
      return build.call(this);
    });
    onTestFinished(() => vi.restoreAllMocks());
    const announced = gate();
    const engine = await freshQueue()({ workflows: [flow({ review: ask() })], onApproval: announced.open });
    onTestFinished(() => engine.close());
    const { id } = await engine.start('flow');
    const filled = { runId: id, modelWritten: [], failures: [] };
    expect((await engine.approvals({ runId: id })).items).toMatchObject([filled]);
    expect(await announced.opened).toMatchObject(filled);
  });

  test('stands in for a worker that has gone, even if its first try fails', async () => {
    const { NativeConnection } = await import('@temporalio/worker');
    const connect = Server.connect.bind(Server);
    const poller = { identity: 'keelson-all 1@elsewhere', lastAccessTime: { seconds: Infinity } };
    vi.spyOn(Server, 'connect').mockImplementationOnce(async (settings) => {
      const server = await connect(settings);
      vi.spyOn(server.client.workflowService, 'describeTaskQueue').mockResolvedValueOnce({
        pollers: [poller],
      });
      return server;
    });
    vi.spyOn(Host.prototype, 'sleep').mockResolvedValueOnce().mockResolvedValueOnce();
    const tries = vi.spyOn(NativeConnection, 'connect').mockRejectedValueOnce(new Error('away'));
    onTestFinished(() => vi.restoreAllMocks());

    const engine = await freshQueue()({ workflows: [flow({ echo: work() })], worker: 'own' });
    onTestFinished(() => engine.close());
    await expect.poll(() => tries.mock.calls.length).toBe(2);
    expect((await engine.wait((await engine.start('flow', 7)).id)).output).toBe(7);
  });
});

describeTemporal('a request whose workflow task Temporal rejects', () => {
  async function open() {
    const engine = await freshQueue()({ workflows: [flow({ asking: ask() })] });
    const client = await temporalClient();
    onTestFinished(() => Promise.all([engine.close(), client.connection.close()]));
    onTestFinished(() => vi.restoreAllMocks());
    const { id } = await engine.start('flow', 1);
    return { engine, client, id };
  }

  // Temporal does not let a workflow close over a message that arrived meanwhile.
  test('is applied once, when a signal overtakes the cancel that would close the run', async () => {
    const { Worker } = await import('@temporalio/worker');
    const create = Worker.create.bind(Worker);
    const [applying, signalled] = [gate(), gate()];
    vi.spyOn(Worker, 'create').mockImplementationOnce((options) => {
      async function advance(call) {
        applying.open();
        await signalled.opened;
        return options.activities.advance(call);
      }
      return create({ ...options, activities: { ...options.activities, advance } });
    });
    const { engine, client, id } = await open();

    const cancelling = engine.cancel(id);
    await applying.opened;
    await fireTimer(client, id);
    signalled.open();
    expect(await cancelling).toMatchObject({ status: 'done', error: { code: 'cancelled' } });
    expect((await engine.log(id)).filter(({ type }) => type === 'run.ended')).toHaveLength(1);
  });

  test('points to the workers, if the task keeps failing', async () => {
    const { WorkflowClient } = await import('@temporalio/client');
    const { engine, id } = await open();
    const notReady = Object.assign(new Error('9 FAILED_PRECONDITION'), {
      code: 9,
      details: '',
      metadata: {},
    });
    const executeUpdate = vi.fn().mockRejectedValue(notReady);
    vi.spyOn(WorkflowClient.prototype, 'getHandle').mockReturnValue({ executeUpdate });
    const sleep = Reflect.get(Host.prototype, 'sleep');
    vi.spyOn(Host.prototype, 'sleep').mockImplementation(async function (ms) {
      if (ms > 2000) await sleep.call(this, ms);
    });
    await expect(engine.cancel(id)).rejects.toMatchObject({
      code: 'store_unavailable',
      message: expect.stringMatching(/cannot take the request now.*workers' logs/),
    });
    const ids = executeUpdate.mock.calls.map(([, { updateId }]) => updateId);
    expect(ids).toEqual(Array(8).fill(ids[0]));
  });
});
