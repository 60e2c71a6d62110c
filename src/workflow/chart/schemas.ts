import type { AnyStateMachine } from 'xstate';
import { KeelsonError } from '../../core/errors.ts';
import { kindsOf } from '../../core/fields.ts';
import { isSchema, type Schema } from '../../core/schema.ts';
import { isReservedEvent, type Workflow } from '../../core/workflow.ts';

/** The schemas that `chart()` keeps on its machine. */
export type ChartSchemas = Pick<Workflow, 'input' | 'output' | 'events'> & { readonly context?: Schema };

const DECLARED = Symbol.for('keelson.chart');

export function badChart(problem: string): KeelsonError {
  return new KeelsonError('invalid_workflow', `chart(): ${problem}`);
}

/** The value for the machine's `schemas`, which XState keeps through `provide`. */
export function declare({ input, output, context, events }: ChartSchemas): object {
  const schemas = { input, output, context, events };
  const problem = input ? problemWith(schemas) : 'input is required. For none, give z.void().';
  if (problem) throw badChart(problem);
  const [empty] =
    Object.entries(events ?? {}).find(([, schema]) => kindsOf(schema, 'in').includes('void')) ?? [];
  if (empty) throw badChart(`events.${empty} is the schema of an object. For no fields, give z.object({}).`);
  return { [DECLARED]: schemas };
}

/** Undefined for a machine that does not come from `chart()`. */
export function schemasOf({ schemas }: AnyStateMachine): ChartSchemas | undefined {
  return typeof schemas === 'object' && schemas !== null ? Reflect.get(schemas, DECLARED) : undefined;
}

/** What is wrong with a chart's or a workflow's schemas, if anything. */
export function problemWith({ input, output, context, events = {} }: ChartSchemas): string | undefined {
  const named = Object.entries(events).map(([type, schema]) => [`events.${type}`, schema] as const);
  const [option] =
    [...Object.entries({ input, output, context }), ...named].find(
      ([, schema]) => schema !== undefined && !isSchema(schema),
    ) ?? [];
  if (option) return `${option} must be a Zod 4 schema, such as z.object({ id: z.string() }).`;
  const reserved = Object.keys(events).find(isReservedEvent);
  return reserved && `events cannot declare "${reserved}": xstate.* and keelson.* are reserved.`;
}
