import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Chart } from '../core/chart.ts';
import type { Engine, RunFilter } from '../core/engine.ts';
import { isKeelsonError } from '../core/errors.ts';
import { chartHashesIn } from '../core/log.ts';
import type { Stats } from '../core/stats.ts';
import type { SharedStore, TalliedRun } from '../core/store.ts';
import { storedRuns, wholeLog } from '../history/runs.ts';
import { toStats } from '../history/stats.ts';
import { Tally } from '../history/tally.ts';

const TALLIES_AT_ONCE = 2000;
const LOGS_IN_A_TURN = 50;

export type StatsSource = Pick<Engine, 'runs' | 'log'> & {
  readonly tallies: SharedStore['tallies'] | undefined;
  chartOf(runId: string): Promise<string>;
  storedChart(hash: string): Promise<Chart | undefined>;
};

/** Adds up the runs' stored tallies, and counts the log of each run that has none, or only part of one. */
export async function gatherStats(
  source: StatsSource,
  filter: RunFilter & { readonly workflow: string },
  deployed: Chart | undefined,
): Promise<Stats> {
  const tally = new Tally();
  const outcomes = {
    verified: 0,
    unverified: 0,
    partial: 0,
    failed: 0,
    incomplete: 0,
    running: 0,
    waiting: 0,
  };
  let [runs, logs] = [0, 0];
  let newest: string | undefined;
  for await (const page of pagesOf(source, filter)) {
    for (const run of page) {
      let { chart } = run;
      if (run.tally !== null) tally.addText(run.tally);
      else {
        try {
          const log = await wholeLog(source, run.id);
          chart = chartHashesIn(log).at(-1) ?? chart ?? (await source.chartOf(run.id));
          tally.count(log, chart);
        } catch (error) {
          // It was pruned meanwhile. A damaged run is an error, because figures without it would be wrong.
          if (isKeelsonError(error) && error.code === 'run_not_found') continue;
          throw error;
        }
        if (++logs % LOGS_IN_A_TURN === 0) await nextTurn();
      }
      runs++;
      outcomes[run.outcome ?? (run.status === 'running' ? 'running' : 'waiting')]++;
      newest ??= chart;
    }
  }
  const charts = new Map<string, Chart | undefined>();
  // The newest run may have done nothing yet under its chart.
  for (const hash of new Set([...tally.charts.keys(), ...(newest === undefined ? [] : [newest])]))
    charts.set(hash, hash === deployed?.hash ? deployed : await source.storedChart(hash));
  const current = deployed ?? charts.get(newest ?? '');
  return {
    workflow: filter.workflow,
    chart: current?.hash ?? null,
    runs,
    outcomes,
    ...toStats(tally, charts, current),
  };
}

type Listed = Omit<TalliedRun, 'chart'> & { readonly chart?: string };

async function* pagesOf(source: StatsSource, filter: RunFilter): AsyncGenerator<readonly Listed[]> {
  if (!source.tallies) {
    for await (const run of storedRuns(source, filter)) yield [{ ...run, tally: null }];
    return;
  }
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page = await source.tallies({ ...filter, cursor, limit: TALLIES_AT_ONCE });
    yield page.items;
    cursor = page.next;
    // SQLite answers without leaving the thread, and a server has others to serve.
    if (cursor !== null) await nextTurn();
  }
}
