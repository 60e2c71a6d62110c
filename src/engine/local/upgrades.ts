import { isKeelsonError } from '../../core/errors.ts';
import type { StoreFilter } from '../../core/store.ts';
import type { Workflow } from '../../core/workflow.ts';
import { fit } from '../../kernel/upgrade.ts';
import { load } from './document.ts';
import type { Host } from './host.ts';
import type { Worker } from './worker.ts';

const PAGE = 100;
const AGAIN_MS = 30_000;

/**
 * Brings stored runs up to this code. Outdated runs are visited once, at start-up, so that old and new
 * workers do not take turns. Stranded ones are visited again and again, but changed only if they can go on.
 */
export function startUpgrades(host: Host, worker: Worker): void {
  const outdated = new Set(host.catalog.workflows);
  // The `updatedAt` of each stranded run that this code cannot help either.
  const hopeless = new Map<string, string>();

  async function visit(workflow: Workflow, filter: StoreFilter): Promise<void> {
    let cursor: string | null | undefined;
    while (cursor !== null && host.phase === 'open') {
      const page = await host.store.runs({ ...filter, workflow: workflow.name, limit: PAGE, cursor });
      const runs = page.items.filter(({ id, updatedAt }) => hopeless.get(id) !== updatedAt);
      await Promise.all(runs.map(({ id, updatedAt }) => upgrade(workflow, id, updatedAt)));
      cursor = page.next;
      await new Promise((resolve) => setImmediate(resolve));
    }
  }

  async function upgrade(workflow: Workflow, id: string, updatedAt: string): Promise<void> {
    try {
      const { run } = (await load(host.store, id, host.now())).doc;
      const { verdict, reason } = fit(workflow, run);
      if (verdict === 'newer' || (verdict === 'stranded' && run.stranded !== undefined)) {
        hopeless.set(id, updatedAt);
        if (verdict === 'stranded' && reason !== run.stranded && outdated.has(workflow)) restate(id);
      } else if (host.phase === 'open') await worker.look(id, true);
    } catch (error) {
      if (!isKeelsonError(error) || error.code === 'store_unavailable') throw error;
      if (error.code === 'run_corrupt') worker.poller.shelve(id, error);
    }
  }

  function restate(id: string): void {
    worker.writer.submit(id, {
      kept: true,
      apply: (edit, at) => edit.take({ type: 'tick', deployed: true }, at),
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
      host.after(AGAIN_MS, start, true);
    }
  }

  function start(): void {
    if (host.phase === 'open') host.background('Upgrading stored runs failed', sweep);
  }
  start();
}
