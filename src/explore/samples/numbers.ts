import type { Checks } from './checks.ts';
import type { Literals } from './clues.ts';

// For thresholds that a guard's source does not show, such as a constant from another file.
const FAR = 1_000_000;
const LADDER = [
  0.1, 0.3, 0.5, 0.7, 0.9, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 5000, 10_000, 100_000, 1e9,
];

/** Candidates for a number, the most ordinary first. The schema has the last word. */
export function numbers(checks: Checks, literals: Literals | undefined, wide: boolean): number[] {
  const { min, max, step = checks.integer ? 1 : undefined } = checks;
  const gap = step ?? (max !== undefined && min !== undefined && max - min <= 1 ? (max - min) / 100 : 0.01);
  const inside = min === undefined ? (max ?? 2) - 1 : max === undefined ? min + 1 : (min + max) / 2;
  const points = literals?.numbers ?? [];
  const between = points.slice(1).map((point, index) => (point + (points[index] ?? point)) / 2);
  const tenths =
    min === undefined || max === undefined
      ? []
      : [1, 2, 3, 4, 6, 7, 8, 9].map((n) => min + ((max - min) * n) / 10);
  return [
    ...(max !== undefined && max <= 1
      ? [inside, 1]
      : [1, inside].slice(0, min !== undefined && min >= 1 ? 2 : 1)),
    0,
    ...(min === undefined ? [-1] : [min, min + gap]),
    ...(max === undefined ? [] : [max, max - gap]),
    ...points.flatMap((point) => [point, point - gap, point + gap]),
    ...between,
    inside,
    ...(literals && max === undefined ? [FAR] : []),
    ...(wide ? [...LADDER, ...tenths, -FAR] : []),
  ].map((value) => tidy(step ? Math.round(value / step) * step : value));
}

/** Drops the noise of binary fractions, and the sign of -0. */
function tidy(value: number): number {
  return Number.isInteger(value) ? value + 0 : Number(value.toPrecision(12));
}
