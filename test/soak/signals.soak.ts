import { test } from 'vitest';
import { ownPostgres, tempFolder } from '../faults/processes.ts';
import { survive } from '../faults/storm.ts';
import { describePostgres } from '../support/postgres.ts';

const FULL = { runs: 2000, signals: 200 };
const report = (figures) => process.stdout.write(`${JSON.stringify(figures)}\n`);

test('SQLite: 2,000 runs under 200 signals', async () => {
  report(await survive({ ...FULL, db: `${tempFolder()}/runs.db` }));
});

describePostgres('Postgres', () => {
  test('2,000 runs under 200 signals and 5 crashes of the server', async () => {
    report(await survive({ ...FULL, ...(await ownPostgres()), crashes: 5 }));
  });
});
