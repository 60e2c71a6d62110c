import { KeelsonError } from './errors.ts';

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;
const PATTERN = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/;
// About 3,000 years. A number that stands for "never" would give a time that a Date cannot hold.
const LONGEST = 1e14;

/** Milliseconds, or a string such as `'30s'`, `'1.5h'` or `'3d'`. */
export type Duration = number | `${number}${keyof typeof UNITS}`;

/** The milliseconds in `value`, or undefined if it is not a duration. */
export function parseDuration(value: unknown): number | undefined {
  if (typeof value === 'number') return Number.isFinite(value) && value >= 0 ? value : undefined;
  const match = typeof value === 'string' ? PATTERN.exec(value) : null;
  // The pattern admits only the units above.
  return match ? Math.round(Number(match[1]) * UNITS[match[2] as keyof typeof UNITS]) : undefined;
}

/** As `parseDuration`, but throws, naming the option that held the value. */
export function milliseconds(
  value: unknown,
  option: string,
  code: 'invalid_workflow' | 'invalid_request' | 'invalid_config' = 'invalid_workflow',
): number {
  const ms = parseDuration(value);
  if (ms !== undefined) return Math.min(ms, LONGEST);
  throw new KeelsonError(
    code,
    `${option} is ${JSON.stringify(value)}, which is not a duration. Use milliseconds, or a string such as '30s', '5m', '2h' or '3d'.`,
  );
}

/** The largest unit that fits, to one decimal: `3d`, `1.5h`, `250ms`. */
export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNITS).find(([, each]) => ms >= each) ?? ['ms', 1];
  return `${Math.round((ms / size) * 10) / 10}${unit}`;
}
