import type { Limits } from '../core/budget.ts';
import type { Claim } from '../core/claims.ts';
import type { WorstCase } from '../core/cost.ts';
import type { Data } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import type {
  Ending,
  Evidence,
  ForkedFrom,
  Outcome,
  Place,
  RunError,
  RunFailure,
  Unseen,
  Usage,
} from '../core/run.ts';
import type { Command, Result } from '../core/step.ts';
import type { ItemsTaint, SeenValue, Taint } from './provenance/taint.ts';

/*
 * A run's state, as it is stored. Every field name here is part of the storage format.
 * Frames, invocations and tasks are numbered from one counter, so ids also give their order.
 */

export type ById<Item> = { readonly [id: number]: Item };

/** The stored form of an XState snapshot. */
export type Position = {
  /** The paths of the active states, in XState's own order, which decides between conflicting transitions. */
  readonly active: readonly string[];
  readonly history: Readonly<Record<string, readonly string[]>>;
  readonly context: Data;
};

/** One running chart: the run's own, which is frame 0, or a child's, which has its invocation's id. */
export type Frame = {
  readonly id: number;
  /** The keys of the invokes that lead from the run's chart to this one. */
  readonly route: readonly string[];
  readonly item?: readonly number[];
  /** The ids of the frames from the root down to this one. */
  readonly lineage: readonly number[];
  readonly position: Position;
  /** The taint of its context. */
  readonly taint?: Taint;
  readonly seenValues?: readonly SeenValue[];
  /** The `version` of the workflow that the position belongs to. */
  readonly version: number;
  /** By key, the invocation of each invoke of an active state; 0 once it has ended. */
  readonly invoked: Readonly<Record<string, number>>;
  /** By key, the steps that have ended in states that are still active, so that an upgrade starts none again. */
  readonly ended?: Readonly<Record<string, string>>;
  /** The tasks that hold its delayed events. */
  readonly timers: readonly number[];
  /** The `after` timers of active states that have fired, so that an upgrade does not set them again. */
  readonly fired: readonly string[];
  /** By step name, for steps with `maxVisits`. */
  readonly visits: Readonly<Record<string, number>>;
  /** The first state tagged `incomplete`, or else `failed`, that it entered, and the index of the failure that led there. */
  readonly tagged?: {
    readonly tag: 'failed' | 'incomplete';
    readonly state: string;
    readonly failure?: number;
  };
};

/** One execution of a step, with all its attempts. */
export type Invocation = Place & {
  readonly id: number;
  /** The frame whose chart invoked it, or invoked the fan-out around it. */
  readonly frame: number;
  /** Its frame's route and its own invoke's key. */
  readonly route: readonly string[];
  /** The path from the invoked step to this one: into a fan-out's items, or to a fallback. */
  readonly within: readonly ('each' | 'fallback')[];
  readonly step: string;
  /** The step's kind, which says how to read `memory`. */
  readonly kind: string;
  /** The fan-out that it is an item of, and under which slot. */
  readonly parent?: { readonly id: number; readonly slot: string };
  /** As the chart gave it until `admitted`, then as the schema parsed it. */
  readonly input: Data;
  /** The taint of its input. */
  readonly taint?: Taint;
  /** For a fan-out. */
  readonly items?: ItemsTaint;
  readonly admitted: boolean;
  readonly startedAt: number;
  /** The reducer's own state. */
  readonly memory?: Data;
  readonly tasks: readonly number[];
  readonly retries: number;
  /** When this attempt times out. */
  readonly deadline?: number;
  /** Since when all its tasks have been queued. The deadline moves by that long when one is launched. */
  readonly pausedAt?: number;
  /** It has consumed a grant. */
  readonly granted?: true;
  /** An idempotent effect that stopped its run, and may have been applied. A retry needs its idempotency key. */
  readonly attempted?: true;
  /** A fan-out or a child in which an effect has begun. */
  readonly hadEffect?: true;
  /** An effect's `once` key. It is `used` when an attempt may have applied it, and further attempts then claim nothing. */
  readonly once?: { readonly key: string; readonly quota: string; readonly used?: true };
  /** An approval that began while an earlier one's grant was unused, so going on without it is a failure. */
  readonly followsGrant?: true;
  /** An effect whose state was left while it ran. */
  readonly abandoned?: true;
  /** How many of its messages the log already holds. */
  readonly logged?: number;
  /** The models that answered it. */
  readonly models?: readonly string[];
};

