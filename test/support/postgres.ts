import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { describe, onTestFinished, test } from 'vitest';

export const postgresUrl = process.env.KEELSON_TEST_POSTGRES ?? '';

const HOW = 'export KEELSON_TEST_POSTGRES=$(scripts/postgres.sh start /tmp/keelson-pg 15432)';

/** A suite that needs Postgres. Without it the suite is skipped aloud, and in CI it fails. */
export function describePostgres(name: string, suite: () => void) {
  if (postgresUrl) {
    describe(name, suite);
  } else if (process.env.CI) {
    test(name, () => {
      throw new Error(`CI must run the Postgres tests. Run: ${HOW}`);
    });
  } else {
    process.stderr.write(`Skipped "${name}", which needs Postgres. To run it: ${HOW}\n`);
    describe.skip(name, suite);
  }
}

/** Runs SQL on a connection of its own, and gives the rows. */
export async function sql(text: string, values: unknown[] = [], url = postgresUrl) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** Options for `postgres()`, with a schema that is dropped when the current test ends. */
export function freshSchema() {
  const schema = `test_${randomUUID().replaceAll('-', '')}`;
  onTestFinished(async () => {
    await sql(`DROP SCHEMA IF EXISTS ${schema} CASCADE`);
  });
  return { url: postgresUrl, schema };
}
