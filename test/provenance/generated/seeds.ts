import { compareRuns } from './compare.ts';

const MOST_FAILURES = 5;

/** Throws if the kernel misses a leak. Gives how often each kind of thing happened. */
export async function compareSeeds(first, count, options?) {
  const totals = {};
  const failures = [];
  for (let seed = first; seed < first + count && failures.length < MOST_FAILURES; seed++) {
    const { missed, happened, source, run } = await compareRuns(seed, options);
    for (const what of happened) totals[what] = (totals[what] ?? 0) + 1;
    if (missed.length === 0) continue;
    const again = `KEELSON_FIRST_SEED=${seed} KEELSON_SEEDS=1 npm run soak -- provenance`;
    failures.push(`Seed ${seed} is ${run.outcome}, and ${missed[0]}\n${source}\nTo see it again: ${again}`);
  }
  if (failures.length > 0) throw new Error(failures.join('\n\n'));
  return totals;
}
