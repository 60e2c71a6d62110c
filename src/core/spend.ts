import { type Claim, quotaName, type QuotaUse } from './claims.ts';
import { KeelsonError } from './errors.ts';
import { memoize } from './memoize.ts';
import { checkOptions } from './options.ts';

/** What the model calls of many runs may cost together. */
export type SpendLimit = {
  readonly usd: number;
  readonly per: 'day' | 'month';
  /** Gives each its own `usd`. Without it, all runs share one. */
  readonly by?: 'tenant' | 'workflow';
  /** Where the period begins at midnight: an IANA name. Default UTC. */
  readonly timezone?: string;
};

/** How one limit stands in its current period, such as `2027-01-31`. */
export type SpendStatus = Pick<SpendLimit, 'usd' | 'per'> & {
  readonly by: 'tenant' | 'workflow' | null;
  readonly timezone: string;
  readonly period: string;
  /** The fullest first. Under `by`, a tenant or workflow that has used nothing is not listed. */
  readonly buckets: readonly SpendBucket[];
};

/** `name` is a tenant or a workflow. It is null for all runs or, by tenant, for those that have none. */
export type SpendBucket = {
  readonly name: string | null;
  readonly spent: number;
  /** The worst case of the calls in flight, which no other call can have. */
  readonly reserved: number;
};

/** Quotas count in whole numbers, which must stay exact as JavaScript's. */
const UNITS_PER_USD = 1e9;
const MAX_USD = 5_000_000;

const calendars = new Map<string, Intl.DateTimeFormat>();

function calendarIn(timeZone = 'UTC'): Intl.DateTimeFormat {
  const parts = { timeZone, year: 'numeric', month: '2-digit', day: '2-digit' } as const;
  return memoize(calendars, timeZone, () => new Intl.DateTimeFormat('en', parts));
}

/** Such as `2027-01-31`, or `2027-01` for a month. */
export function periodOf({ per, timezone }: SpendLimit, now: number): string {
  const parts = calendarIn(timezone).formatToParts(now);
  const names = per === 'day' ? ['year', 'month', 'day'] : ['year', 'month'];
  return names.map((name) => parts.find(({ type }) => type === name)?.value).join('-');
}

/** Rounded up, so that many small calls cannot pass a limit together. */
export function toUnits(usd: number): number {
  return Math.ceil(Math.round(usd * UNITS_PER_USD * 1000) / 1000);
}

export function toUsd(units: number): number {
  return units / UNITS_PER_USD;
}

type Spender = { readonly tenant?: string; readonly workflow: string };

export type SpendQuota = Pick<Claim, 'quota' | 'limit'>;

export function spendQuota(limit: SpendLimit, run: Spender, now: number): SpendQuota {
  const quota = quotaName('spend', periodOf(limit, now), limit.by, limit.by && run[limit.by]);
  return { quota, limit: toUnits(limit.usd) };
}

/** Reads a limit's buckets, or only that of `tenant`. `quotas` gives those whose names begin with some text. */
export async function spendStatus(
  limit: SpendLimit,
  now: number,
  quotas: (prefix: string) => Promise<readonly QuotaUse[]>,
  tenant?: string,
): Promise<SpendStatus> {
  const { usd, per, by, timezone = 'UTC' } = limit;
  const period = periodOf(limit, now);
  const prefix =
    tenant === undefined
      ? `${quotaName('spend', period, by).slice(0, -1)},`
      : quotaName('spend', period, by, tenant);
  const buckets = (await quotas(prefix))
    .map(({ name, used, held }): SpendBucket => ({
      name: JSON.parse(name).at(-1),
      spent: toUsd(used),
      reserved: toUsd(held),
    }))
    .sort((a, b) => b.spent + b.reserved - a.spent - a.reserved);
  if (buckets.length === 0 && (!by || tenant !== undefined))
    buckets.push({ name: tenant ?? null, spent: 0, reserved: 0 });
  return { usd, per, by: by ?? null, timezone, period, buckets };
}

export function bucketLabel({ by }: SpendStatus, { name }: SpendBucket): string {
  return name ?? (by ? 'Runs without a tenant' : 'All runs');
}

/** Such as `$50.00 a day for each tenant`. */
export function limitLabel({ usd, per, by }: SpendStatus, dollars: (usd: number) => string): string {
  return `${dollars(usd)} a ${per} for ${by ? `each ${by}` : 'all runs together'}`;
}

/** Whose limit a quota is, and for when, as part of a sentence. */
export function describeSpendQuota(quota: string): string {
  const [, period, by, owner]: readonly (string | null)[] = JSON.parse(quota);
  const whose = owner ? `${by} "${owner}"` : by ? 'runs without a tenant' : 'all runs';
  return `${whose} in ${period}`;
}

export function checkSpend(spend: readonly SpendLimit[] = []): void {
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_config', `createEngine(): spend${problem}`);
  };
  if (!Array.isArray(spend)) refuse(" is a list, such as [{ usd: 50, per: 'day', by: 'tenant' }].");
  for (const [index, limit] of spend.entries()) {
    const names = { usd: true, per: true, by: true, timezone: true } as const;
    checkOptions(`createEngine(): spend[${index}]`, limit, names, 'invalid_config');
    const { usd, per, by, timezone } = limit;
    if (typeof usd !== 'number' || !(usd >= 0 && usd <= MAX_USD))
      refuse(`[${index}].usd must be a number from 0 to ${MAX_USD}, not ${JSON.stringify(usd)}.`);
    if (per !== 'day' && per !== 'month') refuse(`[${index}].per is 'day' or 'month'.`);
    if (by !== undefined && by !== 'tenant' && by !== 'workflow')
      refuse(`[${index}].by is 'tenant' or 'workflow'. Leave it out for one limit over all runs.`);
    if (spend.findIndex((other) => other.per === per && other.by === by) < index)
      refuse(`[${index}] has the per and by of an earlier limit. Keep one of them.`);
    try {
      calendarIn(timezone);
    } catch {
      refuse(`[${index}].timezone is an IANA name, such as Europe/Paris, not ${JSON.stringify(timezone)}.`);
    }
  }
}
