import { backtestRuns } from '../../src/history/backtest.ts';
import { EDITIONS, PRICES } from './charts.ts';
import { runSeed } from './seeds.ts';

/** Backtests each run of a seed under the edition that it ran under. One that saw a deploy has no such edition. */
export async function backtestSeed(seed) {
  const { stored, subject } = await runSeed(seed);
  const editions = Object.keys(EDITIONS).map((edition) => subject.workflow(edition));
  const found = [];
  for (const { run, log } of stored) {
    if (log.some(({ type }) => type === 'run.upgraded')) continue;
    const workflow = editions.find(({ chart }) => chart.hash === log[0].chart);
    const automatic = log.filter((entry) => entry.type === 'step.finished' && entry.output?.auto === true);
    const autoApproves = (_, { idempotencyKey }) =>
      automatic.some(({ invocation }) => idempotencyKey === `${run.id}-${invocation}`);
    const source = {
      runs: async () => ({ items: [run], next: null }),
      log: async (_, { after = 0 }) => log.slice(after),
    };
    const deps = { ...subject.deps, world: { autoApproves } };
    const options = { workflows: [workflow], filter: {}, deps, prices: PRICES, live: new Set() };
    const { changed, undecided } = await backtestRuns(source, options);
    found.push({
      seed,
      log,
      ...(changed[0] ?? undecided[0]),
      verdict: changed[0] ? 'changed' : undecided[0] ? 'undecided' : 'same',
    });
  }
  return found;
}
