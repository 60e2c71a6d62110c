import { areInParallel, type Chart, type ChartState, type ChartTransition, isWithin } from '../core/chart.ts';
import { memoize } from '../core/memoize.ts';

const known = new WeakMap<Chart, Map<string, readonly ChartState[]>>();

/** The states whose steps may start after the step of `start` has succeeded. In doubt, a state is among them. */
export function statesAfter(chart: Chart, start: string): readonly ChartState[] {
  const byStart = memoize(known, chart, () => new Map<string, readonly ChartState[]>());
  return memoize(byStart, start, () => search(chart, start));
}

function search(chart: Chart, start: string): ChartState[] {
  const { states, transitions } = chart;
  const besides = (path: string): ChartState[] =>
    states.filter((each) => areInParallel(chart, each.path, path));
  const entered = (source: string, target: string): ChartState[] => {
    const state = states.find(({ path }) => path === target);
    const top = state?.type === 'history' ? (state.parent ?? '') : target;
    const isOnTheWay = (path: string): boolean => isWithin(top, path) && !isWithin(source, path);
    const regions = besides(top).filter(({ path }) => !areInParallel(chart, path, source) && path !== source);
    return [...states.filter(({ path }) => isWithin(path, top) || isOnTheWay(path)), ...regions];
  };
  const reached = new Set(besides(start));
  const follow = (taken: readonly ChartTransition[]): void => {
    for (const { source, targets } of taken)
      for (const state of targets.flatMap((target) => entered(source, target))) reached.add(state);
  };
  const from = (path: string): ChartTransition[] =>
    transitions.filter(({ source }) => isWithin(path, source));
  // A success that leaves `start` ends its other ways out.
  const onDone = from(start).filter(({ source, trigger }) => source === start && trigger.type === 'done');
  const leaves = onDone.length > 0 && onDone.every(({ targets }) => targets.length > 0);
  follow(leaves ? onDone : from(start));
  for (const { path } of reached) follow(from(path));
  return [...reached];
}
