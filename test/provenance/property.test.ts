import { expect, test } from 'vitest';
import { setting } from '../support/settings.ts';
import { compareRuns } from './generated/compare.ts';

const FIRST = setting('KEELSON_FIRST_SEED', 0);
const SEEDS = setting('KEELSON_SEEDS', 80);
/** A run by hand tries every change to each answer. */
const MOST_CHANGES = process.env.KEELSON_SEEDS ? Infinity : 8;

test(
  `in ${SEEDS} generated workflows, whatever a model can change past the gates is reported as unseen`,
  { timeout: 0 },
  async () => {
    const totals = {};
    const failures = [];
    for (let seed = FIRST; seed < FIRST + SEEDS; seed++) {
      const { missed, happened, source, run } = await compareRuns(seed, MOST_CHANGES);
      for (const what of happened) totals[what] = (totals[what] ?? 0) + 1;
      if (missed.length > 0) failures.push(`Seed ${seed} is ${run.outcome}: ${missed[0]}\n${source}`);
    }
    if (process.env.KEELSON_SEEDS) process.stdout.write(`${JSON.stringify(totals)}\n`);
    expect(failures.join('\n\n')).toBe('');
  },
);
