import type { ClaimChange } from '../../core/claims.ts';
import { memoize } from '../../core/memoize.ts';
import { lookupKey } from '../rows.ts';
import type { Database } from './database.ts';

export type RunClaims = {
  readonly run: number;
  readonly runId: string;
  readonly changes: readonly ClaimChange[];
};

type Quota = { used: number; held: number; used_by: string | null };
type Waiting = { n: number; amount: number; most: number };

/** Applies a batch's changes to claims, and answers those that wait. `change_claims` does the same on Postgres. */
export function prepareClaims(db: Database): (batch: readonly RunClaims[]) => void {
  const ask = db.prepare('INSERT INTO claims (run, id, quota, amount, most) VALUES (?, ?, ?, ?, ?)');
  const hear = db.prepare('UPDATE claims SET unheard = 0 WHERE run = ? AND id = ?');
  const release = db
    .prepare<[number, string], number>(
      "DELETE FROM claims WHERE run = ? AND id = ? RETURNING iif(answer = 'granted', amount, 0)",
    )
    .pluck();
  const readQuota = db.prepare<[string], Quota>('SELECT used, held, used_by FROM quotas WHERE name = ?');
  const writeQuota = db.prepare('INSERT OR REPLACE INTO quotas VALUES (?, @used, @held, @used_by)');
  const dropQuota = db.prepare('DELETE FROM quotas WHERE name = ?');
  const firstWaiting = db.prepare<[string], Waiting>(
    "SELECT n, amount, most FROM claims WHERE quota = ? AND answer = 'waiting' ORDER BY n LIMIT 1",
  );
  const answer = db.prepare('UPDATE claims SET answer = ?, unheard = 1, used = ?, used_by = ? WHERE n = ?');

  function serve(name: string, quota: Quota): void {
    for (let next = firstWaiting.get(name); next; next = firstWaiting.get(name)) {
      const fits = quota.used + next.amount <= next.most;
      if (fits && quota.used + quota.held + next.amount > next.most) break;
      if (fits) quota.held += next.amount;
      answer.run(fits ? 'granted' : 'refused', quota.used, quota.used_by, next.n);
    }
    if (quota.used === 0 && quota.held === 0) dropQuota.run(name);
    else writeQuota.run(name, quota);
  }

  return (batch) => {
    const quotas = new Map<string, Quota>();
    for (const { run, runId, changes } of batch) {
      for (const change of changes) {
        const name = lookupKey(change.quota);
        const quota = memoize(quotas, name, () => readQuota.get(name) ?? { used: 0, held: 0, used_by: null });
        if (change.type === 'ask') ask.run(run, change.id, name, change.amount, change.limit);
        else if (change.type === 'hear') hear.run(run, change.id);
        else {
          quota.held -= release.get(run, change.id) ?? 0;
          quota.used += change.used;
          if (change.used > 0) quota.used_by = runId;
        }
      }
    }
    for (const [name, quota] of quotas) serve(name, quota);
  };
}
