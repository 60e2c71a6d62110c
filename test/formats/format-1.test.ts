import { readFileSync } from 'node:fs';
import Database from 'better-sqlite3';
import { createEngine, sqlite } from 'keelson';
import { postgres } from 'keelson/postgres';
import { backtest } from 'keelson/testing';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../faults/processes.ts';
import { describePostgres, sql } from '../support/postgres.ts';
import { answer, current, ORDER, prices } from './1/workflows.mjs';
import { CALLS_LEFT, carryOn, copyOf, DAY, expectOutputs, reopen, REOPENED_AT, restore } from './support.ts';

const copyOfFormat1 = () => copyOf('1/runs.db');

/** Finishes every run that 1/make.mjs parked, and checks that each went on from where it stood. */
async function finish(store) {
  const told = new Set();
  const announced = [];
  const { engine, clock, calls, until, untilOnly } = await reopen({
    workflows: current,
    store,
    prices,
    model: { call: answer },
    onApproval: (approval) => (announced.push(approval), told.add(`ask ${approval.workflow}`)),
    onEnd: ({ workflow }) => told.add(`end ${workflow}`),
  });
  const get = (name) => engine.get(`${name}:k`);

  await until(async () => {
    expect((await get('migration')).state).toBe('renamed');
    expect((await get('crashed-effect')).waitingFor).toMatchObject([{ type: 'settlement' }]);
    expect([...told]).toEqual(expect.arrayContaining(['ask approval', 'ask child', 'end finished']));
  });
  const asked = (await engine.approvals()).items;
  expect(asked.map(({ input }) => input)).toStrictEqual([ORDER, ORDER, ORDER]);
  for (const approval of [...asked, ...announced])
    expect(approval).toMatchObject({ modelWritten: [], failures: [] });
  const [soonest] = (await engine.approvals({ order: 'deadline' })).items;
  expect(soonest).toMatchObject({ workflow: 'expiring', tenant: null, count: 1, signedBy: [] });
  expect(
    (await engine.approvals({ search: soonest.state.toUpperCase(), workflow: 'expiring' })).items,
  ).toEqual([soonest]);
  for (const { id, workflow } of asked)
    if (workflow !== 'expiring') await engine.decide(id, { decision: 'approve' });
  const given = (await engine.log('granted:k')).find(({ type }) => type === 'approval.decided');
  const counted = { status: 'decided', by: 'finance', at: given.at, value: ORDER, comment: null };
  expect(await engine.decide(given.id, { decision: 'approve', by: 'bob' })).toMatchObject({
    approval: counted,
    unseen: null,
  });
  expect((await engine.log('granted:k')).at(-1)).toMatchObject({ type: 'approval.repeated', by: 'bob' });
  await expect(engine.decide(given.id, { decision: 'reject' })).rejects.toMatchObject({ details: counted });
  await carryOn(engine);
  await untilOnly('expiring', 'timer');
  clock.jump(40 * DAY);
  await until(() => expect([...told]).toContain('end scheduled'));
  await untilOnly();

  const outcomes = (await engine.runs()).items.map(({ workflow, outcome }) => [workflow, outcome]);
  expect(Object.fromEntries(outcomes)).toEqual({
    ...Object.fromEntries(current.map(({ name }) => [name, 'unverified'])),
    approval: 'verified',
    granted: 'verified',
    child: 'verified',
    expiring: 'incomplete',
  });
  expect(calls.sort()).toEqual([...CALLS_LEFT, 'scheduled']);
  await expectOutputs(engine);
  const runs = (await engine.runs()).items;
  expect(runs.length).toBeGreaterThanOrEqual(17);
  for (const { id, workflow, createdAt } of runs) {
    // Only the runs that a schedule started just now were begun by this release.
    const isNew = Date.parse(createdAt) >= REOPENED_AT;
    expect((await engine.get(id)).unseen, workflow).toEqual(isNew ? [] : null);
    expect((await engine.log(id)).map(({ type }) => type).at(0)).toBe('run.started');
    expect((await engine.chart(id)).name).toBe(workflow);
  }
  const { same, changed, undecided } = await backtest({ workflows: current, from: engine, prices });
  expect([changed, undecided.map(({ workflow }) => workflow)]).toEqual([[], ['migration']]);
  expect(same).toBe(runs.length - 1);
  expect((await engine.stats('approval')).approvals).toMatchObject([{ approved: 1, edited: 0 }]);
}

test('a SQLite database of format 1 opens, and its runs finish from every kind of wait', async () => {
  await finish(sqlite(copyOfFormat1()));
});

test('it is backtested as it stands, and stays as it was', async () => {
  const path = copyOfFormat1();
  const before = readFileSync(path);
  const { runs, changed, same } = await backtest({ workflows: current, from: sqlite(path), prices });
  // The state of "migration" has been renamed.
  expect(changed.map(({ workflow }) => workflow)).toEqual(['migration']);
  expect(same).toBe(runs - 1);
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('a backup of it restores, and finishes too', async () => {
  const backup = `${tempFolder()}/backup.db`;
  const live = new Database(copyOfFormat1());
  live.prepare('VACUUM INTO ?').run(backup);
  live.close();
  await finish(sqlite(backup));
});

test('once it is migrated, a worker of format 1 cannot renew its lease, and so gives up its runs', async () => {
  const path = copyOfFormat1();
  const old = new Database(path);
  onTestFinished(() => void old.close());
  const renew = old.prepare('INSERT OR REPLACE INTO leases VALUES (?, ?)');
  renew.run('old', 1);
  await (await createEngine({ workflows: [], store: sqlite(path), worker: 'none' })).close();
  expect(() => renew.run('old', 2)).toThrow('columns');
});

test('a newer format is refused untouched', async () => {
  const path = copyOfFormat1();
  new Database(path).exec('PRAGMA user_version = 99').close();
  const before = readFileSync(path);
  await expect(createEngine({ workflows: current, store: sqlite(path) })).rejects.toMatchObject({
    code: 'store_too_new',
  });
  expect(readFileSync(path).equals(before)).toBe(true);
});

describePostgres('a Postgres dump of format 1', () => {
  test('restores, and its runs finish from every kind of wait', async () => {
    const url = await restore('1/runs.sql');
    await finish(postgres(url));
    await expect(sql("INSERT INTO keelson.leases VALUES ('old', now())", [], url)).rejects.toThrow('format');
  });
});
