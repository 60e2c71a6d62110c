import { isoTime } from '../../core/clock.ts';
import { isKeelsonError } from '../../core/errors.ts';
import type { RunSummary } from '../../core/run.ts';
import { periodOf } from '../../core/spend.ts';
import { awaitsOutdatedSpend } from '../../kernel/spend.ts';
import type { Host } from './host.ts';
import { inBatches, PAGE, SWEEP_MS } from './sweep.ts';
import type { Worker } from './worker.ts';

type Waiting = Pick<RunSummary, 'id' | 'updatedAt'>;

/**
 * A run that waits for `spend` is woken by the store's answer, which a batch can hold up for a day. So sweeps visit those
 * runs, and one that has claimed under an earlier period or a lower limit claims anew.
 */
export function startSpendSweeps(host: Host, worker: Worker): void {
  let periods = '';
  // The `updatedAt` of each run whose claims were current in these periods. It is skipped until either changes.
  let current = new Map<string, string>();

  async function oldestFirst(): Promise<Waiting[]> {
    const runs: Waiting[] = [];
    let cursor: string | null | undefined;
    while (cursor !== null && host.phase === 'open') {
      const { items, next } = await host.store.runs({ awaitsSpend: true, limit: PAGE, cursor });
      for (const { id, workflow, updatedAt } of items)
        if (host.catalog.find(workflow)) runs.push({ id, updatedAt });
      cursor = next;
    }
    return runs.toReversed();
  }

  async function visit({ id }: Waiting): Promise<void> {
    const stored = await worker.refresh(id, true);
    if (isKeelsonError(stored)) return;
    const { run } = stored.doc;
    if (!awaitsOutdatedSpend({ run, shared: host.sharing, now: host.now() }))
      current.set(id, isoTime(run.updatedAt));
  }

  async function sweep(): Promise<void> {
    try {
      const before = periods;
      periods = (host.options.spend ?? []).map((limit) => periodOf(limit, host.now())).join();
      if (periods !== before) current.clear();
      const waiting = await oldestFirst();
      const known = waiting.filter(({ id, updatedAt }) => current.get(id) === updatedAt);
      current = new Map(known.map(({ id, updatedAt }) => [id, updatedAt]));
      const runs = waiting.filter(({ id }) => !current.has(id));
      for (let from = 0; from < runs.length && host.phase === 'open'; from += PAGE)
        await inBatches(host, runs.slice(from, from + PAGE), visit);
    } finally {
      // A period begins on a whole minute, so one sweep falls on its start.
      host.after(SWEEP_MS - (host.now() % SWEEP_MS), start, true);
    }
  }

  function start(): void {
    if (host.phase === 'open') host.background('Waking the runs that wait for spend failed', sweep);
  }
  if (host.store.shared) start();
}
