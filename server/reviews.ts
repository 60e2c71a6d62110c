import type { Prices } from '../src/core/cost.ts';
import { memoize } from '../src/core/memoize.ts';
import type { Workflow } from '../src/core/workflow.ts';
import { runAsync } from '../src/explore/pausable.ts';
import type { Review } from '../src/explore/review.ts';
import type { Path } from '../src/explore/types.ts';

const reviews = new WeakMap<Prices, WeakMap<Workflow, Promise<Review>>>();
const paths = new WeakMap<Review, Promise<Path[]>>();

/** The search can take seconds, so it is made when first asked for, only once, and between other work. */
export function reviewOf(workflow: Workflow, prices: Prices): Promise<Review> {
  const known = memoize(reviews, prices, () => new WeakMap<Workflow, Promise<Review>>());
  return memoize(known, workflow, async () => {
    const { reviewing } = await import('../src/explore/review.ts');
    return runAsync(reviewing(workflow, { prices }));
  });
}

export function pathsOf(review: Review): Promise<Path[]> {
  return memoize(paths, review, () => runAsync(review.exploration.findPaths()));
}
