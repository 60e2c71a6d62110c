import { useMemo } from 'preact/hooks';
import { invokeAt, type States, statesOf } from '../../../src/core/chart-states.ts';
import type { Chart, ChartStep } from '../../../src/core/chart.ts';
import { chartHashesIn, type Entry } from '../../../src/core/log.ts';
import { chartsOf } from '../../../src/diagram/taken.ts';
import type { Invocation } from '../../../src/history/invocations.ts';
import { api, type ApiError, get } from '../api/client.ts';
import { useLoaded, useResource } from '../api/use-resource.ts';

export type RunCharts = {
  readonly all: ReadonlyMap<string, Chart>;
  /** That of the chart which the run was under at this entry. */
  readonly hashAt: (seq: number) => string | undefined;
  readonly statesAt: (seq: number) => States;
  /** As it was when the invocation began. */
  readonly stepOf: (invocation: Invocation) => ChartStep | undefined;
  readonly error?: ApiError;
};

/** Every chart that a run has been under. */
export function useCharts(id: string, entries: readonly Entry[]): RunCharts {
  const [hashes, upgrades] = useMemo(
    () => [chartHashesIn(entries), entries.filter(({ type }) => type === 'run.upgraded')] as const,
    [entries],
  );
  // Most runs have only this one, which need not wait for a long log.
  const { data: current, error } = useResource<Chart>(api(['runs', id, 'chart']));
  const missing = current ? hashes.filter((hash) => hash !== current.hash) : [];
  const others = useLoaded(
    missing.length > 0 ? `${id} ${missing.join()}` : undefined,
    (_, signal) => chartsOf(missing, (hash) => get(api(['runs', id, 'chart'], { hash }), signal)),
    { keep: true },
  );
  return useMemo(() => {
    const all = new Map(others.data);
    if (current) all.set(current.hash, current);
    const states = new Map([...all].map(([hash, chart]) => [hash, statesOf(chart)]));
    const hashAt = (seq: number): string | undefined =>
      hashes[upgrades.filter((each) => each.seq <= seq).length] ?? current?.hash;
    const statesAt = (seq: number): States => states.get(hashAt(seq) ?? '') ?? new Map();
    const stepOf = (invocation: Invocation): ChartStep | undefined =>
      invokeAt(statesAt(invocation.entries[0]?.seq ?? 0), invocation)?.step;
    return { all, hashAt, statesAt, stepOf, error: error ?? others.error };
  }, [current, error, others.data, others.error, hashes.join()]);
}
