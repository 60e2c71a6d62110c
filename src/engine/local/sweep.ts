import { BATCH_BYTES } from './batch.ts';
import type { Host } from './host.ts';
import { storedSizes } from './memory.ts';

export const PAGE = 100;
export const SWEEP_MS = 30_000;

/** Visits a page of stored runs in order, as many at a time as one commit takes, until the engine closes. */
export async function inBatches<Run extends { readonly id: string }>(
  host: Host,
  page: readonly Run[],
  visit: (run: Run) => Promise<unknown>,
): Promise<void> {
  const runs = [...page];
  const sizes = await storedSizes(
    host.store,
    runs.map(({ id }) => id),
  );
  while (runs.length > 0 && host.phase === 'open') {
    let bytes = 0;
    const over = runs.findIndex(({ id }, index) => (bytes += sizes.get(id) ?? 0) > BATCH_BYTES && index > 0);
    await Promise.all(runs.splice(0, over < 0 ? runs.length : over).map(visit));
    await new Promise((resolve) => setImmediate(resolve));
  }
}
