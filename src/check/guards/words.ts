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
