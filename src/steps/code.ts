import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { functionStep, validOutput } from '../core/function-step.ts';
import { checkOptions } from '../core/options.ts';
import { type Step, type StepActor, toActor, type Traits } from '../core/step.ts';
import {
  commonTraits,
  functionOption,
  schemaOption,
  STEP_OPTIONS,
  type StepOptions,
  type UserFunction,
} from './options.ts';

/** What `code` takes. */
export type CodeOptions<Input extends ZodType, Output extends ZodType> = StepOptions<
  Input,
  SchemaInput<Output>
> & {
  readonly output: Output;
  readonly run: UserFunction<NoInfer<Input>, NoInfer<SchemaInput<Output>>>;
};

/**
 * A step of plain code. It runs again after a crash, so anything that writes belongs in an `effect`.
 *
 * @example
 * ```ts
 * import { code } from 'keelson';
 * import { z } from 'zod';
 *
 * const price = code({
 *   input: z.object({ quantity: z.int(), unitCents: z.int() }),
 *   output: z.object({ totalCents: z.int() }),
 *   run: ({ quantity, unitCents }) => ({ totalCents: quantity * unitCents }),
 * });
 * ```
 */
export function code<Input extends ZodType, Output extends ZodType>(
  options: CodeOptions<Input, Output>,
): StepActor<SchemaInput<Input>, SchemaOutput<Output>> {
  checkOptions('code()', options, { ...STEP_OPTIONS, output: true, run: true });
  return toActor(runStep(commonTraits('code', options), options));
}

export function runStep(traits: Traits, options: { readonly output: ZodType; readonly run: unknown }): Step {
  const output = schemaOption(traits.kind, 'output', options.output);
  const run = functionOption(traits.kind, 'run', options.run);
  // As in TypeScript, void ignores a value: a client's reply must not fail an effect that was applied.
  const ignored = output._zod.def.type === 'void';
  return functionStep({ ...traits, output }, async (input, _args, ctx) => {
    const value = await run(input, ctx);
    return validOutput(output, ignored ? undefined : value);
  });
}
