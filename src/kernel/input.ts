import type { ClaimAnswer, ClaimChange } from '../core/claims.ts';
import type { Prices } from '../core/cost.ts';
import type { Data } from '../core/data.ts';
import type {
  CancelOptions,
  Decision,
  RetryOptions,
  SendOptions,
  Settlement,
  StartOptions,
} from '../core/engine.ts';
import type { KeelsonError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import type { Entry } from '../core/log.ts';
import type { Approval, ForkedFrom, OutsideEvent, Place } from '../core/run.ts';
import type { SpendLimit } from '../core/spend.ts';
import type { Result } from '../core/step.ts';
import type { Tainted } from './provenance/copies.ts';
import type { Invocation, RunState, Task } from './state.ts';

/** How a task ended, or for a call in a batch, that it has no result yet. `id` names the batch, if it is known. */
export type Reported = Result | { readonly type: 'batched'; readonly id?: string };

export type TaskResult = { readonly task: number; readonly result: Reported };

/** What a driver knows of the models that it calls. */
export interface ModelsEnv {
  /** For steps that have none of their own, in milliseconds. */
  readonly patience: number | undefined;
  isDown(model: string, since: number): boolean;
  takesBatches(model: string): boolean;
}

/** Everything that can happen to a run. */
export type Input =
  | ({
      readonly type: 'start';
      readonly id: string;
      readonly input: unknown;
      readonly scheduledAt?: number;
      /** For the replay of a run of the first release, which is judged by evidence alone. */
      readonly untracked?: boolean;
    } & StartOptions)
  /** Makes a new run of one that a replay has built, up to where it paused. */
  | {
      readonly type: 'fork';
      readonly past: { readonly run: RunState; readonly log: readonly Entry[] };
      readonly from: ForkedFrom;
      /** Takes the place of the first step's result. */
      readonly output?: { readonly value: Data };
      readonly key?: { readonly name: string; readonly fingerprint: string };
      /** The quota that it shares with its source. */
      readonly family?: string;
      readonly repeatEffects?: true;
      readonly by?: string;
    }
  /** This run is about to be forked. */
  | { readonly type: 'forked' }
  /** In a replay, which has no turns: the recorded run got its first here, and its timers count from that. */
  | { readonly type: 'admitted' }
  /** In a replay, a step's recorded result, and the models that gave it. */
  | {
      readonly type: 'reused';
      readonly task: number;
      readonly result: Result;
      readonly models: readonly string[];
    }
  | ({ readonly type: 'event'; readonly event: OutsideEvent } & SendOptions)
  /** The driver will execute these tasks once this is committed. */
  | { readonly type: 'launched'; readonly tasks: readonly number[] }
  | ({ readonly type: 'result' } & TaskResult)
  /** A batch of results, in order. The run is copied and checked once for them all. */
  | { readonly type: 'results'; readonly results: readonly TaskResult[] }
  | ({ readonly type: 'decision'; readonly task: number } & Decision)
  | ({ readonly type: 'settle' } & Settlement)
  | ({ readonly type: 'cancel' } & CancelOptions)
  | ({ readonly type: 'retry' } & RetryOptions)
  /** How the run's claims stand in the store. */
  | { readonly type: 'answers'; readonly answers: readonly ClaimAnswer[] }
  /**
   * The driver cannot continue the run, as when its state is too large. No transition catches this.
   * With `suspends`, the run stops at that place so that `retry` can resume it.
   */
  | { readonly type: 'halt'; readonly failure: Failure; readonly suspends?: Place }
  /** Time has passed, or the code has changed. With `deployed`, a stranded run's reason is brought up to date. */
  | { readonly type: 'tick'; readonly deployed?: boolean }
  /**
   * Nothing has been running since the last change, so that time is not charged. `tasks` had been started
   * and are lost: with their worker if `crashed`, or else because it shut down.
   */
  | { readonly type: 'interrupted'; readonly tasks: readonly number[]; readonly crashed: boolean };

export type Env = {
  /** When the input arrived. */
  readonly now: number;
  /** The current time, if the input was queued. Delays count from it, as one may be `dueAt - Date.now()`. */
  readonly appliedAt?: number;
  readonly prices: Prices;
  readonly models?: ModelsEnv;
  /** The tasks that may have begun, if the driver can tell. An effect that has not is dropped like any task. */
  readonly started?: readonly number[];
  /** For the explorer: values from the input, an event or a person get a taint that says so, and `departures` are kept. */
  readonly labels?: boolean;
  /** The driver has a queue, and gives `launched` for each task that is marked `queued`. Otherwise tasks begin at once. */
  readonly queues?: boolean;
  /** The driver commits `Change.claims`, and gives their `answers`. Otherwise a run is taken to be the only one. */
  readonly shared?: { readonly spend: readonly SpendLimit[] };
  /** For a replay: these tasks' timers and invocations' deadlines fire, due or not, and no others. */
  readonly timers?: readonly number[];
  /** For a replay: the run pauses before an invocation for which this holds, until a `fork`. */
  readonly pausesAt?: (invocation: Invocation) => boolean;
};

/** To be committed together. When `run` is the state that came in, there is nothing to commit. */
export type Change = {
  readonly run: RunState;
  readonly log: readonly Entry[];
  /** Function and model tasks to execute. Timers are in `wakeAt(run)`, and approvals in `opened`. */
  readonly start: readonly Task[];
  /** Function and model tasks to abort. Still report a result that arrives: an effect's is recorded. */
  readonly stop: readonly number[];
  readonly opened: readonly Approval[];
  readonly closed: readonly string[];
  /** Approvals that stay open and have changed: by a signature, or by an upgrade that renamed their state. */
  readonly signed: readonly Approval[];
  readonly claims: readonly ClaimChange[];
  /** The chart's custom actions, to run after the commit, at most once. */
  readonly actions: readonly (() => unknown)[];
  readonly departures?: readonly Departure[] | undefined;
};

/** A value that was about to leave the run: the input of the effect in `state`, or with `null` the output. */
export type Departure = Tainted & { readonly state: string | null };

/** The input was rejected, and the run is unchanged. */
export type Refusal = { readonly refused: KeelsonError };
