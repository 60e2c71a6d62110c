import type { Chart } from '../core/chart.ts';
import { chartHashesIn, type Entry } from '../core/log.ts';
import { memoize } from '../core/memoize.ts';
import { type Carry, carry, EVERYTHING } from './carry.ts';

/** The path of a run. States and transitions in a child have its prefix, as in the log. */
export type Taken = {
  readonly transitions: readonly string[];
  /** States that were entered. Those around them, and those passed on a transition, need not be listed. */
  readonly visited: readonly string[];
  /** Where the run is, or where it ended. */
  readonly active: readonly string[];
  /** States whose step failed and has not succeeded since. */
  readonly failed: readonly string[];
};

/** The charts of `chartHashesIn`, by hash. */
export async function chartsOf(
  hashes: readonly string[],
  read: (hash: string) => Promise<Chart>,
): Promise<Map<string, Chart>> {
  return new Map(
    await Promise.all([...new Set(hashes)].map(async (hash) => [hash, await read(hash)] as const)),
  );
}

/**
 * Reads the path out of a run's log, to be drawn on `shown`. The first entries of a log give the path up to then.
 * Of what it did under other `charts`, only that is kept which `shown` has too. A fork's path begins at its point.
 */
export function takenFrom(
  entries: readonly Entry[],
  shown: Chart,
  charts: ReadonlyMap<string, Chart>,
): Taken {
  const carries = new Map<string, Carry>();
  const carryFrom = (hash = shown.hash): Carry =>
    hash === shown.hash ? EVERYTHING : memoize(carries, hash, () => carry(charts.get(hash), shown));
  let kept = carryFrom(chartHashesIn(entries)[0]);
  const transitions = new Set<string>();
  const visited = new Set<string>();
  /** The active states of the run and of each child at work, by scope and then by item. */
  const active = new Map<string, Map<string, readonly string[]>>();
  const activeStates = (): string[] => [...active.values()].flatMap((items) => [...items.values()].flat());
  const failed = new Map<string, string>();

  for (const entry of entries) {
    const item = 'item' in entry && entry.item ? entry.item.map((index) => `${index},`).join('') : '';
    if (entry.type === 'run.upgraded') {
      kept = carryFrom(entry.to);
      // The log does not say where a migration has put the children.
      if (entry.migrated) active.clear();
    }
    if (entry.type === 'transition' || entry.type === 'run.upgraded') {
      const { scope, taken } = entry.type === 'transition' ? entry : { scope: '', taken: [] };
      const states = entry.states.map((state) => scope + state).filter(kept.hasState);
      for (const id of taken.flatMap((each) => kept.transition(scope + each) ?? [])) transitions.add(id);
      for (const state of states) visited.add(state);
      active.set(scope, (active.get(scope) ?? new Map()).set(item, states));
    } else if (entry.type === 'step.started') {
      if (kept.hasState(entry.state)) visited.add(entry.state);
    } else if (
      entry.type === 'step.finished' ||
      entry.type === 'step.failed' ||
      entry.type === 'step.stopped'
    ) {
      const key = `${item} ${entry.step} ${entry.state}`;
      if (entry.type === 'step.failed' && kept.hasState(entry.state)) failed.set(key, entry.state);
      if (entry.type === 'step.finished') failed.delete(key);
      for (const [scope, items] of active) {
        if (!scope.startsWith(entry.state) || !/^(\[\d+\])?\//.test(scope.slice(entry.state.length)))
          continue;
        for (const each of items.keys()) if (each.startsWith(item)) items.delete(each);
      }
    } else if (entry.type === 'run.ended') {
      for (const scope of active.keys()) if (scope !== '') active.delete(scope);
      if (entry.error && entry.error.code !== 'cancelled' && kept.hasState(entry.error.state))
        failed.set('run', entry.error.state);
    } else if (entry.type === 'run.forked') {
      for (const marks of [transitions, visited, failed]) marks.clear();
      for (const state of activeStates()) visited.add(state);
    } else if (entry.type === 'run.retried') {
      failed.delete('run');
    }
  }
  return {
    transitions: [...transitions],
    visited: [...visited],
    active: [...new Set(activeStates())],
    failed: [...new Set(failed.values())],
  };
}
