import { expect, onTestFinished, test, vi } from 'vitest';
import { createLocalEngine } from '../../src/create-engine.ts';
import { sqlite } from '../../src/index.ts';
import { fakeClock } from '../../src/testing/index.ts';
import { flow, until, work } from '../support/engine-flows.ts';
import { cluster } from './cluster.ts';

const scheduled = (schedule = {}, steps = { a: work() }) =>
  flow(steps, { schedule: { cron: '0 * * * *', timezone: 'UTC', ...schedule } });

/** The day and time of each run's tick, oldest first. */
const ticks = async (engine) => (await engine.runs()).items.map((run) => run.scheduledAt.slice(8, 16)).sort();

test('two processes start one run for each tick', async () => {
  const { open, advance } = cluster();
  let inputs = 0;
  const workflow = scheduled({ input: () => ++inputs });
  const [one] = [await open(workflow), await open(workflow)];
  await advance('3h');
  expect(await ticks(one)).toEqual(['01T01:00', '01T02:00', '01T03:00']);
  const [{ recent, next }] = await one.schedules();
  expect(recent.map(({ runId }) => runId)).toEqual((await one.runs()).items.map(({ id }) => id));
  expect(next[0]).toBe('2030-01-01T04:00:00.000Z');
});

test.each([
  ['gap', '2030-03-30T00:00Z', ['30T01:30', '31T01:00', '01T00:30']],
  ['repeat', '2030-10-26T00:00Z', ['26T00:30', '27T00:30', '28T01:30']],
])('a time in a daylight-saving %s ticks once', async (_, start, expected) => {
  const { open, advance } = cluster(start);
  const engine = await open(scheduled({ cron: '30 2 * * *', timezone: 'Europe/Paris' }));
  await advance('3d');
  expect(await ticks(engine)).toEqual(expected.toSorted());
});

test('a tick is not passed over when the clock is set back while it is being read', async () => {
  const [real, store] = [fakeClock('2030-01-01T00:00Z'), sqlite(':memory:')];
  let behind = 0;
  const item = (name) => {
    if (real.now() >= Date.parse('2030-01-01T01:00Z')) behind = 2000;
    return store.item(name);
  };
  const clock = { ...real, now: () => real.now() - behind, elapsed: () => real.now() };
  const engine = await createLocalEngine({ workflows: [scheduled()], store: { ...store, item }, clock });
  onTestFinished(() => engine.kill());
  await real.advance('61m', () => engine.idle());
  expect(await ticks(engine)).toEqual(['01T01:00']);
});

test('a restart inside the repeated hour does not tick again', async () => {
  const { open, advance, clock } = cluster('2030-10-27T00:00Z');
  const workflow = scheduled({ cron: '30 2 * * *', timezone: 'Europe/Paris' });
  const first = await open(workflow);
  await advance('40m');
  await first.close();
  clock.jump('30m');
  const second = await open(workflow);
  await advance('2h');
  expect(await ticks(second)).toEqual(['27T00:30']);
});

test.each([
  [undefined, ['01T03:00'], 1],
  ['all', ['01T01:00', '01T02:00', '01T03:00'], 0],
  ['skip', [], 2],
])('missed: %s', async (missed, expected, skips) => {
  const { open, advance, clock, logged } = cluster();
  await (await open(scheduled({ missed }))).close();
  clock.jump('3.5h');
  const engine = await open(scheduled({ missed }));
  await advance('5s');
  expect([await ticks(engine), logged.length]).toEqual([expected, skips]);
});

test('a year of missed seconds starts one run', async () => {
  const { open, clock } = cluster();
  const workflow = scheduled({ cron: '* * * * * *' });
  await (await open(workflow)).close();
  clock.jump('365d');
  expect((await (await open(workflow)).runs()).items).toMatchObject([
    { scheduledAt: '2031-01-01T00:00:00.000Z' },
  ]);
});

test.each([
  [undefined, 1, 1],
  ['allow', 2, 0],
])('overlap: %s', async (overlap, runs, skips) => {
  const { open, advance, logged } = cluster();
  const engine = await open(scheduled({ overlap }, { gate: until('GO') }));
  await advance('2h');
  const [{ recent }] = await engine.schedules();
  expect(await ticks(engine)).toHaveLength(runs);
  expect(recent.filter(({ skipped }) => skipped?.startsWith('overlap'))).toHaveLength(skips);
  expect(logged).toHaveLength(skips);
});

test('previous is the last run that succeeded, and an input that throws skips only its tick', async () => {
  const { open, advance } = cluster();
  const seen = [];
  const input = ({ scheduledAt, previous }) => {
    seen.push(previous?.output);
    if (scheduledAt.getUTCHours() === 3) throw new Error('no folder');
    return scheduledAt.getUTCHours();
  };
  const step = work((hour) => (hour === 2 ? Promise.reject(new Error('down')) : hour));
  const engine = await open(scheduled({ input }, { step }));
  await advance('5h');
  expect(seen).toEqual([undefined, 1, 1, 1, 4]);
  expect((await engine.schedules())[0].recent[2].skipped).toMatch(/no folder/);
});

test('a pause holds in every process, and its ticks are not made up for', async () => {
  const { open, advance } = cluster();
  const [worker, api] = [await open(scheduled()), await open(scheduled(), { worker: 'none' })];
  expect(await api.pauseSchedule('flow')).toMatchObject({ paused: true, next: [] });
  await advance('2.5h');
  await api.resumeSchedule('flow');
  await advance('1h');
  expect(await ticks(worker)).toEqual(['01T03:00']);
  await expect(api.pauseSchedule('other')).rejects.toMatchObject({ code: 'schedule_not_found' });
});

test('a removed schedule stays silent, and a changed one starts afresh', async () => {
  const { open, advance } = cluster();
  await (await open(scheduled())).close();
  const without = await open(flow({ a: work() }));
  await advance('3h');
  expect(await without.schedules()).toEqual([]);
  const changed = await open(scheduled({ cron: '30 * * * *' }));
  await advance('1h');
  expect(await ticks(changed)).toEqual(['01T03:30']);
});

test('an input that hangs costs one tick, and does not hold up a shutdown', async () => {
  const { open, advance, logged } = cluster();
  const input = ({ scheduledAt }) => (scheduledAt.getUTCHours() % 2 ? new Promise(() => {}) : 1);
  const engine = await open(scheduled({ input }));
  await advance('3h');
  expect(await ticks(engine)).toEqual(['01T02:00']);
  expect(logged).toMatchObject([{ reason: 'failed to start: Its input did not return within a minute.' }]);
  await engine.close();
  expect(await ticks(await open(scheduled()))).toContain('01T03:00');
});

test('catching up reads each run a few times, not once for each later tick', async () => {
  const { open, advance, clock, store } = cluster();
  const workflow = scheduled({ missed: 'all', overlap: 'allow' }, { gate: until('GO') });
  await (await open(workflow)).close();
  clock.jump('300h');
  const read = vi.spyOn(store, 'read');
  const engine = await open(workflow);
  await advance(0);
  expect((await engine.runs({ limit: 500 })).items).toHaveLength(300);
  expect(read.mock.calls.length).toBeLessThan(600);
});
