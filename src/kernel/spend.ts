import type { Claim, ClaimAnswer } from '../core/claims.ts';
import { digest } from '../core/digest.ts';
import type { Failure } from '../core/failure.ts';
import { describeSpendQuota, type SpendQuota, spendQuota, toUnits, toUsd } from '../core/spend.ts';
import { awaitsClaims } from './claims.ts';
import type { RunState, Task } from './state.ts';
import type { Transaction } from './transaction.ts';

/*
 * A call claims the narrowest quotas first, and the next only once it has those. So a tenant that waits at its own limit
 * holds nothing of what all tenants share.
 */
const ORDER = ['tenant', 'workflow', undefined] as const;

type Moment<Field extends keyof RunState = never> = Pick<Transaction, 'shared' | 'now'> & {
  readonly run: Pick<RunState, 'tenant' | 'workflow' | Field>;
};

/** The quotas that the run's calls come under now, in the groups that are claimed together. */
export function spendQuotas({ shared, run, now }: Moment): SpendQuota[][] {
  if (!shared?.spend.length) return [];
  return ORDER.map((by) =>
    shared.spend.filter((limit) => limit.by === by).map((limit) => spendQuota(limit, run, now)),
  );
}

export function isAmong(quotas: readonly SpendQuota[][], claim: Claim): boolean {
  return quotas.flat().some(({ quota, limit }) => quota === claim.quota && limit === claim.limit);
}

/**
 * Whether a call waits under an earlier period, or a limit that is now higher or gone, so that a `tick` should make it claim
 * anew. A lower limit can wait for the answer, and so old and new workers do not take turns at rewriting the run.
 */
export function awaitsOutdatedSpend(moment: Moment<'tasks'>): boolean {
  const waiting = Object.values(moment.run.tasks).filter(
    (task) => task.command.type === 'model' && awaitsClaims(task),
  );
  if (waiting.length === 0) return false;
  const quotas = spendQuotas(moment).flat();
  const holds = (claim: Claim): boolean =>
    quotas.some(({ quota, limit }) => quota === claim.quota && limit <= claim.limit);
  return waiting.some(({ claims = [] }) => !claims.every(holds));
}

/**
 * Until a call is sent, its claims follow the period and the deployed limits. A group is claimed anew as a whole: a call
 * that kept its month while it asked for the next day could wait for ever on one that has the day and wants the month.
 */
export function claimSpend(tx: Transaction, task: Task, quotas: readonly SpendQuota[][]): void {
  const { claims: before = [], reserved } = task;
  const amount = toUnits(reserved?.usd ?? 0);
  const claims: Claim[] = [];
  for (const group of amount > 0 ? quotas : []) {
    if (claims.some(({ granted }) => !granted)) break;
    for (const { quota, limit } of group) {
      const id = `${task.id}.${digest([quota, group])}`;
      claims.push(before.find((claim) => claim.id === id) ?? { id, quota, amount, limit });
    }
  }
  if (claims.length !== before.length || claims.some((claim) => !before.includes(claim)))
    tx.tasks.update(task.id, { claims: claims.length > 0 ? claims : undefined });
}

export function overSpend({ quota, amount, limit }: Claim, { used }: ClaimAnswer): Failure {
  return {
    code: 'budget_exceeded',
    message:
      `The next call could cost $${toUsd(amount)}, and $${toUsd(used)} of the $${toUsd(limit)} for ${describeSpendQuota(quota)} is spent. ` +
      "Retry in the next period, or raise the engine's spend.",
    details: { limit: 'spend' },
  };
}
