import { fromPromise, type PromiseActorLogic } from 'xstate';
import type { Data } from './data.ts';
import { KeelsonError } from './errors.ts';
import type { Failure, FailureCode } from './failure.ts';
import type { ModelRequest, ModelResult, ModelSettings } from './model.ts';
import type { Schema } from './schema.ts';
import type { Workflow } from './workflow.ts';

/** Add `deps` to this interface to type `ctx.deps`: `declare module 'keelson' { interface Register { deps: MyDeps } }`. */
export interface Register {}

/** The clients and settings that steps get as `ctx.deps`. */
export type Deps = Register extends { deps: infer Declared } ? Declared : Readonly<Record<string, unknown>>;

/** The `deps` option, which can be left out unless `Register` declares something that is required. */
export type NeededDeps = {} extends Deps ? { readonly deps?: Deps } : { readonly deps: Deps };

/** The second argument of a step's functions. */
export type StepContext = {
  readonly deps: Deps;
  /** Aborted when the step times out or is no longer wanted. */
  readonly signal: AbortSignal;
  readonly now: Date;
  readonly runId: string;
  /** The run's, if it has one. */
  readonly tenant?: string;
  /** Who started the run, if they were named. */
  readonly startedBy?: string;
  /** New each time the state is entered, and the same on every attempt. */
  readonly idempotencyKey: string;
};

/** All that code outside src/steps may know about a step. Read these, never `kind`. */
export type Traits = {
  /** A label for people: code, llm, agent, check, judge, approval, effect, fanOut or workflow. */
  readonly kind: string;
  readonly input?: Schema;
  /** What `onDone` receives. An approval's depends on its input, so it has none. */
  readonly output?: Schema;
  readonly why?: string;
  readonly samples?: readonly unknown[];
  /** Milliseconds for one attempt. */
  readonly timeout?: number;
  /** How often the kernel begins the step again after `step_failed` or `step_timeout`. */
  readonly retries: number;
  readonly maxVisits?: number;
  /** The codes it can fail with, besides those that every step has. */
  readonly errors: readonly FailureCode[];
  /** The author's `finish` builds the output, and may put the step's input in it. */
  readonly finishes?: boolean;
  /** Watchers get its output. With `draft`, they also get its answer while it is written. Not part of the chart. */
  readonly stream?: { readonly draft?: Drafted };
  readonly model?: ModelSettings & {
    readonly name: string;
    /** The most calls that one invocation makes, crashes and the probes of `patience` aside. */
    readonly maxCalls: number;
    /** For an agent, the most answers. Each has retries and probes of its own. */
    readonly maxAnswers?: number;
    /** Milliseconds. Without it, the engine's. */
    readonly patience?: number;
    readonly maxTokens: number;
    /** The model owns a loop. */
    readonly loops: boolean;
    /** Its output chooses the work that follows. */
    readonly plans: boolean;
    /** It succeeds only when a check of its own has passed. */
    readonly until: boolean;
    readonly offline: boolean;
    /** For reviewers: the system prompt, and the source of the prompt function or a judge's criteria. */
    readonly system?: string;
    readonly prompt: string;
    readonly tools: readonly { readonly name: string; readonly access: 'read' | 'write' | 'propose' }[];
  };
  /** Success is evidence of this kind. An approval's output is an `Approved`. */
  readonly gate?: 'check' | 'judge' | 'approval';
  readonly approval?: {
    readonly covers: readonly string[];
    readonly editable: readonly string[];
    readonly expires?: number;
    /** It has a rule that can approve without a person. */
    readonly auto: boolean;
    readonly shows?: readonly string[];
    /** For reviewers: a number or a function's source, and a function's source. The rules are in `signing`. */
    readonly count?: number | string;
    readonly eligible?: string;
  };
  /** Set on an approval that only named people can decide. */
  readonly signing?: Signing;
  /** Gives an effect's `once` key. */
  readonly onceKey?: (input: Data) => unknown;
  readonly effect?: {
    readonly irreversible: boolean;
    readonly idempotent: boolean;
    readonly unattended?: string;
    /** The fields of its input that may not be unseen, or `true` for all. */
    readonly requireSeen?: true | readonly string[];
    /** For reviewers: the source of `onceKey`. */
    readonly once?: string;
  };
  readonly fanOut?: {
    readonly each: Step;
    readonly max: number;
    readonly concurrency: number;
    readonly tolerate: number;
  };
  readonly fallback?: Step;
  /** The step is a child: the kernel runs this chart instead of a reducer. */
  readonly child?: Workflow;
};

/** An answer that is the step's output. If it is not an object, the model writes it boxed, as `{ value }`. */
export type Drafted = { readonly schema: Schema; readonly isBoxed: boolean };

/** An approval's `count` and `eligible`. They are users' code, so what they give is checked. */
export type Signing = {
  readonly count?: (value: Data) => unknown;
  readonly eligible?: (
    person: { readonly name: string; readonly roles: readonly string[] },
    value: Data,
    run: { readonly startedBy: string | null; readonly forkedBy: string | null },
  ) => unknown;
};

/** What an approval's `onDone` receives. */
export type Approved<Value = Data> = {
  readonly value: Value;
  readonly by: string;
  /** All who approved, where several did. `by` and `comment` are the last one's. */
  readonly signedBy?: readonly string[];
  readonly auto: boolean;
  readonly comment: string | null;
};

