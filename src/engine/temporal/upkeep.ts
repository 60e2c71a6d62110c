import type { Chart } from '../../core/chart.ts';
import type { Workflow } from '../../core/workflow.ts';
import { fit } from '../../kernel/upgrade.ts';
import type { Host } from './host.ts';
import { tag } from './listing.ts';
import { current, executions, summaryOf, tagged } from './lists.ts';
import { ATTRIBUTES, type News, NEWS_SIGNAL } from './protocol.ts';
import { STATUS } from './server.ts';

// A worker polls at least once a minute.
const POLLER_MS = 70_000;

const chartId = ({ settings }: Host, hash: string): string => `keelson-chart/${settings.taskQueue}/${hash}`;

/** Before any run can refer to them, by being started or upgraded. */
export async function keepCharts(host: Host): Promise<void> {
  const { taskQueue } = host.settings;
  const keep = ({ chart }: Workflow): Promise<unknown> =>
    host.server.unless(STATUS.exists, ({ workflow }) =>
      workflow.start('keelsonChart', { workflowId: chartId(host, chart.hash), taskQueue, args: [chart] }),
    );
  await Promise.all(host.catalog.workflows.map(keep));
}

export async function keptChart(host: Host, hash: string): Promise<Chart | undefined> {
  return /^[\w-]{1,64}$/.test(hash) ? host.history.argument(chartId(host, hash)) : undefined;
}

/** Whether a worker that is there to stay has polled the task queue lately. */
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
 * Gives a tick to each stranded run that this code can help, and with `outdated` to those under another chart.
 * `hopeless` holds the `updatedAt` of the runs that it cannot help either.
 */
export async function upgradeRuns(
  host: Host,
  outdated: boolean,
  hopeless: Map<string, string>,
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
        hopeless.get(listed.id) === listed.updatedAt ? undefined : (await current(host, info))?.doc.run;
      if (!run) continue;
      const { verdict } = fit(workflow, run);
      if (verdict === 'newer' || (verdict === 'stranded' && run.stranded !== undefined)) {
        hopeless.set(listed.id, listed.updatedAt);
        continue;
      }
      await host.server.unless(STATUS.notFound, (client) =>
        client.workflow.getHandle(info.workflowId).signal(NEWS_SIGNAL, { type: 'tick' } satisfies News),
      );
    }
  }
}

/** Deletes the runs that ended before `time` and owe nothing more. Gives how many. */
export async function pruneRuns(host: Host, time: number): Promise<number> {
  const { namespace } = host.settings;
  const done = `(${tagged(tag('status', 'done'))} OR ExecutionStatus = 'Terminated')`;
  let count = 0;
  for await (const info of executions(host, [done, `${ATTRIBUTES.createdAt.name} < ${Math.floor(time)}`])) {
    const { workflowId } = info;
    const cursor = await current(host, info);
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
