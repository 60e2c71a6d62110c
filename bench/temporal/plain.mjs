// Temporal without Keelson: ordinary activities, and the SDK's defaults but for the two that Keelson changes for speed.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from '@temporalio/worker';
import { AT_ONCE, STEPS } from '../contenders/work.mjs';

const activities = {
  increment: async ({ count }) => ({ count: count + 1 }),
  double: async (item) => item * 2,
};

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));
let bundle;

export async function openPlain(address, taskQueue) {
  bundle ??= await bundleWorkflowCode({
    workflowsPath: pathOf('plain-workflows.mjs'),
    // No stack trace for each promise, as in Keelson's sandbox.
    preloadModules: [pathOf('../../dist/src/engine/temporal/sandbox/preload.js')],
    logger: new DefaultLogger('ERROR'),
  });
  const client = new Client({ connection: await Connection.connect({ address }) });
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle: bundle,
    activities,
    maxConcurrentActivityTaskExecutions: 1000,
  });
  const running = worker.run();
  return {
    run: (flow, input) =>
      client.workflow.execute(flow, {
        workflowId: randomUUID(),
        taskQueue,
        args: [input, { steps: STEPS, atOnce: AT_ONCE }],
      }),
    async close() {
      worker.shutdown();
      await running;
      await Promise.all([connection.close(), client.connection.close()]);
    },
  };
}
