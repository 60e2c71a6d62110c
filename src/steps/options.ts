import type { output as SchemaOutput, ZodType } from 'zod';
import { type Duration, milliseconds } from '../core/duration.ts';
import { KeelsonError } from '../core/errors.ts';
import { fieldsOf } from '../core/fields.ts';
import { isSchema } from '../core/schema.ts';
import type { StepContext, Traits } from '../core/step.ts';
import { suggest } from '../core/suggest.ts';

/** What every step takes. */
export type StepOptions<Input extends ZodType, Sample = never> = {
  /** All that the step sees. Other fields are dropped. */
  readonly input: Input;
  /** Why this step is done this way, for reviewers. */
  readonly why?: string;
  /** Example outputs, for path tests. */
  readonly samples?: readonly NoInfer<Sample>[];
  /** For one attempt. */
  readonly timeout?: Duration;
  /** Further attempts after a failure, each after a longer pause. Default 0, and 4 for a model's outages. */
  readonly retries?: number;
  /** How often one run may enter this step. It bounds a loop. */
  readonly maxVisits?: number;
};

export const STEP_OPTIONS = {
  input: true,
  why: true,
  samples: true,
  timeout: true,
  retries: true,
  maxVisits: true,
} as const;

/** A function of the user's, given the step's parsed input. */
export type UserFunction<Input extends ZodType, Returns> = (
  input: SchemaOutput<Input>,
  ctx: StepContext,
) => Giving<Returns>;

/**
 * `Value`, or a promise of it. While a step's schemas are still being inferred, TypeScript would widen
 * `{ kind: 'refund' }` to `{ kind: string }`. The intersection admits nothing new, and makes it keep literals.
 */
export type Giving<Value> = Value | (Value & Literals) | Promise<Value | (Value & Literals)>;

type Literals = '' | 0 | false | readonly Literals[] | { readonly [key: string]: Literals };

/** Checks the options that every step takes, for users without a type checker too. */
export function commonTraits(kind: string, options: StepOptions<ZodType, unknown>): Traits {
  const input = schemaOption(kind, 'input', options.input);
  return { ...limitTraits(kind, options), input, samples: options.samples };
}

/** As `commonTraits`, for a step that has no schema of its own. */
export function limitTraits(kind: string, options: Omit<StepOptions<never>, 'input' | 'samples'>): Traits {
  const { why, timeout, retries = 0, maxVisits } = options;
  return {
    kind,
    why,
    timeout: timeout === undefined ? undefined : milliseconds(timeout, `${kind}(): timeout`),
    retries: countOption(kind, 'retries', retries, 0),
    maxVisits: maxVisits === undefined ? undefined : countOption(kind, 'maxVisits', maxVisits, 1),
    errors: [],
  };
}

export function badOption(kind: string, problem: string): KeelsonError {
  return new KeelsonError('invalid_workflow', `${kind}(): ${problem}`);
}

export function schemaOption(kind: string, name: string, schema: ZodType): ZodType {
  if (isSchema(schema)) return schema;
  throw badOption(kind, `${name} must be a Zod 4 schema, such as z.object({ id: z.string() }).`);
}

export function countOption(kind: string, name: string, value: number, least: number): number {
  if (Number.isInteger(value) && value >= least) return value;
  throw badOption(kind, `${name} must be a whole number, ${least} or more, not ${value}.`);
}

/** A mistyped name would leave the field that was meant without its protection. */
export function fieldsOption(
  kind: string,
  name: string,
  input: ZodType,
  given: readonly string[],
): readonly string[] {
  const fields = fieldsOf(input, false);
  const unknown = given.find((each) => fields?.includes(each) === false);
  if (!fields || unknown === undefined) return given;
  throw badOption(
    kind,
    `${name} names "${unknown}", which is no field of input. ${suggest(unknown, fields)}`,
  );
}

/** `'false'`, as from the environment, would count as true. */
export function flagOption(kind: string, name: string, value: unknown = false): boolean {
  if (typeof value === 'boolean') return value;
  throw badOption(kind, `${name} must be true or false, not ${JSON.stringify(value)}.`);
}

/** The kernel has parsed the input with the schema that types `run`, so the input's type can be dropped. */
export function functionOption(
  kind: string,
  name: string,
  run: unknown,
): (input: unknown, ctx: StepContext) => unknown {
  if (typeof run === 'function') return (input, ctx) => run(input, ctx);
  throw badOption(kind, `${name} must be a function.`);
}
