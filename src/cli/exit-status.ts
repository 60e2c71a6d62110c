import type { RunSummary } from '../core/run.ts';

export const EXIT = { ok: 0, failed: 1, usage: 2, incomplete: 3, waiting: 4, interrupted: 130 } as const;

export function exitStatusOf({ outcome }: RunSummary): number {
  if (outcome === null) return EXIT.waiting;
  if (outcome === 'failed') return EXIT.failed;
  return outcome === 'verified' || outcome === 'unverified' ? EXIT.ok : EXIT.incomplete;
}
