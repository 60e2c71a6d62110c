import type { DueQuery } from '../../core/store.ts';
import { shareOf, SHARING_MS } from '../takeover.ts';
import type { Database } from './database.ts';

export type Due = (query: DueQuery) => { ids: string[]; next: number | null };

type DueRun = { id: string; since: number };

/** Its function must be called in a transaction. */
export function prepareLease(db: Database): (worker: string, ttl: number, now: number) => void {
  const renew = db.prepare('INSERT OR REPLACE INTO leases VALUES (?, ?, 2)');
  // A missing lease counts as lapsed, so those of dead workers can go once they own nothing.
  const sweep = db.prepare(
    `DELETE FROM leases
     WHERE worker = ? OR (expires_at <= ? AND NOT EXISTS (SELECT 1 FROM runs WHERE owner = worker))`,
  );
  return (worker, ttl, now) => {
    sweep.run(worker, now);
    if (ttl > 0) renew.run(worker, now + ttl);
  };
}

export function prepareDue(db: Database): Due {
  // Hops through the index from one owner to the next, however many runs each has.
  const lapsedOwners = db.prepare<[number], { owner: string; lapsed: number }>(
    `WITH RECURSIVE owners (name) AS (
       SELECT min(owner) FROM runs WHERE owner IS NOT NULL
       UNION ALL
       SELECT (SELECT min(owner) FROM runs WHERE owner > name) FROM owners WHERE name IS NOT NULL
     )
     SELECT name AS owner, coalesce(expires_at, 0) AS lapsed FROM owners LEFT JOIN leases ON worker = name
     WHERE name IS NOT NULL AND (expires_at IS NULL OR expires_at <= ?)`,
  );
  const orphans = db.prepare<[object], DueRun>(
    `SELECT id, min(@lapsed, coalesce(wake_at, @lapsed)) AS since FROM runs INDEXED BY runs_owned
     WHERE owner = @owner AND workflow = @name AND version <= @version
       AND (@rank < 0 OR ${shareOf('CAST(@workers AS INTEGER)')} = @rank) ORDER BY since LIMIT @limit`,
  );
  const living = db
    .prepare<[number], string>('SELECT worker FROM leases WHERE expires_at > ? ORDER BY worker')
    .pluck();
  const woken = db.prepare<[string, number, number, string, number], DueRun>(
    `SELECT id, wake_at AS since FROM runs INDEXED BY runs_waking
     WHERE workflow = ? AND wake_at <= ? AND version <= ? AND (owner IS NULL OR owner = ?)
     ORDER BY wake_at LIMIT ?`,
  );
  const upcoming = db
    .prepare<[string, number, number], number>(
      `SELECT wake_at FROM runs INDEXED BY runs_waking
       WHERE workflow = ? AND wake_at > ? AND version <= ? ORDER BY wake_at LIMIT 1`,
    )
    .pluck();
  const answered = db.prepare<[object], DueRun>(
    `SELECT DISTINCT runs.id, 0 AS since FROM claims INDEXED BY claims_unheard CROSS JOIN runs
     WHERE unheard = 1 AND runs.n = run AND workflow = @name AND version <= @version
       AND (owner IS NULL OR owner = @worker) LIMIT @limit`,
  );
  const anyAnswered = db.prepare('SELECT 1 FROM claims INDEXED BY claims_unheard WHERE unheard = 1 LIMIT 1');

  return db.transaction(({ worker, workflows, now, limit }: DueQuery) => {
    const lapsed = lapsedOwners.all(now).map((owner) => {
      const workers = now < owner.lapsed + SHARING_MS && owner.lapsed > 0 ? living.all(now) : [];
      return { ...owner, workers: workers.length, rank: workers.indexOf(worker) };
    });
    const answers = anyAnswered.get() !== undefined;
    const due = workflows.flatMap(({ name, version }) => [
      ...lapsed.flatMap((owner) => orphans.all({ ...owner, name, version, limit })),
      ...(answers ? answered.all({ name, version, worker, limit }) : []),
      ...woken.all(name, now, version, worker, limit),
    ]);
    const ids = new Set(due.sort((a, b) => a.since - b.since).map(({ id }) => id));
    const times = workflows.flatMap(({ name, version }) => upcoming.get(name, now, version) ?? []);
    return { ids: [...ids].slice(0, limit), next: times.length > 0 ? Math.min(...times) : null };
  });
}
