import { itemStep } from '../core/chart.ts';
import { KeelsonError } from '../core/errors.ts';
import { invokesIn } from '../core/invokes.ts';
import type { Step } from '../core/step.ts';
import { holdsZod3 } from '../core/transforms.ts';
import type { Workflow } from '../core/workflow.ts';

/**
 * Otherwise an effect's output would fail to parse after it had run.
 * Not part of `workflow()`, when a lazy schema may name one that does not exist yet.
 */
export function refuseZod3(workflow: Workflow): void {
  const steps = invokesIn(workflow).flatMap(({ name, step }) =>
    withFallbacks(itemStep(step)).map(({ traits }) => ({ ...traits, of: `step "${name}"` })),
  );
  const schemas = [
    ...[{ ...workflow, of: 'the workflow' }, ...steps].flatMap(({ input, output, of }) => [
      { schema: input, what: `The input of ${of}` },
      { schema: output, what: `The output of ${of}` },
    ]),
    ...Object.entries(workflow.events ?? {}).map(([type, schema]) => ({
      schema,
      what: `The event "${type}"`,
    })),
  ];
  const found = schemas.find(({ schema }) => schema && holdsZod3(schema));
  if (!found) return;
  throw new KeelsonError(
    'invalid_workflow',
    `Workflow "${workflow.name}": ${found.what} has a Zod 3 schema in it. Where that is written, import z from 'zod/v4', or upgrade that package's Zod.`,
  );
}

function withFallbacks(step: Step): Step[] {
  return step.traits.fallback ? [step, ...withFallbacks(step.traits.fallback)] : [step];
}
