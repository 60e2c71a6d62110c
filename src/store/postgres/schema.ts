import { NEVER } from '../rows.ts';

/** `schema` is a quoted name. The functions are in functions.ts. */
export function migrations(schema: string): readonly string[] {
  return [
    `
    CREATE TABLE ${schema}.keelson_format (version integer NOT NULL);
    INSERT INTO ${schema}.keelson_format VALUES (0);

    -- The spare room lets most commits update a row within its page, and leave the indexes alone.
    CREATE TABLE ${schema}.runs (
      n bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      id text COLLATE "C" NOT NULL UNIQUE,
      workflow text COLLATE "C" NOT NULL,
      key text COLLATE "C",
      created_at bigint NOT NULL,
      revision integer NOT NULL,
      status text NOT NULL,
      outcome text,
      states text NOT NULL,
      needs integer NOT NULL,
      version bigint NOT NULL,
      chart text NOT NULL,
      owner text COLLATE "C",
      wake_at double precision,
      retired_at bigint,
      offered_to text,
      offered_until timestamptz,
      summary text NOT NULL
    ) WITH (fillfactor = 80);
    CREATE UNIQUE INDEX runs_by_key ON ${schema}.runs (workflow, key) WHERE key IS NOT NULL;
    CREATE INDEX runs_listed ON ${schema}.runs (created_at, n);
    CREATE INDEX runs_by_workflow ON ${schema}.runs (workflow, created_at, n);
    CREATE INDEX runs_by_status ON ${schema}.runs (status, created_at, n);
    CREATE INDEX runs_by_outcome ON ${schema}.runs (outcome, created_at, n) WHERE outcome IS NOT NULL;
    CREATE INDEX runs_needing ON ${schema}.runs (created_at, n) WHERE needs > 0;
    CREATE INDEX runs_owned ON ${schema}.runs (owner) WHERE owner IS NOT NULL;
    CREATE INDEX runs_waking ON ${schema}.runs (workflow, wake_at) WHERE wake_at IS NOT NULL;
    CREATE INDEX runs_retired ON ${schema}.runs (retired_at) WHERE retired_at IS NOT NULL;

    CREATE TABLE ${schema}.journal (
      run bigint NOT NULL,
      revision integer NOT NULL,
      seq integer NOT NULL,
      patch text NOT NULL,
      PRIMARY KEY (run, revision)
    );

    CREATE TABLE ${schema}.checkpoints (
      run bigint PRIMARY KEY,
      revision integer NOT NULL,
      seq integer NOT NULL,
      state text NOT NULL
    );

    CREATE TABLE ${schema}.approvals (
      n bigint GENERATED ALWAYS AS IDENTITY,
      run bigint NOT NULL,
      id text COLLATE "C" NOT NULL,
      workflow text COLLATE "C" NOT NULL,
      created_at bigint NOT NULL,
      body text NOT NULL,
      PRIMARY KEY (run, id)
    );
    CREATE INDEX approvals_listed ON ${schema}.approvals (created_at, n);
    CREATE INDEX approvals_by_workflow ON ${schema}.approvals (workflow, created_at, n);

    CREATE TABLE ${schema}.leases (worker text COLLATE "C" PRIMARY KEY, expires_at timestamptz NOT NULL);
    CREATE TABLE ${schema}.items (name text COLLATE "C" PRIMARY KEY, revision integer NOT NULL, body text NOT NULL);
    `,
    `
    CREATE TABLE ${schema}.labels (
      label text COLLATE "C" NOT NULL,
      run_created_at bigint NOT NULL,
      run bigint NOT NULL,
      kind integer NOT NULL,
      PRIMARY KEY (label, run_created_at, run)
    );
    CREATE INDEX labels_of_run ON ${schema}.labels (run);

    CREATE TABLE ${schema}.quotas (
      name text COLLATE "C" PRIMARY KEY,
      used bigint NOT NULL DEFAULT 0,
      held bigint NOT NULL DEFAULT 0,
      used_by text
    );
    CREATE TABLE ${schema}.claims (
      n bigint GENERATED ALWAYS AS IDENTITY,
      run bigint NOT NULL,
      id text COLLATE "C" NOT NULL,
      quota text COLLATE "C" NOT NULL,
      amount bigint NOT NULL,
      most bigint NOT NULL,
      answer text NOT NULL DEFAULT 'waiting',
      unheard boolean NOT NULL DEFAULT false,
      used bigint NOT NULL DEFAULT 0,
      used_by text,
      PRIMARY KEY (run, id)
    );
    CREATE INDEX claims_waiting ON ${schema}.claims (quota, n) WHERE answer = 'waiting';
    CREATE INDEX claims_unheard ON ${schema}.claims (n) WHERE unheard;

    CREATE TABLE ${schema}.deliveries (
      n bigint GENERATED ALWAYS AS IDENTITY,
      id text COLLATE "C" PRIMARY KEY,
      workflow text COLLATE "C" NOT NULL,
      label text COLLATE "C" NOT NULL DEFAULT '',
      held_at double precision NOT NULL DEFAULT 0,
      held_until double precision NOT NULL DEFAULT 0,
      run bigint,
      body text NOT NULL
    );
    CREATE INDEX deliveries_held ON ${schema}.deliveries (workflow, label, held_until) WHERE run IS NULL;
    CREATE INDEX deliveries_taken ON ${schema}.deliveries (run) WHERE run IS NOT NULL;

    CREATE TABLE ${schema}.tallies (
      run bigint NOT NULL,
      revision integer NOT NULL,
      revisions integer NOT NULL,
      body text NOT NULL,
      PRIMARY KEY (run, revision)
    );

    CREATE TABLE ${schema}.keys (id text COLLATE "C" PRIMARY KEY, writes integer NOT NULL);

    ALTER TABLE ${schema}.approvals ADD tenant text COLLATE "C", ADD state text COLLATE "C" NOT NULL DEFAULT '',
      ADD deadline bigint NOT NULL DEFAULT ${NEVER};
    -- A body of format 1 ends with its deadline.
    UPDATE ${schema}.approvals SET
      state = coalesce((SELECT states FROM ${schema}.runs WHERE runs.n = run), ''),
      deadline = coalesce(
        round(extract(epoch FROM substring(right(body, 40) FROM '"([0-9]{4}-[^"]+)"}$')::timestamptz) * 1000), deadline
      );
    CREATE INDEX approvals_by_deadline ON ${schema}.approvals (deadline, n);
    CREATE INDEX approvals_of_tenant ON ${schema}.approvals (tenant, created_at, n) WHERE tenant IS NOT NULL;

    -- A worker of format 1 can no longer commit. With this column it cannot renew its lease either, and gives up its runs.
    ALTER TABLE ${schema}.leases ADD format integer NOT NULL DEFAULT 1;
    ALTER TABLE ${schema}.leases ALTER format DROP DEFAULT;
    `,
  ];
}
