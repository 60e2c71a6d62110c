import { NEVER } from '../rows.ts';

/** "Keel", which marks a file as ours. */
export const APPLICATION_ID = 0x4b_65_65_6c;

export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE runs (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    key TEXT,
    created_at INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    status TEXT NOT NULL,
    outcome TEXT,
    states TEXT NOT NULL,
    needs INTEGER NOT NULL,
    version INTEGER NOT NULL,
    chart TEXT NOT NULL,
    owner TEXT,
    wake_at REAL,
    retired_at INTEGER,
    summary TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX runs_by_key ON runs (workflow, key) WHERE key IS NOT NULL;
  -- Holds every column that lists filter by, so that no filter reads a row that it then rejects.
  CREATE INDEX runs_listed ON runs (created_at, n, workflow, status, outcome, states, chart);
  CREATE INDEX runs_needing ON runs (created_at, n) WHERE needs > 0;
  CREATE INDEX runs_owned ON runs (owner) WHERE owner IS NOT NULL;
  CREATE INDEX runs_waking ON runs (workflow, wake_at, version, owner) WHERE wake_at IS NOT NULL;
  CREATE INDEX runs_retired ON runs (retired_at) WHERE retired_at IS NOT NULL;

  -- Rows lie in the order of writing, so a batch of many runs fills a few pages instead of touching one each.
  CREATE TABLE journal (
    run INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    patch TEXT NOT NULL,
    UNIQUE (run, revision)
  ) STRICT;

  CREATE TABLE checkpoints (
    run INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    state TEXT NOT NULL
  ) STRICT;

  CREATE TABLE approvals (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    id TEXT NOT NULL,
    workflow TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (run, id)
  ) STRICT;
  CREATE INDEX approvals_listed ON approvals (created_at, n, workflow);

  CREATE TABLE leases (worker TEXT PRIMARY KEY, expires_at REAL NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE items (name TEXT PRIMARY KEY, revision INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
  `,
  `
  CREATE TABLE labels (
    label TEXT NOT NULL,
    run_created_at INTEGER NOT NULL,
    run INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    PRIMARY KEY (label, run_created_at, run)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX labels_of_run ON labels (run);

  CREATE TABLE quotas (name TEXT PRIMARY KEY, used INTEGER NOT NULL, held INTEGER NOT NULL, used_by TEXT) STRICT, WITHOUT ROWID;
  CREATE TABLE claims (
    n INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    id TEXT NOT NULL,
    quota TEXT NOT NULL,
    amount INTEGER NOT NULL,
    most INTEGER NOT NULL,
    answer TEXT NOT NULL DEFAULT 'waiting',
    unheard INTEGER NOT NULL DEFAULT 0,
    used INTEGER NOT NULL DEFAULT 0,
    used_by TEXT,
    UNIQUE (run, id)
  ) STRICT;
  CREATE INDEX claims_waiting ON claims (quota, n) WHERE answer = 'waiting';
  CREATE INDEX claims_unheard ON claims (n) WHERE unheard = 1;

  CREATE TABLE deliveries (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    label TEXT NOT NULL DEFAULT '',
    held_at REAL NOT NULL DEFAULT 0,
    held_until REAL NOT NULL DEFAULT 0,
    run INTEGER,
    body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX deliveries_held ON deliveries (workflow, label, held_until) WHERE run IS NULL;
  CREATE INDEX deliveries_taken ON deliveries (run) WHERE run IS NOT NULL;

  CREATE TABLE tallies (
    run INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    revisions INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run, revision)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE keys (id TEXT PRIMARY KEY, writes INTEGER NOT NULL) STRICT, WITHOUT ROWID;

  -- Made anew, because a column behind a large body can be read only through all of it.
  ALTER TABLE approvals RENAME TO approvals_1;
  CREATE TABLE approvals (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    id TEXT NOT NULL,
    workflow TEXT NOT NULL,
    tenant TEXT,
    state TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    deadline INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (run, id)
  ) STRICT;
  -- A body of format 1 ends with its deadline.
  INSERT INTO approvals
  SELECT n, run, id, workflow, NULL, coalesce((SELECT states FROM runs WHERE runs.n = run), ''), created_at,
    coalesce(CAST(round(unixepoch(substr(body, -26, 24), 'subsec') * 1000) AS INTEGER), ${NEVER}), body
  FROM approvals_1;
  DROP TABLE approvals_1;
  CREATE INDEX approvals_listed ON approvals (created_at, n, workflow);
  CREATE INDEX approvals_by_deadline ON approvals (deadline, n, workflow, tenant);
  CREATE INDEX approvals_of_tenant ON approvals (tenant, created_at, n) WHERE tenant IS NOT NULL;

  -- A worker of format 1 can no longer commit. With this column it cannot renew its lease either, and gives up its runs.
  ALTER TABLE leases ADD COLUMN format INTEGER;
  `,
];
