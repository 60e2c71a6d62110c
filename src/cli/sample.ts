import { stepsIn } from '../core/chart.ts';
import { parse } from '../core/schema.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Loaded } from './load/workflows.ts';

/** A workflow with an input that it takes as JSON: the first that can run as things are, and is not on a schedule. */
export function trialOf(
  loaded: readonly Loaded[],
  offline: boolean,
): (Loaded & { input: unknown }) | undefined {
  const trials = loaded
    .filter(({ workflow }) => !offline || runsOffline(workflow))
    .flatMap((each) => inputsOf(each.workflow).map((input) => ({ ...each, input })));
  return trials.find(({ workflow }) => !workflow.schedule) ?? trials[0];
}

function inputsOf({ samples, input }: Workflow): unknown[] {
  const typed = samples.map((sample): unknown => JSON.parse(JSON.stringify(sample) ?? 'null'));
  return [...typed, undefined, {}].filter((sample) => parse(input, sample).ok);
}

function runsOffline({ invokes }: Workflow): boolean {
  return [...invokes.values()]
    .flatMap(({ step }) => stepsIn(step))
    .every(({ traits }) => !traits.model || traits.model.offline || traits.fallback);
}
