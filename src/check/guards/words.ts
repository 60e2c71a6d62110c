import type { ChartGuard } from '../../core/chart.ts';
import { memoize } from '../../core/memoize.ts';

const known = new WeakMap<ChartGuard, ReadonlySet<string>>();
const NONE: ReadonlySet<string> = new Set();

/** The names in a guard's source and parameters. */
export function wordsIn(guard: ChartGuard | undefined): ReadonlySet<string> {
  if (!guard) return NONE;
  return memoize(known, guard, () => {
    const { source = '', params = '', operands = [] } = guard;
    const own = `${source} ${params}`.match(/[\p{ID_Continue}$]+/gu) ?? [];
    return new Set([...own, ...operands.flatMap((operand) => [...wordsIn(operand)])]);
  });
}

/** A function that takes only `{ event }` cannot hand the context to another. */
const TAKES_ONLY_EVENT = /^[^(=]*\(\s*(\{\s*event\s*(:\s*(\w+|\{[^{}]*\}))?\s*,?\s*\}\s*)?[,)]/;

export function mayReadContext(guard: ChartGuard | undefined): boolean {
  if (!guard || guard.failedWith) return false;
  const { source = '', params, operands } = guard;
  // Its parameters may be computed from the context.
  return operands?.some(mayReadContext) ?? (params !== undefined || !TAKES_ONLY_EVENT.test(source));
}
