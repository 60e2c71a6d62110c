import type { AnyStateMachine } from 'xstate';
import type { Encryption } from '../core/cipher.ts';
import type { Clock } from '../core/clock.ts';
import type { Prices } from '../core/cost.ts';
import { own } from '../core/data.ts';
import type { Duration } from '../core/duration.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import type { Model } from '../core/model.ts';
import type { Approval, Run } from '../core/run.ts';
import type { SpendLimit } from '../core/spend.ts';
import type { Deps } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';

/** What every kind of engine takes. */
export type CommonOptions = {
  /** Workflows, or bare machines, which are named by their id. */
  readonly workflows: readonly (Workflow | AnyStateMachine)[];
  /** What steps get as `ctx.deps`. */
  readonly deps?: Deps;
  /** Default: `anthropic()`. */
  readonly model?: Model;
  /** Clients by prefix: with `{ local }`, a step's `local/qwen3` is that client's `qwen3`. Other names go to `model`. */
  readonly providers?: Readonly<Record<string, Model>>;
  /** Added to the built-in prices, by model name. */
  readonly prices?: Prices;
  /** How long model steps wait out an outage that would stop their run, such as `'30m'`. Default: not at all. */
  readonly patience?: Duration;
  /** Limits on what the model calls of all runs cost. Give every process the same. */
  readonly spend?: readonly SpendLimit[];
  /** Encrypts what is stored of users' data. Default: the keys in `KEELSON_KEYS`, if that is set. */
  readonly encryption?: Encryption;
  readonly clock?: Clock;
  /** Default: warnings and errors, as JSON on standard error. */
  readonly logger?: Logger;
  /** New runs answer their model steps with each step's `offline` function. */
  readonly offline?: boolean;
  /** Called, at least once, when a person is asked. If it throws, it is called again later. */
  readonly onApproval?: (approval: Approval) => unknown;
  /** Called, at least once, when a run is done. If it throws, it is called again later. */
  readonly onEnd?: (run: Run) => unknown;
  /** Calls at once to each model: one number for all, or one for each name. Default 64. */
  readonly modelConcurrency?: number | Readonly<Record<string, number>>;
  /** Functions and model calls at once. Default 1,000. */
  readonly concurrency?: number;
};

/** Options after `withDefaults` in create-engine.ts, which can import what this folder cannot. */
export type WithDefaults<Options extends CommonOptions> = Options &
  Required<Pick<CommonOptions, 'model' | 'prices' | 'clock' | 'logger'>>;

export type Concurrency = { readonly tasks: number; readonly calls: (model: string) => number };

const MODEL_CALLS = 64;
const TASKS = 1000;

export function toConcurrency({ concurrency = TASKS, modelConcurrency }: CommonOptions): Concurrency {
  const tasks = limitOption('concurrency', concurrency, 1);
  if (typeof modelConcurrency !== 'object' || modelConcurrency === null) {
    const calls = limitOption('modelConcurrency', modelConcurrency ?? MODEL_CALLS, 1);
    return { tasks, calls: () => calls };
  }
  for (const [model, calls] of Object.entries(modelConcurrency)) {
    limitOption(`modelConcurrency['${model}']`, calls, 1);
  }
  return { tasks, calls: (model) => own(modelConcurrency, model) ?? MODEL_CALLS };
}

export function limitOption(name: string, value: number, min: number): number {
  if (value === Infinity || (Number.isInteger(value) && value >= min)) return value;
  throw badOption(`${name} must be a whole number, ${min} or more, not ${JSON.stringify(value)}.`);
}

export function badOption(problem: string): KeelsonError {
  return new KeelsonError('invalid_config', `createEngine(): ${problem}`);
}
