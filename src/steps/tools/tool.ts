import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { checkOptions } from '../../core/options.ts';
import type { JsonSchema, Schema } from '../../core/schema.ts';
import type { StepContext } from '../../core/step.ts';
import { toolWire } from '../model/wire-schema.ts';
import { badOption, countOption, functionOption, schemaOption } from '../options.ts';

/** The second argument of a tool's `run`. `input` is the agent's input, which the model cannot change. */
export type ToolContext<StepInput = unknown> = StepContext & { readonly input: StepInput };

/** What the model is told about a tool. */
export type ToolDescription = { readonly description: string; readonly schema: JsonSchema };

/** Something that an agent may call. Made by `tool`, `proposal`, `fileTools` or `mcpTools`. */
export type Tool<Args extends ZodType = ZodType, Output = unknown, StepInput = never> = {
  readonly access: 'read' | 'write' | 'propose';
  readonly input: Args;
  /** How many calls one invocation accepts. */
  readonly max: number;
  /** The longest result, in characters, that the model is shown. */
  readonly maxResult: number;
  /** From the arguments as the model wrote them to what `input` reads. `shown` is the schema that it was given. */
  readonly decode: (args: unknown, shown?: JsonSchema) => unknown;
  /** Runs once, when the agent begins. */
  readonly describe: (ctx: ToolContext<StepInput>) => ToolDescription | Promise<ToolDescription>;
  readonly run: (args: never, ctx: ToolContext<StepInput>) => Output | Promise<Output>;
};

/** An agent's tools, by the name that the model calls them. */
export type Tools<StepInput = never> = Readonly<Record<string, Tool<ZodType, unknown, StepInput>>>;

type OutputOf<One> = One extends Tool<ZodType, infer Output> ? Awaited<Output> : never;

/** A call that succeeded, or a proposal that was accepted. Narrow it by `name`. */
export type ToolCall<Given extends Tools = Tools> = {
  [Name in keyof Given & string]: {
    readonly name: Name;
    readonly input: SchemaOutput<Given[Name]['input']>;
    readonly output: OutputOf<Given[Name]>;
  };
}[keyof Given & string];

/** An agent's tools as its `offline` function calls them. A tool's error is thrown. */
export type ToolFunctions<Given extends Tools> = {
  readonly [Name in keyof Given]: (args: SchemaInput<Given[Name]['input']>) => Promise<OutputOf<Given[Name]>>;
};

export type ToolOptions<Args extends ZodType, Output, StepInput> = {
  /** Tells the model what it does and when to use it. */
  readonly description: string;
  readonly input: Args;
  /** Gives text or plain data. What it throws goes back to the model. It runs again after a crash. */
  readonly run: (args: SchemaOutput<NoInfer<Args>>, ctx: ToolContext<StepInput>) => Output | Promise<Output>;
  /** It changes something. Its agent must say `allowWrites: true`. */
  readonly writes?: boolean;
  /** A longer result, in characters, becomes an error that asks for less. Default 50,000. */
  readonly maxResult?: number;
};

export type ProposalOptions<Args extends ZodType> = {
  readonly description: string;
  readonly input: Args;
  /** How many one invocation may make. Any more are refused. */
  readonly max: number;
};

export const MAX_RESULT = 50_000;

/**
 * A function that an agent may call.
 *
 * @example
 * ```ts
 * import { tool } from 'keelson';
 * import { z } from 'zod';
 *
 * declare function findOrder(id: string): Promise<{ status: string; cents: number }>;
 *
 * const order = tool({
 *   description: 'Gives the status and the total of an order.',
 *   input: z.object({ id: z.string() }),
 *   run: ({ id }) => findOrder(id),
 * });
 * ```
 */
export function tool<Args extends ZodType, Output, StepInput = unknown>(
  options: ToolOptions<Args, Output, StepInput>,
): Tool<NoInfer<Args>, NoInfer<Output>, NoInfer<StepInput>> {
  checkOptions('tool()', options, {
    description: true,
    input: true,
    run: true,
    writes: true,
    maxResult: true,
  });
  functionOption('tool', 'run', options.run);
  return {
    ...described('tool', options.description, options.input),
    access: options.writes ? 'write' : 'read',
    input: options.input,
    max: Infinity,
    maxResult: countOption('tool', 'maxResult', options.maxResult ?? MAX_RESULT, 1),
    run: options.run,
  };
}

/**
 * A tool that does nothing but record a valid request. `finish` reads it from `toolCalls`, for an effect to apply.
 *
 * @example
 * ```ts
 * import { proposal } from 'keelson';
 * import { z } from 'zod';
 *
 * const refund = proposal({
 *   description: 'Asks for a refund of an order. A person decides.',
 *   input: z.object({ order: z.string(), cents: z.int().positive() }),
 *   max: 1,
 * });
 * ```
 */
export function proposal<Args extends ZodType>(options: ProposalOptions<Args>): Tool<Args, string, unknown> {
  checkOptions('proposal()', options, { description: true, input: true, max: true });
  return {
    ...described('proposal', options.description, options.input),
    access: 'propose',
    input: options.input,
    max: countOption('proposal', 'max', options.max, 1),
    maxResult: MAX_RESULT,
    run: () => 'Recorded as a proposal. It has not been carried out.',
  };
}

function described(
  kind: string,
  description: string,
  input: Schema,
): Pick<Tool<Schema, unknown, unknown>, 'describe' | 'decode'> {
  if (typeof description !== 'string' || description.trim() === '') {
    throw badOption(kind, 'description must tell the model what it does and when to use it.');
  }
  const { schema, decode } = toolWire(schemaOption(kind, 'input', input), `${kind}(): input`);
  return { describe: () => ({ description, schema }), decode };
}
