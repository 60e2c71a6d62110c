import type { Prices } from '../src/core/cost.ts';
import type { Workflow } from '../src/core/workflow.ts';
import type { Review } from '../src/explore/review.ts';

const reviews = new WeakMap<Prices, WeakMap<Workflow, Promise<Review>>>();

/** The search holds up the thread, so it is made when first asked for, and only once. */
export function reviewOf(workflow: Workflow, prices: Prices): Promise<Review> {
  const known = reviews.get(prices) ?? new WeakMap<Workflow, Promise<Review>>();
  const made =
    known.get(workflow) ??
    import('../src/explore/review.ts').then(({ review }) => review(workflow, { prices }));
  reviews.set(prices, known.set(workflow, made));
  return made;
}
