import { hostname } from 'node:os';
import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { Logger } from '../../core/logger.ts';
import { toConcurrency } from '../options.ts';
import { activitiesOf, AfterCommit } from './activities.ts';
import type { Host } from './host.ts';
import type { Schedules } from './schedules.ts';
import { TaskRunner } from './tasks.ts';

export type RunningWorker = {
  /** Throws if the worker has died. */
  check(): void;
  close(grace: number): Promise<void>;
};

const MAX_ACTIVITIES = 100_000;
const HEARTBEAT_THROTTLE_MS = 100;
// How long the last reports may take, once the grace is over.
const LAST_REPORTS_MS = 5000;

let bundle: Promise<{ code: string }> | undefined;

/** Built once for a process, from the source beside this file: TypeScript here, JavaScript once published. */
function workflowBundle(): Promise<{ code: string }> {
  const pathOf = (name: string): string =>
    fileURLToPath(new URL(`sandbox/${name}${extname(import.meta.url)}`, import.meta.url));
  return (bundle ??= bundleWorkflowCode({
    workflowsPath: pathOf('workflows'),
    preloadModules: [pathOf('preload')],
    logger: new DefaultLogger('ERROR'),
  }));
}

/** By default the SDK prints to the console, and stops its workers on SIGTERM, ahead of `close`. */
function installRuntime(logger: Logger): void {
  const forward = new DefaultLogger('WARN', ({ message, meta }) => {
    // Hooks log their own failures.
    if (message !== 'Activity failed' || meta?.activityType !== 'hook') {
      logger.warn(
        { error: meta?.error?.message ?? meta?.error, workflowId: meta?.workflowId },
        `Temporal: ${message}`,
      );
    }
  });
  try {
    const telemetryOptions = { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } } as const;
    Runtime.install({ logger: forward, shutdownSignals: [], telemetryOptions });
  } catch {
    // A process has one runtime, and the first to install it decides.
  }
}

export async function startWorker(host: Host, schedules: Schedules): Promise<RunningWorker> {
  const { address, tls, apiKey, namespace, taskQueue, codec } = host.settings;
  installRuntime(host.options.logger);
  const tasks = new TaskRunner(host);
  const afterCommit = new AfterCommit(host);
  const code = await workflowBundle();
  const connection = await host.server.call(() => NativeConnection.connect({ address, tls, apiKey }));
  let worker: Worker;
  try {
    worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      identity: `keelson-${host.mode} ${process.pid}@${hostname()}`,
      workflowBundle: code,
      dataConverter: { payloadCodecs: [codec] },
      // The default serves any activity type, so the type can carry the step's name.
      activities: { ...activitiesOf(host, schedules, afterCommit), default: tasks.activity },
      maxConcurrentActivityTaskExecutions: Math.min(toConcurrency(host.options).tasks, MAX_ACTIVITIES),
      // heartbeats.ts paces them, and the SDK must not hold back one that fetches a cancellation.
      maxHeartbeatThrottleInterval: HEARTBEAT_THROTTLE_MS,
      stickyQueueScheduleToStartTimeout: '3s',
      shutdownGraceTime: '1d',
    });
  } catch (error) {
    await connection.close();
    throw host.server.toKeelsonError(error);
  }

  let crash: unknown;
  const running = worker.run().catch((error: unknown) => {
    crash = error;
    host.report('The Temporal worker has stopped', error);
  });
  return {
    check() {
      if (crash) throw host.server.toKeelsonError(crash);
    },
    async close(grace) {
      const { clock } = host.options;
      const within = (ms: number): Promise<boolean> =>
        new Promise((resolve) => {
          const cancel = clock.after(ms, () => resolve(false));
          void running.then(() => resolve(true)).finally(cancel);
        });
      if (worker.getState() === 'RUNNING') worker.shutdown();
      tasks.interrupt(false);
      await within(grace);
      host.graceOver.abort();
      tasks.interrupt(true);
      const stopped = await within(LAST_REPORTS_MS);
      const closed = running.then(() => connection.close()).catch(() => {});
      // If the server is unreachable the worker may take much longer, and its activities time out by themselves.
      if (stopped) await Promise.all([afterCommit.close(), closed]);
    },
  };
}
