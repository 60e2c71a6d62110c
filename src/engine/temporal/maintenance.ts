import type { Chart } from '../../core/chart.ts';
import type { Workflow } from '../../core/workflow.ts';
import { fit } from '../../kernel/upgrade.ts';
import type { Host } from './host.ts';
import { executions, latestOf, summaryOf, tagged } from './lists.ts';
import { ATTRIBUTES, MESSAGE_SIGNAL, type RunMessage } from './protocol.ts';
import { STATUS } from './server.ts';
import { tag } from './visibility.ts';

// A worker polls at least once a minute.
const POLLER_MS = 70_000;

/** A chart is stored again for each key, so that an earlier key can be dropped. */
const chartId = ({ settings }: Host, hash: string, key: string | undefined): string =>
  `keelson-chart/${settings.taskQueue}/${hash}${key ? `/${key}` : ''}`;

/** Throws `wrong_key` unless this process has the key that the task queue was last opened with, and records its own. */
export async function checkKeys(host: Host): Promise<void> {
  const { taskQueue, codec } = host.settings;
  const workflowId = `keelson-key/${taskQueue}`;
  const [first] = codec.cipher.ids;
  const last = await host.history.argument<string>(workflowId);
  if (first === undefined || first === last || host.catalog.workflows.length === 0) return;
  const options = {
    workflowId,
    taskQueue,
    args: [first],
    workflowIdConflictPolicy: 'TERMINATE_EXISTING' as const,
  };
  await host.server.call(({ workflow }) => workflow.start('keelsonChart', options));
}

/** Call it before any start or upgrade can refer to the charts. */
export async function storeCharts(host: Host): Promise<void> {
  const { taskQueue, codec } = host.settings;
  const store = ({ chart }: Workflow): Promise<unknown> =>
    host.server.unless(STATUS.exists, ({ workflow }) =>
      workflow.start('keelsonChart', {
        workflowId: chartId(host, chart.hash, codec.cipher.ids[0]),
        taskQueue,
        args: [chart],
      }),
    );
  await Promise.all(host.catalog.workflows.map(store));
}

export async function storedChart(host: Host, hash: string): Promise<Chart | undefined> {
  if (!/^[\w-]{1,64}$/.test(hash)) return undefined;
  for (const key of [...host.settings.codec.cipher.ids, undefined]) {
    const chart = await host.history.argument<Chart>(chartId(host, hash, key));
    if (chart) return chart;
  }
  return undefined;
}

/** Whether a `worker: 'all'` process has polled the task queue recently. */
export async function hasWorker(host: Host): Promise<boolean> {
  const { namespace, taskQueue: name } = host.settings;
  const { pollers } = await host.server.call(({ workflowService }) =>
    workflowService.describeTaskQueue({ namespace, taskQueue: { name } }),
  );
  return pollers.some(
    ({ identity, lastAccessTime }) =>
      identity?.startsWith('keelson-all ') && Date.now() - Number(lastAccessTime?.seconds) * 1000 < POLLER_MS,
  );
}

/**
 * Sends a tick to each stranded run that this code can resume, and with `outdated` to those on another chart.
 * `unfixable` holds the `updatedAt` of the runs that it cannot resume, which are skipped until that changes.
 */
export async function upgradeRuns(
  host: Host,
  outdated: boolean,
  unfixable: Map<string, string>,
): Promise<void> {
  for (const workflow of host.catalog.workflows) {
    const stranded = tagged(tag('needs', 'migration'));
    const other = `${ATTRIBUTES.tags.name} != '${tag('chart', workflow.chart.hash)}'`;
    const where = [tagged(tag('workflow', workflow.name)), outdated ? `(${stranded} OR ${other})` : stranded];
    for await (const info of executions(host, ["ExecutionStatus = 'Running'", ...where])) {
      if (host.closing.signal.aborted) return;
      const listed = await summaryOf(host, info);
      if (listed?.workflow !== workflow.name || listed.status === 'done') continue;
      const run =
        unfixable.get(listed.id) === listed.updatedAt ? undefined : (await latestOf(host, info))?.doc.run;
      if (!run) continue;
      const { verdict } = fit(workflow, run);
      if (verdict === 'newer' || (verdict === 'stranded' && run.stranded !== undefined)) {
        unfixable.set(listed.id, listed.updatedAt);
        continue;
      }
      const tick: RunMessage = { type: 'tick' };
      await host.server.unless(STATUS.notFound, (client) =>
        client.workflow.getHandle(info.workflowId).signal(MESSAGE_SIGNAL, tick),
      );
    }
  }
}

/** Deletes the runs that ended before `time` and have no pending activity. Returns how many. */
export async function pruneRuns(host: Host, time: number): Promise<number> {
  const { namespace } = host.settings;
  const done = `(${tagged(tag('status', 'done'))} OR ExecutionStatus = 'Terminated')`;
  let count = 0;
  for await (const info of executions(host, [done, `${ATTRIBUTES.createdAt.name} < ${Math.floor(time)}`])) {
    const { workflowId } = info;
    const cursor = await latestOf(host, info);
    if (!cursor?.doc.run.ended || cursor.doc.run.updatedAt >= time) continue;
    const described = await host.server.unless(STATUS.notFound, ({ workflow }) =>
      workflow.getHandle(workflowId).describe(),
    );
    if (!described || described.raw.pendingActivities?.length) continue;
    const chain: string[] = [];
    for await (const { execution } of host.history.executions(workflowId, cursor.execution))
      chain.push(execution);
    // Oldest first: what is left after a failure can still be found.
    for (const runId of chain.reverse()) {
      await host.server.unless(STATUS.notFound, ({ workflowService }) =>
        workflowService.deleteWorkflowExecution({ namespace, workflowExecution: { workflowId, runId } }),
      );
    }
    count++;
  }
  return count;
}
