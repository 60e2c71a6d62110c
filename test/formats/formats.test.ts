import { copyFileSync, readFileSync } from 'node:fs';
import Database from 'better-sqlite3';
import { createEngine, sqlite } from 'keelson';
import { postgres } from 'keelson/postgres';
import { backtest, fakeClock } from 'keelson/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../faults/processes.ts';
import { describePostgres, postgresUrl, sql } from '../support/postgres.ts';
import { answer, current, MADE_AT, ORDER, prices } from './1/workflows.mjs';

const DAY = 86_400_000;

function copyOfFormat1() {
  const path = `${tempFolder()}/runs.db`;
  copyFileSync(new URL('1/runs.db', import.meta.url), path);
  return path;
}

/** Finishes every run that 1/make.mjs parked, and checks that each went on from where it stood. */
async function finish(store) {
  const clock = fakeClock(MADE_AT + 60_000);
  const calls = [];
  const told = new Set();
  const announced = [];
  const engine = await createEngine({
    workflows: current,
    store,
    clock,
    prices,
    model: { call: answer },
    deps: { call: (name, value) => (calls.push(name), value) },
    onApproval: (approval) => (announced.push(approval), told.add(`ask ${approval.workflow}`)),
    onEnd: ({ workflow }) => told.add(`end ${workflow}`),
  });
  onTestFinished(() => engine.close());
  const get = (name) => engine.get(`${name}:k`);
  const waitingIn = async () => (await engine.runs()).items.filter(({ status }) => status !== 'done');
  const until = (check) =>
    vi.waitFor(async () => (await clock.advance('1s'), check()), { timeout: 30_000, interval: 10 });
  const only = (...names) =>
    until(async () => expect((await waitingIn()).map(({ workflow }) => workflow).sort()).toEqual(names));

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
  await engine.send('event:k', { type: 'ADD' }, { key: 'page 8' });
  await engine.send('history:k', { type: 'BACK' });
  for (const name of ['event', 'history', 'granted', 'migration'])
    await engine.send(`${name}:k`, { type: 'GO' });
  await engine.settle('settlement:k', { applied: true, output: 'settled' });
  await engine.settle('crashed-effect:k', { applied: false });
  await engine.retry('failed:k');
  await engine.retry('over-budget:k', { budget: { steps: 1 } });
  await only('expiring', 'timer');
  clock.jump(40 * DAY);
  await until(() => expect([...told]).toContain('end scheduled'));
  await only();

  const outcomes = (await engine.runs()).items.map(({ workflow, outcome }) => [workflow, outcome]);
  expect(Object.fromEntries(outcomes)).toEqual({
    ...Object.fromEntries(current.map(({ name }) => [name, 'unverified'])),
    approval: 'verified',
    granted: 'verified',
    child: 'verified',
    expiring: 'incomplete',
  });
  expect(calls.sort().join(' ')).toBe(
    'approval crashed-code crashed-effect failed fan-out fan-out granted inner over-budget retrying scheduled',
  );
  expect((await get('approval')).output).toStrictEqual(ORDER);
  expect((await get('event')).output).toBe(45_000);
  expect(await get('agent')).toMatchObject({ output: { found: 'look before' }, usage: { modelCalls: 3 } });
  expect((await get('fan-out')).output.results.map(({ output }) => output)).toEqual(['fan-out before', 2, 3]);
  const runs = (await engine.runs()).items;
  expect(runs.length).toBeGreaterThanOrEqual(17);
  for (const { id, workflow, createdAt } of runs) {
    // Only the runs that a schedule started just now were begun by this release.
    const isNew = Date.parse(createdAt) >= MADE_AT + 60_000;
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
    // The dump's functions name their schema, so it needs a database of its own.
    const name = `formats_${process.pid}_${Date.now()}`;
    await sql(`CREATE DATABASE ${name}`);
    onTestFinished(() => sql(`DROP DATABASE ${name} WITH (FORCE)`));
    const url = Object.assign(new URL(postgresUrl), { pathname: name }).href;
    await sql(readFileSync(new URL('1/runs.sql', import.meta.url), 'utf8'), [], url);
    // Leases go by the server's clock, which may be behind the one that made the dump.
    await sql("UPDATE keelson.leases SET expires_at = 'epoch'", [], url);
    await finish(postgres(url));
    await expect(sql("INSERT INTO keelson.leases VALUES ('old', now())", [], url)).rejects.toThrow('format');
  });
});
