import type { Entry } from '../core/log.ts';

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

/** Reads the path out of a run's log. The first entries of a log give the path up to then. */
export function takenFrom(entries: Iterable<Entry>): Taken {
  const transitions = new Set<string>();
  const visited = new Set<string>();
  /** The active states of the run and of each child at work, by scope and then by item. */
  const active = new Map<string, Map<string, readonly string[]>>();
  const failed = new Map<string, string>();

  for (const entry of entries) {
    const item = 'item' in entry && entry.item ? entry.item.map((index) => `${index},`).join('') : '';
    if (entry.type === 'transition' || entry.type === 'run.upgraded') {
      const { scope, taken } = entry.type === 'transition' ? entry : { scope: '', taken: [] };
      const states = entry.states.map((state) => scope + state);
      for (const id of taken) transitions.add(scope + id);
      for (const state of states) visited.add(state);
      active.set(scope, (active.get(scope) ?? new Map()).set(item, states));
    } else if (entry.type === 'step.started') {
      visited.add(entry.state);
    } else if (
      entry.type === 'step.finished' ||
      entry.type === 'step.failed' ||
      entry.type === 'step.stopped'
    ) {
      const key = `${item} ${entry.step} ${entry.state}`;
      if (entry.type === 'step.failed') failed.set(key, entry.state);
      if (entry.type === 'step.finished') failed.delete(key);
      for (const [scope, items] of active) {
        if (!scope.startsWith(entry.state) || !/^(\[\d+\])?\//.test(scope.slice(entry.state.length)))
          continue;
        for (const each of items.keys()) if (each.startsWith(item)) items.delete(each);
      }
    } else if (entry.type === 'run.ended') {
      for (const scope of active.keys()) if (scope !== '') active.delete(scope);
      if (entry.error && entry.error.code !== 'cancelled') failed.set('run', entry.error.state);
    } else if (entry.type === 'run.retried') {
      failed.delete('run');
    }
  }
  return {
    transitions: [...transitions],
    visited: [...visited],
    active: [...new Set([...active.values()].flatMap((items) => [...items.values()].flat()))],
    failed: [...new Set(failed.values())],
  };
}
