import type { Config } from '../config.ts';
import { isWithin, stepsIn } from '../core/chart.ts';
import { isKeelsonError, type KeelsonError } from '../core/errors.ts';
import type { Workflow } from '../core/workflow.ts';
import { anthropic } from '../model/anthropic.ts';

/** The error that a model call would meet for want of a key, if there is one. */
export function missingKey({ model = anthropic() }: Config): KeelsonError | undefined {
  try {
    model.ready?.();
    return undefined;
  } catch (error) {
    if (isKeelsonError(error) && error.code === 'missing_api_key') return error;
    throw error;
  }
}

/** Whether the chart has a way from these states to a model step. By default it is asked about the whole chart. */
export function reachesModel({ chart, invokes }: Workflow, states: readonly string[] = ['']): boolean {
  const reached = new Set(states);
  for (const state of reached) {
    const { type, parent = '' } = chart.states.find(({ path }) => path === state) ?? {};
    if (type === 'history') reached.add(parent);
    for (const { source, targets } of chart.transitions) {
      if (isWithin(state, source) || isWithin(source, state))
        targets.forEach((target) => reached.add(target));
    }
  }
  return [...invokes.values()].some(
    ({ state, step }) =>
      [...reached].some((each) => isWithin(each, state) || isWithin(state, each)) &&
      stepsIn(step).some(({ traits }) => traits.model),
  );
}
