import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { checkOptions } from '../core/options.ts';
import { type StepActor, toActor } from '../core/step.ts';
import { ANSWER_OPTIONS, type AnswerOptions, modelStep } from './model/model-step.ts';
import { badOption, type UserFunction } from './options.ts';

/** What `llm` takes. */
export type LlmOptions<
  Input extends ZodType,
  Output extends ZodType,
  Answer extends ZodType = Output,
> = AnswerOptions<Input, Output, Answer, never> & {
  /** Answers in the model's place when the run is offline. Without it the step fails there. */
  readonly offline?: UserFunction<NoInfer<Input>, NoInfer<SchemaInput<Answer>>>;
};

/**
 * One call to a model, in a fresh context, whose answer must pass a schema.
 *
 * @example
 * ```ts
 * import { llm } from 'keelson';
 * import { z } from 'zod';
 *
 * const triage = llm({
 *   model: 'claude-haiku-5-5',
 *   input: z.object({ email: z.string() }),
 *   output: z.object({ kind: z.enum(['refund', 'question', 'other']) }),
 *   system: 'Say what the customer who wrote this email wants.',
 *   prompt: ({ email }) => email,
 * });
 * ```
 */
export function llm<Input extends ZodType, Output extends ZodType, Answer extends ZodType = Output>(
  options: LlmOptions<Input, Output, Answer>,
): StepActor<SchemaInput<Input>, SchemaOutput<Output>> {
  const looping = ['tools', 'until', 'maxTurns'].find((name) => name in options);
  if (looping) throw badOption('llm', `${looping} is an option of agent(). An llm step is one call.`);
  checkOptions('llm()', options, ANSWER_OPTIONS);
  return toActor(modelStep('llm', options));
}
