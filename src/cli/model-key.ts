import type { Config } from '../config.ts';
import { stepsIn } from '../core/chart.ts';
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

export function usesModel({ invokes }: Workflow): boolean {
  return [...invokes.values()].some(({ step }) => stepsIn(step).some(({ traits }) => traits.model));
}
