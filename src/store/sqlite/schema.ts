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
];
