import type { input as SchemaInput, output as SchemaOutput, ZodType } from 'zod';
import { type Duration, milliseconds } from '../../core/duration.ts';
import { isClaude } from '../../core/model-name.ts';
import type { ModelSettings, PromptPart } from '../../core/model.ts';
import type { Step, StepActor, StepContext } from '../../core/step.ts';
import {
  badOption,
  commonTraits,
  countOption,
  functionOption,
  type Giving,
  schemaOption,
  STEP_OPTIONS,
  type StepOptions,
  type UserFunction,
} from '../options.ts';
import type { Toolbox } from '../tools/calls.ts';
import { begin, type Conversation, resume, type Script } from './conversation.ts';
import { readFallback } from './fallback.ts';
import { modelFunctions } from './functions.ts';
import { readSettings } from './settings.ts';
import { answerWire } from './wire-schema.ts';

/** What a model is sent: text, or text, images and PDFs. */
export type Prompt = string | readonly PromptPart[];

/** What `llm`, `agent` and `judge` share. */
export type ModelOptions = ModelSettings & {
  /** The provider's name for it, such as `'claude-haiku-5-5'`, or `'local/qwen3'` for one of the engine's `providers`. */
  readonly model: string;
  /** Instructions that are the same for every run. They are cached. */
  readonly system?: string;
  /** The longest answer, thinking included. The budget reserves this much for each call. Default 8,192. */
  readonly maxTokens?: number;
  /** How often an answer that breaks the schema is sent back. Default 2. */
  readonly repairs?: number;
  /** How long to wait out an outage that would stop the run, such as `'30m'`. Default: the engine's. */
  readonly patience?: Duration;
};

/** The second argument of `finish` and `until`. */
export type AnswerContext<Input, Call> = StepContext & {
  readonly input: Input;
  /** The tool calls that succeeded and the proposals that were accepted, in order. */
  readonly toolCalls: readonly Call[];
};

/** What `llm` and `agent` share. */
export type AnswerOptions<
  Input extends ZodType,
  Output extends ZodType,
  Answer extends ZodType,
  Call,
> = ModelOptions &
  StepOptions<Input, SchemaInput<Output>> & {
    readonly output: Output;
    readonly prompt: UserFunction<NoInfer<Input>, Prompt>;
    /** What the model fills in, when that is not the whole output. It needs `finish`. */
    readonly answer?: Answer;
    /** Builds the output from the answer, adding what only code can know. */
    readonly finish?: (
      answer: SchemaOutput<NoInfer<Answer>>,
      ctx: AnswerContext<SchemaOutput<NoInfer<Input>>, Call>,
    ) => Giving<NoInfer<SchemaInput<Output>>>;
    /** A step with the same schemas, which runs when this one fails. Never an effect, a fan-out or a workflow. */
    readonly fallback?: StepActor<NoInfer<SchemaInput<Input>>, NoInfer<SchemaOutput<Output>>>;
    /** Its output chooses the work that follows. */
    readonly plans?: boolean;
    /** Shows its output to the run's watchers, such as an end user's browser: as it grows, unless it has `finish`. */
    readonly stream?: boolean;
  };

export const MODEL_OPTIONS = {
  ...STEP_OPTIONS,
  model: true,
  system: true,
  maxTokens: true,
  effort: true,
  thinking: true,
  providerOptions: true,
  repairs: true,
  patience: true,
  prompt: true,
  offline: true,
} as const;

export const ANSWER_OPTIONS = {
  ...MODEL_OPTIONS,
  output: true,
  answer: true,
  finish: true,
  fallback: true,
  plans: true,
  stream: true,
} as const;

/** The options with their types dropped: users without a type checker can pass anything. */
type AnyOptions = ModelOptions &
  StepOptions<ZodType, unknown> & {
    readonly output: ZodType;
    readonly answer?: ZodType;
    readonly plans?: boolean;
    readonly stream?: boolean;
    readonly judges?: boolean;
  } & {
    readonly [name in 'prompt' | 'finish' | 'offline' | 'fallback']?: unknown;
  };

