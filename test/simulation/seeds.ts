import { OWN } from './own-workflows.ts';
import { simulate } from './simulate.ts';

/** One seed in ten runs a workflow of machines/, and the others a generated one. */
export function runSeed(seed, options = {}) {
  const subject = seed % 10 === 9 ? OWN[Math.floor(seed / 10) % OWN.length] : undefined;
  return simulate(seed, { subject, ...options });
}

/** Throws at the first seed that breaks a promise. Gives how often each kind of thing happened. */
export async function runSeeds(first, count) {
  const totals = {};
  for (let seed = first; seed < first + count; seed++) {
    const { violations, counts, trace } = await runSeed(seed);
    if (process.env.KEELSON_TRACE) process.stderr.write(`${trace.join('\n')}\n`);
    if (violations.length > 0) {
      const again = `KEELSON_FIRST_SEED=${seed} KEELSON_SEEDS=1 KEELSON_TRACE=1 npm run soak -- seeds`;
      throw new Error(`Seed ${seed} broke a promise.\n${violations.join('\n')}\nTo see it again: ${again}`);
    }
    for (const [what, times] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + times;
  }
  return totals;
}
