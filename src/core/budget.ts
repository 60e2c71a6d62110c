import { type Duration, milliseconds } from './duration.ts';
import { KeelsonError } from './errors.ts';

/** What one run, with all its children, may use. `Infinity` lifts a limit. */
export type Budget = {
  /** Dollars. Default 5. */
  readonly usd?: number;
  /** Default 500. */
  readonly modelCalls?: number;
  /** Default 10,000. */
  readonly steps?: number;
  /** Time that passes while any step runs, not while the run waits. Default 20 minutes. */
  readonly time?: Duration;
  /** Input and output together. No default. */
  readonly tokens?: number;
};

/** A budget with its defaults filled in. `null` is no limit, and `time` is in milliseconds. */
export type Limits = { readonly [name in keyof Budget]-?: number | null };

const DEFAULTS: Limits = { usd: 5, modelCalls: 500, steps: 10_000, time: 1_200_000, tokens: null };

export function toLimits(
  budget: Budget = {},
  base: Limits = DEFAULTS,
  code: 'invalid_workflow' | 'invalid_request' = 'invalid_workflow',
): Limits {
  if (typeof budget !== 'object' || budget === null) {
    throw new KeelsonError(
      code,
      `budget must be an object, such as { usd: 1 }, not ${JSON.stringify(budget)}.`,
    );
  }
  const limits: Record<string, number | null> = {};
  for (const [name, value] of Object.entries(budget)) {
    if (!Object.hasOwn(DEFAULTS, name)) {
      throw new KeelsonError(code, `budget.${name} is not a limit. Use ${Object.keys(DEFAULTS).join(', ')}.`);
    }
    if (value === undefined) continue;
    if (value === Infinity) limits[name] = null;
    else if (name === 'time') limits[name] = milliseconds(value, 'budget.time', code);
    else if (typeof value === 'number' && value >= 0) limits[name] = value;
    else
      throw new KeelsonError(
        code,
        `budget.${name} must be a number, 0 or more, not ${JSON.stringify(value)}.`,
      );
  }
  return { ...base, ...limits };
}
