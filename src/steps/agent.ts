import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { isRecord } from '../core/data.ts';
import { checkOptions } from '../core/options.ts';
import { attachedStep, type StepActor, type StepContext, toActor } from '../core/step.ts';
import type { Verdict } from './check.ts';
import { ANSWER_OPTIONS, type AnswerContext, type AnswerOptions, modelStep } from './model/model-step.ts';
import { badOption, countOption, type Giving } from './options.ts';
import { type Toolbox, wireName } from './tools/calls.ts';
import type { ToolCall, ToolFunctions, Tools } from './tools/tool.ts';

/** What `agent` takes. */
export type AgentOptions<
  Input extends ZodType,
  Output extends ZodType,
  Given extends Tools,
  Answer extends ZodType = Output,
> = AnswerOptions<Input, Output, Answer, ToolCall<NoInfer<Given>>> & {
  /** By the name that the model calls them. */
  readonly tools: Given & Tools<SchemaOutput<NoInfer<Input>>>;
  /** Needed if any tool says `writes: true`. */
  readonly allowWrites?: boolean;
  /** Checks the output when the model says that it is done. A failure goes back to the model. Passing is evidence. */
  readonly until?: (
    output: SchemaOutput<NoInfer<Output>>,
    ctx: AnswerContext<SchemaOutput<NoInfer<Input>>, ToolCall<NoInfer<Given>>>,
  ) => Verdict | Promise<Verdict>;
  /** The most answers, repairs aside, before it fails with `turn_limit`. Default 25. */
  readonly maxTurns?: number;
  /** Answers in the model's place when the run is offline. Its calls of `ctx.tools` become `toolCalls`. */
  readonly offline?: (
    input: SchemaOutput<NoInfer<Input>>,
    ctx: StepContext & { readonly tools: ToolFunctions<NoInfer<Given>> },
  ) => Giving<NoInfer<SchemaInput<Answer>>>;
};

/**
 * A model that calls tools in a loop, inside limits that it cannot change. Every turn and tool result is committed.
 *
 * @example
 * ```ts
 * import { agent, fileTools } from 'keelson';
 * import { z } from 'zod';
 *
 * const answer = agent({
 *   model: 'claude-sonnet-5-5',
 *   input: z.object({ question: z.string() }),
 *   output: z.object({ answer: z.string(), source: z.string() }),
 *   prompt: ({ question }) => `Answer from the handbook, and name the file: ${question}`,
 *   tools: fileTools({ root: 'handbook' }),
 *   maxTurns: 10,
 * });
 * ```
 */
export function agent<
  Input extends ZodType,
  Output extends ZodType,
  Given extends Tools,
  Answer extends ZodType = Output,
>(options: AgentOptions<Input, Output, Given, Answer>): StepActor<SchemaInput<Input>, SchemaOutput<Output>> {
  checkOptions('agent()', options, {
    ...ANSWER_OPTIONS,
    tools: true,
    allowWrites: true,
    until: true,
    maxTurns: true,
  });
  const tools = readTools(options.tools, options.allowWrites === true);
  const maxTurns = countOption('agent', 'maxTurns', options.maxTurns ?? 25, 1);
  return toActor(modelStep('agent', options, { tools, maxTurns, until: options.until }));
}

function readTools(tools: unknown, allowWrites: boolean): Toolbox {
  if (!isRecord(tools)) throw badOption('agent', 'tools must be an object, such as { search: tool({ … }) }.');
  for (const [name, tool] of Object.entries(tools)) {
    if (!/^[\w-]{1,64}$/.test(wireName(name))) {
      throw badOption(
        'agent',
        `a tool's name is up to 64 letters, digits and any of - _ . /, not ${JSON.stringify(name)}.`,
      );
    }
    const twin = Object.keys(tools).find((other) => other !== name && wireName(other) === wireName(name));
    if (twin)
      throw badOption('agent', `a model would see both "${name}" and "${twin}" as "${wireName(name)}".`);
    if (isRecord(tool) && attachedStep(tool)) {
      throw badOption(
        'agent',
        `tools.${name} is a step, and a step is never a tool. Use tool() to read, or proposal() to ask for an effect.`,
      );
    }
    if (!isRecord(tool) || !('access' in tool && 'describe' in tool)) {
      throw badOption('agent', `tools.${name} must come from tool() or proposal().`);
    }
    if (tool.access === 'write' && !allowWrites) {
      throw badOption(
        'agent',
        `tools.${name} writes. Set allowWrites: true, or make it a proposal() for an effect to apply.`,
      );
    }
  }
  // Each was checked above, and the options' type ties their input to the step's.
  return { ...tools } as unknown as Toolbox;
}