/** Enough of an invocation to name it in the log. */
export type StepName = Pick<Invocation, 'id' | 'state' | 'item' | 'step'>;

/** A chart's delayed event, for the frame `to`. `name` is what `cancel` knows it by. */
type Delay = {
  readonly type: 'delay';
  readonly at: number;
  readonly event: Data;
  readonly taint?: Taint;
  readonly to: number;
  readonly name?: string;
};

/** Something that a run is waiting on. */
export type Task = {
  readonly id: number;
  /** The invocation that started it; for a delay, the frame. */
  readonly owner: number;
  /** The name under which the step started it, and gets its result. For a delay, the timer's state. */
  readonly slot: string;
  readonly command: Exclude<Command, { type: 'item' }> | Delay;
  /**
   * - `active`: a driver should execute it.
   * - `held`: a model call that does not fit in the budget yet, or a task of a stopped or stranded run.
   * - `uncertain`: an effect that may or may not have been applied.
   */
  readonly status: 'active' | 'held' | 'uncertain';
  readonly createdAt: number;
  readonly crashes: number;
  /** Set on an effect's task, which is never aborted because its state was left. `once` here means not idempotent. */
  readonly effect?: 'idempotent' | 'once';
  /** It repeats an attempt at an effect that was interrupted, and may have been applied. */
  readonly repeats?: true;
  readonly reserved?: WorstCase;
  /** For a model call that replaces a lost or held one, the id of the first task that was this call. */
  readonly first?: number;
  /** A model call that goes through a batch. Once it may have been `sent`, it is polled for and never made again. */
  readonly batch?: { readonly sent?: true; readonly id?: string; readonly pollAt?: number };
  /** A model call, or a task of a step with a timeout, that no driver has launched yet. */
  readonly queued?: true;
  /** It is not executed until all of these are granted. */
  readonly claims?: readonly Claim[];
  /** A model call that `spend` has refused. It stops the run once no other call is in flight. */
  readonly refused?: Failure;
  /** For an approval request, how many failures the run had when it was asked, if any. */
  readonly failures?: number;
  /** A result that arrived while the run was paused. */
  readonly result?: Result;
};

/** An entry in the kernel's own work queue, which is drained within one change. */
export type Job =
  /** With `doubted`, the effect is marked uncertain instead of running again. With `output`, the step ends with that. */
  | {
      readonly type: 'begin';
      readonly invocation: number;
      readonly doubted?: true;
      readonly output?: { readonly value: Data };
    }
  | { readonly type: 'send'; readonly frame: number; readonly event: Data; readonly taint?: Taint }
  | { readonly type: 'close'; readonly frame: number; readonly output: Data; readonly taint?: Taint };

/** Permission from an approval for an irreversible effect to run once. */
export type Grant = {
  readonly frame: number;
  readonly covers: string;
  readonly value: Data;
  /** What the person was asked, if they edited it. */
  readonly asked?: Data;
  /** The indexes of the elements that a person has replaced at another approval: `[0]` if it is no list. */
  readonly replaced?: readonly number[];
  /** For a fan-out: every element below this index is used. */
  readonly usedBelow: number;
  /** The indexes of the other elements used so far. */
  readonly used: readonly number[];
  /** The fields of the approval's schema, if it names them all. A deploy may change or move the approval. */
  readonly fields?: readonly string[];
  /** The approval that gave it. Absent from older grants, which bind only the fields that have a value. */
  readonly by?: Pick<Invocation, 'route' | 'within' | 'item'>;
};

