import type { EngineTerms } from '../src/check/summary/most.ts';
import type { Prices } from '../src/core/cost.ts';
import { memoize } from '../src/core/memoize.ts';
import type { Workflow } from '../src/core/workflow.ts';
import { runAsync } from '../src/explore/pausable.ts';
import type { Review } from '../src/explore/review.ts';
import type { Path } from '../src/explore/types.ts';
import type { Walk, WalkRequest } from '../src/explore/walk.ts';

const reviews = new WeakMap<Prices, WeakMap<Workflow, Promise<Review>>>();
const paths = new WeakMap<Review, Promise<Path[]>>();

/** The search can take seconds, so it is made when first asked for, only once, and between other work. */
export function reviewOf(workflow: Workflow, { prices, patience }: EngineTerms): Promise<Review> {
  const known = memoize(reviews, prices, () => new WeakMap<Workflow, Promise<Review>>());
  return memoize(known, workflow, async () => {
    const { reviewing } = await import('../src/explore/review.ts');
    return runAsync(reviewing(workflow, { prices, patience }));
  });
}

export function pathsOf(review: Review): Promise<Path[]> {
  return memoize(paths, review, () => runAsync(review.exploration.findPaths()));
}

const REST_AFTER_HANG_MS = 60_000;
const hangs = new WeakMap<Workflow, { readonly error: Error; readonly until: number }>();

/** A hang blocks the process, and a few in a row would outlast its worker's lease. So for a while it answers for the next. */
export async function walkOf(workflow: Workflow, request: WalkRequest): Promise<Walk> {
  const [{ walk }, { Hang }] = await Promise.all([
    import('../src/explore/walk.ts'),
    import('../src/explore/hangs.ts'),
  ]);
  const last = hangs.get(workflow);
  if (last && performance.now() < last.until) throw last.error;
  try {
    return walk(workflow, request);
  } catch (error) {
    if (error instanceof Hang) hangs.set(workflow, { error, until: performance.now() + REST_AFTER_HANG_MS });
    throw error;
  }
}
