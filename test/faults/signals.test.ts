import { createEngine, sqlite } from 'keelson';
import { expect, onTestFinished, test } from 'vitest';
import { describePostgres } from '../support/postgres.ts';
import { workflows } from './flows.mjs';
import { newLedger, ownPostgres, supervise, tempFolder } from './processes.ts';
import { survive } from './storm.ts';

const SMALL = { runs: 40, signals: 4 };

test('three processes on SQLite lose nothing to SIGKILL and SIGSTOP', async () => {
  const figures = await survive({ ...SMALL, db: `${tempFolder()}/runs.db` });
  expect(figures).toMatchObject({ SIGKILL: 2, SIGSTOP: 2 });
});

describePostgres('three processes on Postgres', () => {
  test('lose nothing to SIGKILL, SIGSTOP and a crash of the server', async () => {
    const figures = await survive({ ...SMALL, ...(await ownPostgres()), crashes: 1 });
    expect(figures).toMatchObject({ SIGKILL: 2, SIGSTOP: 2, crashes: 1 });
  });
});

test('a step that kills its process fails after three tries, and the runs beside it go on', async () => {
  const [db, ledger] = [`${tempFolder()}/runs.db`, newLedger()];
  const engine = await createEngine({ workflows, store: sqlite(db), worker: 'none' });
  onTestFinished(() => engine.close());
  const started = [];
  for (const name of ['bystander', 'bystander', 'poison', 'bystander']) {
    started.push(await engine.start(name, { order: name, amount: 1 }));
  }
  supervise(1, { db, ledger, lease: '500ms' });

  const runs = await Promise.all(started.map(({ id }) => engine.wait(id, { until: 'done' })));
  expect(runs.map(({ outcome }) => outcome)).toEqual(['unverified', 'unverified', 'failed', 'unverified']);
  expect(runs[2].error).toMatchObject({ code: 'step_failed', details: { crashes: 3 } });
  expect(ledger.read().filter(({ what }) => what === 'died')).toHaveLength(3);
});