/** A finished model step that no evidence covers yet. */
export type ModelWork = {
  readonly lineage: readonly number[];
  /** The counter when it finished. */
  readonly after: number;
  readonly models: readonly string[];
  /** An agent, or a step with `plans`. */
  readonly chose: boolean;
};

export type StoredFailure = RunFailure & {
  readonly lineage: readonly number[];
  readonly after: number;
  readonly gate: boolean;
  /** How to recognise a later success of the same step on equal input. Dropped once it is cleared. */
  readonly attempt?: { readonly scope: string; readonly input: Data };
};

export type RunState = {
  readonly id: string;
  readonly workflow: string;
  readonly key: string | null;
  /** The digest of the input as it was given, if there is a key. */
  readonly fingerprint?: string;
  readonly tenant?: string;
  readonly startedBy?: string;
  readonly forkedFrom?: ForkedFrom;
  readonly forkedBy?: string;
  /** It, or a fork that it comes from, was made with `repeatEffects`. Only shown: `family` decides. */
  readonly repeatEffects?: true;
  /**
   * It has been forked, or is a fork. Until it has `won` this quota, it must claim it for an irreversible effect.
   * One that `repeats` goes on even if it is refused.
   */
  readonly family?: { readonly quota: string; readonly won?: true; readonly repeats?: true };
  /** Those that it was started with, and those that its workflow has computed. */
  readonly labels?: readonly string[];
  readonly computedLabels?: readonly string[];
  readonly version: number;
  readonly chart: string;
  readonly input: Data;
  readonly offline: boolean;
  readonly batch?: true;
  readonly scheduledAt?: number;
  readonly createdAt: number;
  readonly updatedAt: number;
  /** The last number given to a frame, an invocation or a task. */
  readonly counter: number;
  /** The sequence number of the last log entry. */
  readonly seq: number;

  readonly frames: ById<Frame>;
  readonly invocations: ById<Invocation>;
  readonly tasks: ById<Task>;
  /** The outside events that the active states handle, so that a run can be read without its code. */
  readonly accepts: readonly string[];

  readonly limits: Limits;
  readonly usage: Usage;
  readonly steps: number;
  /** Milliseconds during which a step was running, up to `updatedAt`. */
  readonly time: number;

  readonly grants: readonly Grant[];
  readonly evidence: readonly Evidence[];
  readonly uncovered: readonly ModelWork[];
  readonly failures: readonly StoredFailure[];
  readonly unseen?: readonly Unseen[];
  /** The last number given to a taint's origin. */
  readonly origins?: number;
  /** Equal to `seq` while every change has followed taints. A worker of an older Keelson leaves it behind. */
  readonly trackedTo?: number;
  /** By key, the digest of the event that came with it. */
  readonly eventKeys: Readonly<Record<string, string>>;
  /**
   * What tells a repeated decision from a new one. `<task>` is an approval request's.
   * - `<task>`: `approve` or `reject`, and unless its people are named, a space and the digest of the value.
   * - `<task> <digest of a person and their decision>`: the request that holds their signature.
   * - `<task> replaced`: the request that an edit opened in its place.
   */
  readonly decisions: Readonly<Record<string, string>>;
  /** By task, a digest of the name and comment of the decision, and of each logged repeat. */
  readonly deciders?: ById<readonly string[]>;

  /** By task, effect attempts that timed out or were settled. A late result of one is only logged. */
  readonly overdue?: ById<StepName>;

  /** Its claim under the workflow's `concurrency`, until it ends. */
  readonly turn?: Claim;
  readonly retriedAt?: number;
  readonly cancelled?: RunError;
  /** Why the run is incompatible with the deployed code. */
  readonly stranded?: string;
  /** The chart has finished, was stopped, or `awaitsTurn`. If it can be resumed, `pending` is what it does first. */
  readonly stopped?: {
    readonly error: RunError | null;
    readonly pending?: readonly Job[];
    readonly awaitsTurn?: true;
  };
  readonly output?: Data;
  /** Set once it is stopped and no effect is in flight or uncertain. */
  readonly ended?: { readonly outcome: Outcome; readonly ending: Ending };
};
