import { isKeelsonError } from '../../core/errors.ts';
import type { StoreFilter } from '../../core/store.ts';
import type { Workflow } from '../../core/workflow.ts';
import { fit } from '../../kernel/upgrade.ts';
import type { Host } from './host.ts';
import { inBatches, PAGE, SWEEP_MS } from './sweep.ts';
import type { Worker } from './worker.ts';

/**
 * Upgrades stored runs to the loaded workflows. Outdated runs are visited only at start-up, so that old and new
 * workers do not flip them back and forth. Stranded runs are polled, but written only if they can resume.
 */
export function startUpgrades(host: Host, worker: Worker): void {
  const outdated = new Set(host.catalog.workflows);
  // Stranded runs that this code cannot resume, with their `updatedAt`. They are skipped until that changes.
  const unfixable = new Map<string, string>();

  async function visit(workflow: Workflow, filter: StoreFilter): Promise<void> {
    let cursor: string | null | undefined;
    while (cursor !== null && host.phase === 'open') {
      const page = await host.store.runs({ ...filter, workflow: workflow.name, limit: PAGE, cursor });
      const runs = page.items.filter(({ id, updatedAt }) => unfixable.get(id) !== updatedAt);
      await inBatches(host, runs, ({ id, updatedAt }) => upgrade(workflow, id, updatedAt));
      cursor = page.next;
      await new Promise((resolve) => setImmediate(resolve));
    }
  }

  async function upgrade(workflow: Workflow, id: string, updatedAt: string): Promise<void> {
    try {
      const { run } = (await host.loader.load(id)).doc;
      const { verdict, reason } = fit(workflow, run);
      if (verdict === 'newer' || (verdict === 'stranded' && run.stranded !== undefined)) {
        unfixable.set(id, updatedAt);
        if (verdict === 'stranded' && reason !== run.stranded && outdated.has(workflow)) updateReason(id);
      } else if (host.phase === 'open') await worker.refresh(id, true);
    } catch (error) {
      if (!isKeelsonError(error) || error.code === 'store_unavailable') throw error;
      if (error.code === 'run_corrupt' || error.code === 'wrong_key') worker.poller.quarantine(id, error);
    }
  }

  function updateReason(id: string): void {
    worker.writer.submit(id, {
      retryOnOutage: true,
      apply: (builder, at) => builder.apply({ type: 'tick', deployed: true }, at),
    });
  }

  async function sweep(): Promise<void> {
    try {
      await new Promise((resolve) => setImmediate(resolve));
      for (const workflow of host.catalog.workflows) {
        if (outdated.has(workflow)) await visit(workflow, { outdatedBy: workflow.chart.hash });
        outdated.delete(workflow);
        await visit(workflow, { needs: 'migration' });
      }
    } finally {
      host.after(SWEEP_MS, start, true);
    }
  }

  function start(): void {
    if (host.phase === 'open') host.background('Upgrading stored runs failed', sweep);
  }
  start();
}
