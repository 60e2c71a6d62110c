import { z } from 'zod';
import { type Data, equal } from '../../core/data.ts';
import { functionStep } from '../../core/function-step.ts';
import { memoize } from '../../core/memoize.ts';
import { parse, type Parsed, type Schema } from '../../core/schema.ts';
import { failed, type Step } from '../../core/step.ts';
import { shapeOf, transforms, withParsedFields } from '../../core/transforms.ts';
import type { Workflow } from '../../core/workflow.ts';
import { isContainer } from '../invocations.ts';

const workflows = new WeakMap<Workflow, Workflow>();
const steps = new WeakMap<Step, Step>();
const reparsers = new WeakMap<Schema, Schema>();

/**
 * The workflow as a replay runs it. Each step is one task, whose result is given from the log, with all its attempts in
 * it. The input and the events are taken as they are, because the log holds them parsed.
 */
export function withRecordedSteps(workflow: Workflow): Workflow {
  const { events } = workflow;
  return memoize(workflows, workflow, () => ({
    ...workflow,
    input: undefined,
    events: events && Object.fromEntries(Object.keys(events).map((type) => [type, z.unknown()])),
    substitute(given, name) {
      const step = workflow.substitute?.(given, name) ?? given;
      return memoize(steps, step, () => recordedStep(step));
    },
  }));
}

function recordedStep(step: Step): Step {
  if (isContainer(step)) return step;
  const traits = { ...step.traits, retries: 0 };
  if (traits.approval) return { ...step, traits };
  return functionStep({ ...traits, timeout: undefined }, () =>
    failed('step_failed', 'Only the log gives results.'),
  );
}

/** A recorded value under today's schema, which may add a default or refuse it. Nothing is converted a second time. */
export function reparse(schema: Schema | undefined, value: Data): Parsed {
  const checker = schema && memoize(reparsers, schema, () => withoutTransforms(schema));
  const once = parse(checker, value);
  if (!once.ok || equal(once.value, value)) return once.ok ? { ok: true, value } : once;
  const twice = parse(checker, once.value);
  return twice.ok && equal(twice.value, once.value) ? once : { ok: true, value };
}

function withoutTransforms(schema: Schema): Schema {
  if (!transforms(schema)) return schema;
  const converted = Object.entries(shapeOf(schema) ?? {}).flatMap(([name, each]) =>
    transforms(each) ? name : [],
  );
  const rest = withParsedFields(schema, converted);
  return transforms(rest) ? z.unknown() : rest;
}
