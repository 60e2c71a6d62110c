import { backtestRuns } from '../../src/history/backtest.ts';
import { EDITIONS, PRICES } from './charts.ts';

/** Backtests each run of a seed under the edition that it ran under. One that saw a deploy has no such edition. */
export async function backtestAll(ledger) {
  const { stored = [], subject } = ledger;
  if (stored.length === 0) return;
  const editions = Object.keys(EDITIONS).map((edition) => subject.workflow(edition));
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
    if (changed[0]) ledger.broken('backtest', JSON.stringify(changed[0]));
    else ledger.note(undecided[0] ? 'backtest undecided' : 'backtest same');
  }
}
