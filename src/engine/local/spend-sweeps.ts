import { periodOf } from '../../core/spend.ts';
import type { Host } from './host.ts';
import { inBatches, PAGE, SWEEP_MS } from './sweep.ts';
import type { Writer } from './writer.ts';

/**
 * A run that waits for `spend` is woken by the store's answer, which a batch can hold up for a day. So at start-up, when
 * the limits may be new, and in each new period, every such run is made to claim under the limits of now.
 */
export function startSpendSweeps(host: Host, writer: Writer): void {
  let periods: string | undefined;
  let sweepsLeft = 0;

  async function waitingRuns(): Promise<{ readonly id: string }[]> {
    const runs: { readonly id: string }[] = [];
    let cursor: string | null | undefined;
    while (cursor !== null && host.phase === 'open') {
      const { items, next } = await host.store.runs({ awaitsSpend: true, limit: PAGE, cursor });
      for (const { id, workflow } of items) if (host.catalog.find(workflow)) runs.push({ id });
      cursor = next;
    }
    return runs.toReversed();
  }

  function claimAnew({ id }: { readonly id: string }): Promise<unknown> {
    return new Promise((done) => {
      writer.submit(
        id,
        { retryOnOutage: true, done, apply: (builder, at) => builder.apply({ type: 'tick' }, at) },
        true,
      );
    });
  }

  async function sweep(): Promise<void> {
    try {
      const current = (host.options.spend ?? []).map((limit) => periodOf(limit, host.now())).join();
      // The second finds a claim of the old period that was still being committed during the first.
      if (current !== periods) [periods, sweepsLeft] = [current, 2];
      if (sweepsLeft === 0) return;
      const runs = await waitingRuns();
      for (let from = 0; from < runs.length; from += PAGE)
        await inBatches(host, runs.slice(from, from + PAGE), claimAnew);
      sweepsLeft--;
    } finally {
      host.after(SWEEP_MS, start, true);
    }
  }

  function start(): void {
    if (host.phase === 'open') host.background('Waking the runs that wait for spend failed', sweep);
  }
  if (host.store.shared) start();
}
