import { shareOf, SHARING_MS } from '../takeover.ts';

/** The functions of the newest format. They replace the earlier ones after each migration. `schema` is a quoted name. */
export function functions(schema: string): string {
  return claimsFunction(schema) + commitFunction(schema) + dueFunction(schema);
}

// A function's plans are kept, and one made while a table was still empty would scan it for ever after.
const PLANNING = 'SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off';

/** Applies a batch in one round trip, and gives the places in it of the commits that won. */
function commitFunction(schema: string): string {
  return `
    CREATE OR REPLACE FUNCTION ${schema}.commit_batch(batch json, events text[], channel text, sender text) RETURNS integer[]
    LANGUAGE plpgsql ${PLANNING} AS $$
    DECLARE
      c record;
      run_n bigint;
      won integer[] := '{}';
      changed text := '';
      claims jsonb[] := '{}';
    BEGIN
      -- Locks are taken on events, then on runs, then on quotas, each kind in one order, so batches cannot deadlock.
      IF events IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(lock) FROM (
          SELECT DISTINCT hashtextextended(channel || event, 0) AS lock FROM unnest(events) AS event ORDER BY 1
        ) sorted;
      END IF;
      FOR c IN
        SELECT * FROM json_to_recordset(batch) AS given (
          place integer, id text, workflow text, key text, created_at bigint, revision integer, status text,
          outcome text, states text, needs integer, version bigint, chart text, owner text,
          wake_at double precision, retired_at bigint, summary text, seq integer, patch text, checkpoint text,
          opened json, closed text[], labels json, claims jsonb, delivered json, tallied integer, tally text
        )
        -- New runs go first, because an insert also waits for whoever is updating the row that holds its key.
        ORDER BY given.revision > 1, CASE WHEN given.revision = 1 THEN given.workflow || ' ' || given.key END, given.id
      LOOP
        IF c.delivered IS NOT NULL THEN
          CONTINUE WHEN EXISTS (
            SELECT FROM json_to_recordset(c.delivered) AS event (id text) JOIN ${schema}.deliveries USING (id)
            WHERE run IS NOT NULL
          );
        END IF;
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
          INSERT INTO ${schema}.approvals (run, id, workflow, tenant, state, created_at, deadline, body)
          SELECT run_n, a.* FROM json_to_recordset(c.opened)
            AS a (id text, workflow text, tenant text, state text, created_at bigint, deadline bigint, body text)
          ON CONFLICT (run, id) DO UPDATE SET state = excluded.state, body = excluded.body;
        END IF;
        IF c.closed IS NOT NULL THEN
          DELETE FROM ${schema}.approvals WHERE run = run_n AND id = ANY (c.closed);
        END IF;
        IF c.labels IS NOT NULL THEN
          DELETE FROM ${schema}.labels WHERE run = run_n;
          INSERT INTO ${schema}.labels
          SELECT l.label, c.created_at, run_n, l.kind FROM json_to_recordset(c.labels) AS l (label text, kind integer);
        END IF;
        IF c.delivered IS NOT NULL THEN
          INSERT INTO ${schema}.deliveries (id, workflow, run, body)
          SELECT e.id, c.workflow, run_n, e.body FROM json_to_recordset(c.delivered) AS e (id text, body text)
          ON CONFLICT (id) DO UPDATE SET run = excluded.run, body = excluded.body;
        END IF;
        IF c.tally IS NOT NULL THEN
          INSERT INTO ${schema}.tallies VALUES (run_n, c.revision, c.tallied, c.tally);
        END IF;
        IF c.claims IS NOT NULL THEN
          claims := claims || jsonb_build_object('place', c.place, 'run', run_n, 'run_id', c.id, 'changes', c.claims);
        END IF;

        won := won || c.place;
        changed := changed || ' ' || c.id;
        -- A notification holds less than 8,000 bytes.
        IF octet_length(changed) > 7000 THEN
          PERFORM pg_notify(channel, sender || changed);
          changed := '';
        END IF;
      END LOOP;
      IF cardinality(claims) > 0 THEN PERFORM ${schema}.change_claims(claims); END IF;
      IF changed <> '' THEN PERFORM pg_notify(channel, sender || changed); END IF;
      RETURN won;
    END $$;`;
}

