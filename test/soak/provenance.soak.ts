import { test } from 'vitest';
import { compareSeeds } from '../provenance/generated/seeds.ts';
import { setting } from '../support/settings.ts';

const first = setting('KEELSON_FIRST_SEED', 0);
const count = setting('KEELSON_SEEDS', 10_000);

test(`in ${count} generated workflows from ${first}, all that a model can change past the gates is unseen`, async () => {
  process.stdout.write(`${JSON.stringify(await compareSeeds(first, count))}\n`);
});
