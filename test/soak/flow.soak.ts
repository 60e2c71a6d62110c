import { expect, test } from 'vitest';
import { compareOnSeeds } from '../check/flow/compare.ts';
import { setting } from '../support/settings.ts';

const first = setting('KEELSON_FIRST_SEED', 0);
const count = setting('KEELSON_SEEDS', 1000);

test(`in ${count} generated charts from ${first}, the graph's table agrees with what all paths do`, () => {
  const { tally, missed, overstated } = compareOnSeeds(first, count);
  process.stdout.write(`${JSON.stringify({ ...tally, overstated })}\n`);
  expect(missed).toEqual([]);
  // Regions can wait for each other in ways that the graph does not follow, which makes it cautious.
  expect(overstated.length).toBeLessThan(count / 100);
});