/** What a step asks for. Drivers carry out the first four; the kernel itself starts items. */
export type Command =
  /** Runs `step.functions[name]` on the step's input and `args`. */
  | { readonly type: 'function'; readonly name: string; readonly args?: Data }
  | { readonly type: 'model'; readonly request: ModelRequest }
  /** Asks a person about the step's input. The kernel adds the signatures so far, and the value if one `edited` it. */
  | {
      readonly type: 'ask';
      readonly expiresAt?: number;
      readonly signedBy?: readonly string[];
      readonly edited?: Data;
    }
  | { readonly type: 'timer'; readonly at: number }
  /** Runs `traits.fanOut.each` on one element of the step's input. */
  | { readonly type: 'item'; readonly index: number };

/** How a function or an item ended. */
export type Ended =
  /** A check's or a judge's `read` has the paths of the leaves that its code read, or is `true` for all. Absent, it read none. */
  | { readonly type: 'value'; readonly value: Data; readonly read?: true | readonly string[] }
  | { readonly type: 'failure'; readonly failure: Failure; readonly advice?: Advice };

/** What a `StepError` asks of the kernel. `retryAfter` is in milliseconds. */
export type Advice = { readonly retry?: false; readonly retryAfter?: number; readonly uncertain?: true };

export type Failed = Extract<Ended, { type: 'failure' }>;

export type Succeeded = Extract<Ended, { type: 'value' }>;

/** The answer to a command. An ask ends as a value, an `Approved`, or as a failure; a timer as a value. */
export type Result = Ended | ModelResult;

/** Something for the log, such as a repair or a tool call. */
export type Note = { readonly note: string; readonly data: Data };

export type Next<State> = { readonly notes?: readonly Note[] } & (
  | Succeeded
  /** If the failure stops the run, `retry` resumes the reducer with `resume`, and does not begin the step again. */
  | (Failed & { readonly resume?: { readonly state: State; readonly slot: string } })
  | { readonly type: 'continue'; readonly state: State; readonly start?: Readonly<Record<string, Command>> }
);

/** What a reducer may know besides its own state. */
export type StepEnv = {
  /** Already parsed by `traits.input`, and frozen. */
  readonly input: Data;
  readonly now: number;
  readonly offline: boolean;
  /** A model wrote some of the input, so a gate must report what it reads. */
  readonly tainted: boolean;
  /** What is left of the budget's `steps`. */
  readonly stepsLeft: number;
  /** For a model step. */
  readonly model?: ModelEnv;
};

export type ModelEnv = {
  /** Differs between invocations, and between runs. */
  readonly seed: string;
  /** When `retry` last resumed the run. */
  readonly retriedAt?: number;
  /** For how many milliseconds the step may wait for its model. Undefined if something would catch this failure. */
  readonly patience: (failure: Failure) => number | undefined;
  /** Whether other calls show that a model which failed at `since` is still unavailable. */
  readonly isDown: (model: string, since: number) => boolean;
};

/** The most calls that a step with `patience` makes for one answer, after its retries. */
export const MAX_PROBES = 20;

/** User code, wrapped. It validates what it returns, and a throw becomes `step_failed`. */
export type StepFunction = (input: Data, args: Data, ctx: StepContext) => Ended | Promise<Ended>;

/**
 * A kind of step: a pure reducer, and the functions it may ask to have run. The state is stored after
 * every call, so it is never mutated, and it should share unchanged parts with the state before.
 * A value that ends the step has already passed `traits.output`.
 */
export interface Step<State extends Data = Data> {
  readonly traits: Traits;
  readonly functions: Readonly<Record<string, StepFunction>>;
  begin(env: StepEnv): Next<State>;
  /** `slot` is the key under which the command was started. */
  resume(state: State, slot: string, result: Result, env: StepEnv): Next<State>;
}

/** A step, as XState sees it. The `Step` stays out of the type so that `provide()` takes a plain mock. */
export type StepActor<Input, Output> = PromiseActorLogic<Output, Input> & {
  /** Only for the type checker: it has schemas, so `chart()` gives it defaults. */
  readonly '~step'?: true;
};

/**
 * A step whose output `chart()` does not merge into the context, but for the `Editable` fields of an approval.
 * The marks are optional keys, so that one step stays assignable to another.
 */
export type UnmergedActor<Input, Output, Editable extends string = never> = StepActor<Input, Output> & {
  readonly [Mark in '~unmerged' | `~edits ${string extends Editable ? never : Editable}`]?: true;
};

const STEP = Symbol.for('keelson.step');

export function toActor<Input, Output>(step: Step): StepActor<Input, Output> {
  const logic = fromPromise<Output, Input>(() => {
    throw new KeelsonError(
      'invalid_workflow',
      `A ${step.traits.kind} step runs under createEngine or testRun. For createActor, replace it with machine.provide().`,
    );
  });
  return Object.assign(logic, { [STEP]: step });
}

/** The step that `toActor` attached, if any. */
export function attachedStep(logic: object): Step | undefined {
  return Reflect.get(logic, STEP);
}

export function succeeded(value: Data): Ended {
  return { type: 'value', value };
}

export function failed(code: FailureCode, message: string, details?: Data): Ended {
  return { type: 'failure', failure: details === undefined ? { code, message } : { code, message, details } };
}
