import type { Config } from '../config.ts';
import { stepsIn } from '../core/chart.ts';
import { isKeelsonError, type KeelsonError } from '../core/errors.ts';
import { routeOf } from '../core/providers.ts';
import type { Workflow } from '../core/workflow.ts';
import { anthropic } from '../model/anthropic/index.ts';

/** The error that one of the workflow's model calls would meet for want of a key, if there is one. */
export function missingKey(
  { invokes }: Workflow,
  { model = anthropic(), providers }: Config,
): KeelsonError | undefined {
  try {
    for (const { traits } of [...invokes.values()].flatMap(({ step }) => stepsIn(step)))
      if (traits.model) routeOf({ model, providers }, traits.model.name).client.ready?.();
    return undefined;
  } catch (error) {
    if (isKeelsonError(error) && error.code === 'missing_api_key') return error;
    throw error;
  }
}
