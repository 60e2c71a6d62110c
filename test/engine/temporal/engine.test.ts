import { createTemporalEngine } from 'keelson/temporal';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Host } from '../../../src/engine/temporal/host.ts';
import { RevisionBuilder } from '../../../src/engine/temporal/revision-builder.ts';
import { Server } from '../../../src/engine/temporal/server.ts';
import { ask, flow, gate, work } from '../../support/engine-flows.ts';
import { describeTemporal, freshQueue } from '../../support/temporal.ts';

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
