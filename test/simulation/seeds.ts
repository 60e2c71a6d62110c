import { backtestAll } from './backtest.ts';
import { OWN } from './own-workflows.ts';
import { scheduledSubject } from './scheduled.ts';
import { simulate } from './simulate.ts';

const MOST_FAILURES = 10;

/** One seed in ten runs a workflow of machines/, one in twenty a schedule, and the others a generated one. */
export function runSeed(seed, options = {}) {
  if (seed % 20 === 15) return simulate(seed, { subject: scheduledSubject(seed), ...options });
  const subject = seed % 10 === 9 ? OWN[Math.floor(seed / 10) % OWN.length] : undefined;
  return simulate(seed, { subject, ...options });
}

/** Prints each seed that breaks a promise at once, and throws at the end. Gives how often each kind of thing happened. */
export async function runSeeds(first, count) {
  const totals = {};
  const failed = [];
  for (let seed = first; seed < first + count && failed.length < MOST_FAILURES; seed++) {
    const ledger = await runSeed(seed);
    await backtestAll(ledger);
    const { violations, counts, trace } = ledger;
    if (process.env.KEELSON_TRACE) process.stderr.write(`${trace.join('\n')}\n`);
    if (violations.length > 0) {
      const again = `KEELSON_FIRST_SEED=${seed} KEELSON_SEEDS=1 KEELSON_TRACE=1 npm run soak -- seeds`;
      failed.push(`Seed ${seed} broke a promise.\n${violations.join('\n')}\nTo see it again: ${again}\n`);
      process.stderr.write(failed.at(-1));
    }
    for (const [what, times] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + times;
  }
  if (failed.length > 0) throw new Error(failed.join('\n'));
  return totals;
}
