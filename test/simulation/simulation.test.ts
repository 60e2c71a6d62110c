import { expect, test } from 'vitest';
import { runSeed, runSeeds } from './seeds.ts';

test('a seed decides everything', async () => {
  const digests = [];
  for (const seed of [1, 2, 9, 1, 2, 9]) digests.push((await runSeed(seed)).digest());
  expect(digests.slice(3)).toEqual(digests.slice(0, 3));
  expect(new Set(digests).size).toBe(3);
});

test.each([
  [11_485, 'a result comes just after a timer has left its state'],
  [17_697, 'the network repeats a retry of an effect that threw'],
  [61_608, 'an effect times out while the answer to the commit that starts it is on its way'],
  [50_354, 'the clock is set back while a worker is paused past its lease'],
  [82_093, 'an effect hangs that is repeated after its stranded run was cancelled'],
  [441, 'a cancel finds a timer due that ends the run, and a backtest cannot tell them apart'],
  [20_372, 'the newest run ends under a chart for which nothing was counted'],
  [20_281, 'states that a deploy removed are counted in another order'],
  [82_324, 'an event comes while a read that found no run is on its way'],
])('no promise is broken by seed %i, in which %s', async (seed) => {
  await expect(runSeeds(seed, 1)).resolves.toBeDefined();
});

test('no promise is broken by 50 seeds, which meet every fault and every kind of wait', async () => {
  const happened = await runSeeds(0, 50);
  const expected = [
    ['kill before commit', 'kill after commit', 'pause before commit', 'pause after commit', 'shutdown'],
    ['late commit', 'failed query', 'lost answer', 'slow store', 'strike outage', 'lost race', 'takeover'],
    ['strike clock forwards', 'strike clock back', 'run.stranded', 'run.upgraded'],
    ['begin code', 'begin model', 'begin once', 'begin idempotent', 'step.interrupted', 'step.retrying'],
    ['ack event', 'ack decision', 'ack settle', 'ack cancel', 'ack retry', 'effect.late'],
    ['not_approved', 'approval_expired', 'budget_exceeded', 'effect_abandoned', 'step_timeout'],
    ['tick started', 'tick skipped', 'at concurrency', 'at modelConcurrency'],
    ['verified model value', 'unverified for a leak'],
  ].flat();
  expect(expected.filter((what) => !happened[what])).toEqual([]);
  expect(happened['backtest undecided'] ?? 0).toBeLessThan(happened['backtest same'] / 20);
});
