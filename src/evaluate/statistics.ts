/* Trials of one case are not independent, so every sample here is a case: the share of its trials that passed. */

/** For 95%. */
const Z = 1.959964;

export type Interval = { readonly low: number; readonly high: number };
export type Verdict = 'better' | 'worse' | 'unclear';

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * Wilson's interval with a continuity correction, without which it covers as little as 84% near 0 and 1.
 * A share between 0 and 1 varies no more than a coin with the same mean, so it holds for several trials too.
 */
export function rateInterval(rate: number, cases: number): Interval {
  const bound = (sign: 1 | -1): number => {
    const p = rate + sign / (2 * cases);
    if (sign < 0 ? p <= 0 : p >= 1) return sign < 0 ? 0 : 1;
    const spread = Z * Math.sqrt((p * (1 - p)) / cases + Z ** 2 / (4 * cases ** 2));
    return (p + Z ** 2 / (2 * cases) + sign * spread) / (1 + Z ** 2 / cases);
  };
  return { low: bound(-1), high: bound(1) };
}

/** The mean of each case's change in pass rate. The verdict is read off the interval, so the two never disagree. */
export function pairedDifference(
  changes: readonly number[],
): Interval & { readonly difference: number; readonly verdict: Verdict } {
  const total = sum(changes);
  const { low, high } = pairedInterval(changes.length, total, sum(changes.map((change) => change ** 2)));
  const verdict = low > 0 ? 'better' : high < 0 ? 'worse' : 'unclear';
  // Thirds that cancel leave a rounding error, which is no difference.
  return { difference: Math.abs(total) < 1e-9 ? 0 : total / changes.length, low, high, verdict };
}

/**
 * Bonett and Price's adjustment: one case that got better and one that got worse are added, so that few changes
 * never look like certainty. The continuity correction of one case keeps wrong verdicts under 5%.
 */
function pairedInterval(cases: number, total: number, squares: number): Interval {
  const n = cases + 2;
  const mean = total / n;
  const margin = Z * Math.sqrt(((squares + 2) / n - mean ** 2) / n) + 1 / n;
  return { low: Math.max(-1, mean - margin), high: Math.min(1, mean + margin) };
}

/** The least difference that gets a verdict: every change goes one way, spread as evenly as the trials allow. */
export function smallestDifference(cases: number, trials: number): number | null {
  for (let changed = 1; changed <= cases * trials; changed++) {
    const [each, withOneMore] = [Math.floor(changed / cases), changed % cases];
    const squares = (withOneMore * (each + 1) ** 2 + (cases - withOneMore) * each ** 2) / trials ** 2;
    if (pairedInterval(cases, changed / trials, squares).low > 0) return changed / trials / cases;
  }
  return null;
}