type Loop = { readonly tools: Toolbox; readonly maxTurns: number; readonly until: unknown };

const ERRORS = ['model_refused', 'model_truncated', 'model_unavailable', 'model_rejected'] as const;

/** A step that a model answers, in one call or, given `loop`, in several. */
export function modelStep(kind: string, options: AnyOptions, loop?: Loop): Step<Conversation> {
  const { model, input, fallback, plans = false, stream = false } = options;
  if (typeof model !== 'string' || model.trim() === '') {
    throw badOption(kind, "model must be a model's name, such as 'claude-haiku-5-5'.");
  }
  if (typeof stream !== 'boolean') throw badOption(kind, 'stream must be true or false.');
  const system = systemOption(kind, options.system);
  if (options.answer && !options.finish) {
    throw badOption(kind, 'answer needs finish(answer, { input, now, toolCalls }), which builds the output.');
  }
  const optional = (name: string, code: unknown): ReturnType<typeof functionOption> | undefined =>
    code === undefined ? undefined : functionOption(kind, name, code);
  const traits = commonTraits(kind, options);
  const user = {
    output: schemaOption(kind, 'output', options.output),
    prompt: functionOption(kind, 'prompt', options.prompt),
    offline: optional('offline', options.offline),
    finish: optional('finish', options.finish),
    until: optional('until', loop?.until),
  };
  const answer = schemaOption(kind, 'answer', options.answer ?? user.output);
  const maxTokens = countOption(kind, 'maxTokens', options.maxTokens ?? 8192, 1);
  const script: Script = {
    model,
    system,
    maxTokens,
    settings: readSettings(kind, options, maxTokens),
    repairs: countOption(kind, 'repairs', options.repairs ?? 2, 0),
    retries: options.retries ?? 4,
    maxTurns: loop?.maxTurns,
    answer,
    wire: answerWire(answer, `${kind}(): ${options.answer ? 'answer' : 'output'}`, isClaude(model)),
    tools: loop?.tools ?? {},
    judges: options.judges === true,
    has: { finish: !!user.finish, until: !!user.until, offline: !!user.offline },
  };
  const { has } = script;
  const answers = (script.maxTurns ?? 1) + script.repairs;
  return {
    traits: {
      ...traits,
      output: user.output,
      // The conversation counts its own, so that a retry does not start the repairs afresh.
      retries: 0,
      errors: [
        ...ERRORS,
        ...(loop ? (['turn_limit'] as const) : []),
        ...(has.until && has.offline ? (['check_failed'] as const) : []),
      ],
      fallback:
        fallback === undefined ? undefined : readFallback(kind, fallback, { input, output: user.output }),
      finishes: has.finish,
      // `finish` may drop or rewrite any field, so nothing is shown before it has run.
      ...(stream && {
        stream: has.finish ? {} : { draft: { schema: answer, isBoxed: script.wire.isBoxed === true } },
      }),
      model: {
        name: model,
        maxCalls: answers + script.retries * (loop ? answers : 1),
        ...(loop && { maxAnswers: answers }),
        ...(options.patience !== undefined && {
          patience: milliseconds(options.patience, `${kind}(): patience`),
        }),
        maxTokens,
        ...script.settings,
        loops: loop !== undefined,
        plans,
        until: has.until,
        offline: has.offline,
        system,
        prompt: String(options.prompt),
        tools: Object.entries(script.tools).map(([name, { access }]) => ({ name, access })),
      },
    },
    functions: modelFunctions(script, user),
    begin: (env) => begin(script, env),
    resume: (state, slot, result, env) => resume(script, state, slot, result, env),
  };
}

export function systemOption(kind: string, system: unknown): string | undefined {
  if (system === undefined || typeof system === 'string') return system;
  throw badOption(kind, 'system must be text. Put what depends on the input in prompt.');
}