/** Applies a batch's changes to claims, and answers those that wait. ../sqlite/claims.ts has the same rules. */
function claimsFunction(schema: string): string {
  const changes = `
    unnest(batch) AS item, jsonb_to_record(item) AS sent (place integer, run bigint, run_id text, changes jsonb),
    ROWS FROM (
      jsonb_to_recordset(sent.changes) AS (type text, id text, quota text, amount bigint, "limit" bigint, used bigint)
    ) WITH ORDINALITY AS change`;
  return `
    CREATE OR REPLACE FUNCTION ${schema}.change_claims(batch jsonb[]) RETURNS void LANGUAGE plpgsql ${PLANNING} AS $$
    DECLARE
      names text[] := ARRAY(SELECT DISTINCT change.quota COLLATE "C" FROM ${changes} ORDER BY 1);
      c record;
      q record;
      freed bigint;
      fits boolean;
    BEGIN
      -- All are locked before any claim is added, so that two runs stand in the same order in every line.
      INSERT INTO ${schema}.quotas (name) SELECT unnest(names) ON CONFLICT (name) DO UPDATE SET held = 0 WHERE false;

      FOR c IN SELECT sent.run, sent.run_id, change.* FROM ${changes} ORDER BY place, ordinality LOOP
        IF c.type = 'ask' THEN
          INSERT INTO ${schema}.claims (run, id, quota, amount, most) VALUES (c.run, c.id, c.quota, c.amount, c.limit);
        ELSIF c.type = 'hear' THEN
          UPDATE ${schema}.claims SET unheard = false WHERE run = c.run AND id = c.id;
        ELSE
          DELETE FROM ${schema}.claims WHERE run = c.run AND id = c.id
          RETURNING CASE WHEN answer = 'granted' THEN amount END INTO freed;
          UPDATE ${schema}.quotas SET held = held - coalesce(freed, 0), used = used + c.used,
            used_by = CASE WHEN c.used > 0 THEN c.run_id ELSE used_by END
          WHERE name = c.quota;
        END IF;
      END LOOP;

      FOR q IN SELECT * FROM ${schema}.quotas WHERE name = ANY (names) LOOP
        LOOP
          SELECT * INTO c FROM ${schema}.claims WHERE quota = q.name AND answer = 'waiting' ORDER BY n LIMIT 1;
          EXIT WHEN NOT FOUND;
          fits := q.used + c.amount <= c.most;
          EXIT WHEN fits AND q.used + q.held + c.amount > c.most;
          IF fits THEN q.held := q.held + c.amount; END IF;
          UPDATE ${schema}.claims SET answer = CASE WHEN fits THEN 'granted' ELSE 'refused' END,
            unheard = true, used = q.used, used_by = q.used_by
          WHERE run = c.run AND id = c.id;
        END LOOP;
        IF q.used = 0 AND q.held = 0 THEN DELETE FROM ${schema}.quotas WHERE name = q.name;
        ELSE UPDATE ${schema}.quotas SET held = q.held WHERE name = q.name AND held <> q.held;
        END IF;
      END LOOP;
    END $$;`;
}

/**
 * A row lock ends with its statement, long before the worker commits. So each run is also marked as offered,
 * and other workers pass it over until its next commit, or for two seconds if none comes.
 */
function dueFunction(schema: string): string {
  const free = '(offered_to IS NULL OR offered_to = asker OR offered_until <= now())';
  return `
    CREATE OR REPLACE FUNCTION ${schema}.due_runs(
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
        SELECT name, coalesce(clock - extract(epoch FROM now() - expires_at) * 1000, 0) AS at,
          coalesce(expires_at > now() - interval '${SHARING_MS} milliseconds', false) AS recently
        FROM owners LEFT JOIN ${schema}.leases ON worker = name
        WHERE name IS NOT NULL AND (expires_at IS NULL OR expires_at <= now())
      ),
      living AS (SELECT array_agg(worker ORDER BY worker) AS workers FROM ${schema}.leases WHERE expires_at > now()),
      candidates AS (
        SELECT orphan.* FROM lapsed, known, living, LATERAL (
          SELECT n, least(lapsed.at, wake_at) AS since FROM ${schema}.runs
          -- The empty string keeps the planner off the index of all the workflow's runs.
          WHERE owner = lapsed.name AND workflow || '' = known.name AND version <= newest AND ${free}
            AND (NOT recently OR coalesce(${shareOf('cardinality(workers)')} + 1 = array_position(workers, asker), true))
          ORDER BY since LIMIT most FOR UPDATE SKIP LOCKED
        ) orphan
        UNION ALL
        SELECT woken.* FROM known, LATERAL (
          SELECT n, wake_at FROM ${schema}.runs
          WHERE workflow = known.name AND wake_at <= clock AND version <= newest
            AND (owner IS NULL OR owner = asker) AND ${free}
          ORDER BY wake_at LIMIT most FOR UPDATE SKIP LOCKED
        ) woken
        UNION ALL
        SELECT answered.* FROM known, LATERAL (
          SELECT n, 0 FROM ${schema}.runs
          WHERE n = ANY (ARRAY(SELECT run FROM ${schema}.claims WHERE unheard))
            AND workflow || '' = known.name AND version <= newest AND (owner IS NULL OR owner || '' = asker) AND ${free}
          LIMIT most FOR UPDATE SKIP LOCKED
        ) answered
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
