import type { Database } from 'better-sqlite3';
import type { DueQuery } from '../../core/store.ts';

export type Leases = {
  readonly lease: (worker: string, ttl: number, now: number) => void;
  readonly due: (query: DueQuery) => { ids: string[]; next: number | null };
};

type Due = { id: string; since: number };

export function prepareLeases(db: Database): Leases {
  const renew = db.prepare('INSERT OR REPLACE INTO leases VALUES (?, ?)');
  // A missing lease counts as lapsed, so those of dead workers can go once they own nothing.
  const sweep = db.prepare(
    `DELETE FROM leases
     WHERE worker = ? OR (expires_at <= ? AND NOT EXISTS (SELECT 1 FROM runs WHERE owner = worker))`,
  );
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
  const orphans = db.prepare<[object], Due>(
    `SELECT id, min(@lapsed, coalesce(wake_at, @lapsed)) AS since FROM runs INDEXED BY runs_owned
     WHERE owner = @owner AND workflow = @name AND version <= @version ORDER BY since LIMIT @limit`,
  );
  const woken = db.prepare<[string, number, number, string, number], Due>(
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

  const lease = db.transaction((worker: string, ttl: number, now: number) => {
    sweep.run(worker, now);
    if (ttl > 0) renew.run(worker, now + ttl);
  });

  return {
    lease: (worker, ttl, now) => lease.immediate(worker, ttl, now),
    due: db.transaction(({ worker, workflows, now, limit }: DueQuery) => {
      const lapsed = lapsedOwners.all(now);
      const due = workflows.flatMap(({ name, version }) => [
        ...lapsed.flatMap((owner) => orphans.all({ ...owner, name, version, limit })),
        ...woken.all(name, now, version, worker, limit),
      ]);
      const ids = new Set(due.sort((a, b) => a.since - b.since).map(({ id }) => id));
      const times = workflows.flatMap(({ name, version }) => upcoming.get(name, now, version) ?? []);
      return { ids: [...ids].slice(0, limit), next: times.length > 0 ? Math.min(...times) : null };
    }),
  };
}
