import { test } from 'vitest';
import { runSeeds } from '../simulation/seeds.ts';
import { setting } from '../support/settings.ts';

/** Each half of the seeds has a file, and so a core, of its own. */
export function soakHalf(half) {
  const count = setting('KEELSON_SEEDS', 100_000);
  const lower = Math.ceil(count / 2);
  const first = setting('KEELSON_FIRST_SEED', 0) + half * lower;
  const size = half === 0 ? lower : count - lower;
  test.skipIf(size === 0)(`${size} seeds from ${first} break no promise`, async () => {
    process.stdout.write(`${JSON.stringify(await runSeeds(first, size))}\n`);
  });
}
