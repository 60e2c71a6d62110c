import { expect, test } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { payInvoices } from './payable.ts';
import { ownPostgres, tempFolder } from './processes.ts';

const SMALL = { invoices: 60, tenants: 2, kills: 2 };

test('three servers on SQLite pay no invoice twice, under kills', async () => {
  expect(await payInvoices({ ...SMALL, db: `${tempFolder()}/runs.db` })).toMatchObject({ kills: 2 });
});

describePostgres('three servers on Postgres', () => {
  test('pay no invoice twice, under kills', async () => {
    expect(await payInvoices({ ...SMALL, db: (await ownPostgres()).db })).toMatchObject({ kills: 2 });
  });
});
