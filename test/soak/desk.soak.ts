import { expect, test } from 'vitest';
import { payInvoices } from '../faults/payable.ts';
import { ownPostgres, tempFolder } from '../faults/processes.ts';
import { simulateDesk } from '../simulation/desk.ts';
import { describePostgres } from '../support/postgres.ts';
import { setting } from '../support/settings.ts';

const FULL = { invoices: 2000, tenants: 20, kills: 30 };
const report = (figures) => process.stdout.write(`${JSON.stringify(figures)}\n`);

test('runs that share turns, keys and spend break no promise', async () => {
  const first = setting('KEELSON_FIRST_SEED', 0);
  for (let seed = first; seed < first + setting('KEELSON_SEEDS', 100_000) / 100; seed++)
    expect.soft((await simulateDesk(seed)).violations, `seed ${seed}`).toEqual([]);
});

test('SQLite: 2,000 invoices of 20 tenants, under kills', async () => {
  report(await payInvoices({ ...FULL, db: `${tempFolder()}/runs.db` }));
});

describePostgres('Postgres', () => {
  test('2,000 invoices of 20 tenants, under kills', async () => {
    report(await payInvoices({ ...FULL, db: (await ownPostgres()).db }));
  });
});
