/** `schema` is a quoted name. */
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

    ${commitFunction(schema)}
    ${dueFunction(schema)}
    `,
  ];
}

// A function's plans are kept, and one made while a table was still empty would scan it for ever after.
const PLANNING = 'SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off';

/** Applies a batch in one round trip, and gives the places in it of the commits that won. */
function commitFunction(schema: string): string {
  return `
    CREATE FUNCTION ${schema}.commit_runs(batch json, channel text, sender text) RETURNS integer[]
    LANGUAGE plpgsql ${PLANNING} AS $$
    DECLARE
      c record;
      run_n bigint;
      won integer[] := '{}';
      changed text := '';
    BEGIN
      FOR c IN
        SELECT * FROM json_to_recordset(batch) AS given (
          place integer, id text, workflow text, key text, created_at bigint, revision integer, status text,
          outcome text, states text, needs integer, version bigint, chart text, owner text,
          wake_at double precision, retired_at bigint, summary text, seq integer, patch text, checkpoint text,
          opened json, closed text[]
        )
        -- Every batch takes its locks in this one order, so two that overlap cannot deadlock. New runs go
        -- first, because an insert also waits for whoever is updating the row that holds its key.
        ORDER BY given.revision > 1, CASE WHEN given.revision = 1 THEN given.workflow || ' ' || given.key END, given.id
      LOOP
        IF c.revision = 1 THEN
          INSERT INTO ${schema}.runs (id, workflow, key, created_at, revision, status, outcome, states, needs,
            version, chart, owner, wake_at, retired_at, summary)
          VALUES (c.id, c.workflow, c.key, c.created_at, 1, c.status, c.outcome, c.states, c.needs,
            c.version, c.chart, c.owner, c.wake_at, c.retired_at, c.summary)
          ON CONFLICT DO NOTHING RETURNING n INTO run_n;
        ELSE
          UPDATE ${schema}.runs SET revision = c.revision, status = c.status, outcome = c.outcome,
            states = c.states, needs = c.needs, version = c.version, chart = c.chart, owner = c.owner,
            wake_at = c.wake_at, retired_at = c.retired_at, summary = c.summary,
            offered_to = NULL, offered_until = NULL
          WHERE id = c.id AND revision = c.revision - 1 RETURNING n INTO run_n;
        END IF;
        CONTINUE WHEN run_n IS NULL;

        INSERT INTO ${schema}.journal VALUES (run_n, c.revision, c.seq, c.patch);
        IF c.checkpoint IS NOT NULL THEN
          INSERT INTO ${schema}.checkpoints VALUES (run_n, c.revision, c.seq, c.checkpoint)
          ON CONFLICT (run) DO UPDATE SET revision = excluded.revision, seq = excluded.seq, state = excluded.state;
        END IF;
        IF c.opened IS NOT NULL THEN
          INSERT INTO ${schema}.approvals (run, id, workflow, created_at, body)
          SELECT run_n, a.* FROM json_to_recordset(c.opened) AS a (id text, workflow text, created_at bigint, body text)
          ON CONFLICT (run, id) DO UPDATE SET body = excluded.body;
        END IF;
        IF c.closed IS NOT NULL THEN
          DELETE FROM ${schema}.approvals WHERE run = run_n AND id = ANY (c.closed);
        END IF;

        won := won || c.place;
        changed := changed || ' ' || c.id;
        -- A notification holds less than 8,000 bytes.
        IF octet_length(changed) > 7000 THEN
          PERFORM pg_notify(channel, sender || changed);
          changed := '';
        END IF;
      END LOOP;
      IF changed <> '' THEN PERFORM pg_notify(channel, sender || changed); END IF;
      RETURN won;
    END $$;`;
}

/**
 * A row lock ends with its statement, long before the worker commits. So each run is also marked as offered,
 * and other workers pass it over until its next commit, or for two seconds if none comes.
 */
function dueFunction(schema: string): string {
  const free = '(offered_to IS NULL OR offered_to = asker OR offered_until <= now())';
  return `
    CREATE FUNCTION ${schema}.due_runs(
      asker text, names text[], versions bigint[], clock double precision, most integer,
      OUT ids text[], OUT next double precision
    ) LANGUAGE plpgsql ${PLANNING} AS $$
    BEGIN
      WITH RECURSIVE known AS (SELECT * FROM unnest(names, versions) AS given (name, newest)),
      -- Hops through the index from one owner to the next, however many runs each has.
      owners (name) AS (
        SELECT min(owner) FROM ${schema}.runs WHERE owner IS NOT NULL
        UNION ALL
        SELECT (SELECT min(owner) FROM ${schema}.runs WHERE owner > name) FROM owners WHERE name IS NOT NULL
      ),
      lapsed AS (
        SELECT name, coalesce(clock - extract(epoch FROM now() - expires_at) * 1000, 0) AS at
        FROM owners LEFT JOIN ${schema}.leases ON worker = name
        WHERE name IS NOT NULL AND (expires_at IS NULL OR expires_at <= now())
      ),
      candidates AS (
        SELECT orphan.* FROM lapsed, known, LATERAL (
          SELECT n, least(lapsed.at, wake_at) AS since FROM ${schema}.runs
          -- The empty string keeps the planner off the index of all the workflow's runs.
          WHERE owner = lapsed.name AND workflow || '' = known.name AND version <= newest AND ${free}
          ORDER BY since LIMIT most FOR UPDATE SKIP LOCKED
        ) orphan
        UNION ALL
        SELECT woken.* FROM known, LATERAL (
          SELECT n, wake_at FROM ${schema}.runs
          WHERE workflow = known.name AND wake_at <= clock AND version <= newest
            AND (owner IS NULL OR owner = asker) AND ${free}
          ORDER BY wake_at LIMIT most FOR UPDATE SKIP LOCKED
        ) woken
      ),
      chosen AS (SELECT n, min(since) AS since FROM candidates GROUP BY n ORDER BY 2, n LIMIT most),
      offered AS (
        UPDATE ${schema}.runs SET offered_to = asker, offered_until = now() + interval '2 seconds'
        WHERE n = ANY (ARRAY(SELECT n FROM chosen)) RETURNING n, id
      )
      SELECT
        ARRAY(SELECT id FROM offered JOIN chosen USING (n) ORDER BY since, n),
        (SELECT min(wake_at) FROM known, LATERAL (
          SELECT wake_at FROM ${schema}.runs
          WHERE workflow = known.name AND wake_at > clock AND version <= newest ORDER BY wake_at LIMIT 1
        ) upcoming)
      INTO ids, next;
    END $$;`;
}
