import type { RunSummary } from '../../../src/core/run.ts';

/** Its key, unless the studio made that up. */
export function runName({ id, key }: RunSummary): string {
  return key === null || key.startsWith('studio-') ? id : key;
}
