import { expect, test } from 'vitest';
import { simulateLarge } from '../simulation/large-values.ts';
import { setting } from '../support/settings.ts';

test('large runs break no promise', async () => {
  const first = setting('KEELSON_FIRST_SEED', 0);
  for (let seed = first; seed < first + setting('KEELSON_SEEDS', 100_000) / 100; seed++)
    expect((await simulateLarge(seed)).violations, `seed ${seed}`).toEqual([]);
});
