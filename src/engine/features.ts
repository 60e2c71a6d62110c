import { stepsIn } from '../core/chart.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Traits } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';
import type { CommonOptions } from './options.ts';

/** What not every engine or store can do. */
export type Feature = 'concurrency' | 'once' | 'spend' | 'labels' | 'count' | 'encryption';

/** Throws, naming it, if these workflows or options use one of the features that is `lacking`. */
export function refuseFeatures(
  workflows: readonly Workflow[],
  { spend = [], encryption }: CommonOptions,
  lacking: readonly Feature[],
  reason: string,
): void {
  const refuse = (
    code: 'invalid_config' | 'invalid_workflow',
    who: string,
    used: Partial<Record<Feature, unknown>>,
  ): void => {
    const feature = lacking.find((each) => used[each]);
    if (feature) throw new KeelsonError(code, `${who} uses ${feature}, ${reason}`, { details: { feature } });
  };
  refuse('invalid_config', 'This engine', { spend: spend.length > 0, encryption });
  for (const workflow of workflows) {
    const steps = [...workflow.invokes.values()].flatMap(({ step }) => stepsIn(step));
    const some = (has: (traits: Traits) => unknown): boolean => steps.some(({ traits }) => has(traits));
    refuse('invalid_workflow', `Workflow "${workflow.name}"`, {
      concurrency: workflow.concurrency,
      labels: workflow.labels !== undefined,
      once: some(({ onceKey }) => onceKey),
      count: some(({ signing }) => signing?.count),
    });
  }
}
