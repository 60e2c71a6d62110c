import type { Prices } from '../src/core/cost.ts';
import type { Workflow } from '../src/core/workflow.ts';
import { once } from '../src/explore/once.ts';
import type { Path } from '../src/explore/path.ts';
import type { Review } from '../src/explore/review.ts';
import { inTurns } from '../src/explore/work.ts';

const reviews = new WeakMap<Prices, WeakMap<Workflow, Promise<Review>>>();
const paths = new WeakMap<Review, Promise<Path[]>>();

/** The search can take seconds, so it is made when first asked for, only once, and between other work. */
export function reviewOf(workflow: Workflow, prices: Prices): Promise<Review> {
  const known = once(reviews, prices, () => new WeakMap<Workflow, Promise<Review>>());
  return once(known, workflow, async () => {
    const { reviewing } = await import('../src/explore/review.ts');
    return inTurns(reviewing(workflow, { prices }));
  });
}

export function pathsOf(review: Review): Promise<Path[]> {
  return once(paths, review, () => inTurns(review.exploration.findPaths()));
}
