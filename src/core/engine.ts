import type { AnyStateMachine, InputFrom } from 'xstate';
import type { Budget } from './budget.ts';
import type { Chart } from './chart.ts';
import type { ClosedApproval } from './closed-approval.ts';
import type { Prices } from './cost.ts';
import type { Data } from './data.ts';
import type { Duration } from './duration.ts';
import type { InputOf, RunOf } from './infer.ts';
import type { Entry, LiveText } from './log.ts';
import type { Approval, Outcome, OutsideEvent, Run, RunId, RunSummary, Status } from './run.ts';
import type { Approver } from './signing.ts';
import type { SpendStatus } from './spend.ts';
import type { Stats, StatsFilter } from './stats.ts';
import type { Workflow } from './workflow.ts';

/** A loaded workflow: its name, itself, or its bare machine. */
export type WorkflowRef = string | Workflow | AnyStateMachine;

/** `next` is the cursor of the following page, or null on the last. A page of large items ends before its `limit`. */
export type Page<Item> = { readonly items: readonly Item[]; readonly next: string | null };

/** `limit` defaults to 50. */
export type Paging = { readonly limit?: number; readonly cursor?: string };

/** Which runs a list is about. */
type OfRuns = {
  readonly workflow?: string;
  readonly tenant?: string;
  /** Runs that have all of these. */
  readonly labels?: readonly string[];
};

/** Runs are listed newest first. */
export type RunFilter = Paging &
  OfRuns & {
    /** Text in the run's id, key or labels, in any case of its ASCII letters. */
    readonly search?: string;
    readonly status?: Status;
    readonly outcome?: Outcome;
    /** An active state's path, or the path of a state around it. */
    readonly state?: string;
    /** Runs that cannot go on until an operator acts. */
    readonly needs?: 'settlement' | 'migration';
    /** Created at or after this time. */
    readonly since?: Date;
    /** Created before this time. */
    readonly until?: Date;
  };

/** Approvals are listed oldest first. */
export type ApprovalFilter = Paging &
  OfRuns & {
    readonly runId?: string;
    /** Text in the approval's id or state, or in its run's key or labels, in any case of its ASCII letters. */
    readonly search?: string;
    /** With `'deadline'`, those that expire soonest come first, and those that never do last. */
    readonly order?: 'oldest' | 'deadline';
    /** This person's inbox: the approvals that they are eligible for, and have not signed. */
    readonly approver?: Approver;
    /** Gives `total`. */
    readonly count?: boolean;
    /** Gives `{ omitted: <bytes> }` in place of each large value. `Engine.approval` gives one whole. */
    readonly omit?: boolean;
  };

/** `total` is how many approvals match, on all pages. It is there if `count` asked for it. */
export type ApprovalPage = Page<Approval> & { readonly total?: number };

/** Which entries `Engine.log` gives. */
export type LogOptions = {
  /** Only those whose `seq` is above this. */
  readonly after?: number;
  /** Default 1,000. */
  readonly limit?: number;
  /** Ends with the entry that takes their JSON past this size. Only an empty answer then means that none is left. */
  readonly maxBytes?: number;
};

/** Who acted, for the log. */
type Actor = { readonly by?: string };

/** What `Engine.start` takes besides the input. */
export type StartOptions = Actor & {
  /** The same key and input give the same run; another input is `key_reused`. */
  readonly key?: string;
  /** Whose run it is. Each tenant has its own keys. */
  readonly tenant?: string;
  /** Short strings to find it by, such as `invoice:2041`. */
  readonly labels?: readonly string[];
  /** Model steps answer with their `offline` function, for the whole life of the run. */
  readonly offline?: boolean;
  /** Its calls go through their provider's batches, where it has them: at half price, and within a day each. */
  readonly batch?: boolean;
};
/** An event is taken once for each `key`. */
export type SendOptions = Actor & { readonly key?: string };
/** Which run `Engine.deliver` is for. A `key` is taken once in its workflow and tenant. */
export type DeliverOptions = SendOptions & {
  readonly labels: readonly string[];
  /** Only this tenant's runs match. Without it any run does, but only by labels that its workflow computed. */
  readonly tenant?: string;
  /** If no run can take the event now, it is kept this long for one that can. */
  readonly hold?: Duration;
};
/** The run that took an event, or until when the event is kept for one. */
export type Delivery =
  | { readonly run: Run; readonly heldUntil: null }
  | { readonly run: null; readonly heldUntil: string };
/** `force` skips the chart's compensation. */
export type CancelOptions = Actor & { readonly force?: boolean; readonly reason?: string };
/** The limits that `budget` names replace those of the run. */
export type RetryOptions = Actor & { readonly budget?: Budget };

/** Where `Engine.fork` begins, and how. */
export type ForkOptions = Actor & {
  /** A state with a step, such as `paying`, or one item of it, such as `paying[2]`. */
  readonly at: string;
  /** Which visit to it, from 1. Default: the last that failed, or else the last. */
  readonly visit?: number;
  /** Takes the place of that step's result. It counts as model-written and unseen. */
  readonly output?: unknown;
  /** The same key and options give the same fork. */
  readonly key?: string;
  /** Lets the fork start irreversible effects although its source, or another fork of it, has or may. */
  readonly repeatEffects?: boolean;
};

/** `value` holds the `editable` fields to change; the other fields may come along unchanged. */
export type Decision = Actor & {
  readonly decision: 'approve' | 'reject';
  readonly comment?: string;
  readonly value?: unknown;
  /** Those of `by`, for the approval's `eligible`. */
  readonly roles?: readonly string[];
};

/** A run after a decision. */
export type DecidedRun = Run & {
  /** The decision that counted: after a repeat, the earlier one. Absent beside `open`, or if the log could not be read. */
  readonly approval?: ClosedApproval;
  /** The signature counts, and more are needed. After an edit, the request has a new id. */
  readonly open?: Pick<Approval, 'id' | 'count' | 'signedBy'>;
};

/** `id` is needed only when several effects are uncertain. An effect that was not applied runs again. */
export type Settlement = Actor & {
  readonly applied: boolean;
  readonly output?: unknown;
  readonly id?: string;
};

/** What `Engine.wait` waits for, and how long. */
export type WaitOptions = {
  /** Default `'rest'`. */
  readonly until?: 'rest' | 'done';
  /** After this long, gives the run as it then is. */
  readonly timeout?: Duration;
  readonly signal?: AbortSignal;
};

/** A workflow's schedule, with the ticks ahead of it and behind it. */
export type ScheduleStatus = {
  readonly workflow: string;
  readonly cron: string;
  readonly timezone: string;
  readonly paused: boolean;
  /** The next few ticks; none while paused. */
  readonly next: readonly string[];
  /** The last few ticks, newest first: the run that each started, or why it started none. */
  readonly recent: readonly { readonly at: string; readonly runId?: string; readonly skipped?: string }[];
};

/** The first signs, and all verify. */
export type SigningKeys = readonly [Uint8Array, ...Uint8Array[]];

/**
 * Runs workflows. Wherever a run id is taken, `<workflow>:<key>` or `<workflow>@<tenant>:<key>` works too.
 * A method that changes a run resolves once the change is durable, and rejects with a `KeelsonError` when nothing was changed.
 */
export interface Engine {
  readonly workflows: readonly Workflow[];
  readonly prices: Prices;
  /** In milliseconds, for the model steps that have none of their own. */
  readonly patience?: number;
  /** Whether new runs are offline unless `start` says otherwise. */
  readonly offline: boolean;

  start(name: string, input?: unknown, options?: StartOptions): Promise<Run>;
  start<Machine extends AnyStateMachine>(
    machine: Machine,
    input?: InputFrom<Machine>,
    options?: StartOptions,
  ): Promise<Run>;
  /** Given the workflow itself, the input and the run are typed. Its id then types `get`, `wait` and `send`. */
  start<Flow extends Workflow>(
    workflow: Flow,
    input?: InputOf<Flow>,
    options?: StartOptions,
  ): Promise<RunOf<Flow>>;
  get<Output = Data, Context = Data, Event = OutsideEvent>(
    id: RunId<Output, Context, Event>,
  ): Promise<Run<Output, Context, Event>>;
  get(id: string): Promise<Run>;
  runs(filter?: RunFilter): Promise<Page<RunSummary>>;
  /** The run, once it is at rest. */
  wait<Output = Data, Context = Data, Event = OutsideEvent>(
    id: RunId<Output, Context, Event>,
    options?: WaitOptions,
  ): Promise<Run<Output, Context, Event>>;
  wait(id: string, options?: WaitOptions): Promise<Run>;
  /** The entries whose `seq` is above `after`, at most `limit` (default 1,000). */
  log(id: string, options?: LogOptions): Promise<readonly Entry[]>;
  /**
   * Every entry above `after`, once and in order, until the run is done or `signal` aborts. Between them
   * comes the text of model calls made by this process; a reader that falls behind loses only text.
   */
  watch(
    id: string,
    options?: { readonly after?: number; readonly signal?: AbortSignal },
  ): AsyncIterable<Entry | LiveText>;
  /** The chart that the run is under, or with `hash` one that it was under before an upgrade. */
  chart(id: string, hash?: string): Promise<Chart>;

  /** An event whose type is known only when the program runs is checked then. */
  send<Type extends string>(
    id: string,
    event: string extends Type ? OutsideEvent & { readonly type: Type } : never,
    options?: SendOptions,
  ): Promise<Run>;
  /** Given the id of a typed run, the event must be one of its workflow's. */
  send<Output = Data, Context = Data, Event = OutsideEvent>(
    id: RunId<Output, Context, Event>,
    event: NoInfer<Event>,
    options?: SendOptions,
  ): Promise<Run<Output, Context, Event>>;
  /** Sends an event to the one unfinished run that has these labels. Two such runs are `ambiguous`. */
  deliver(
    workflow: string | Workflow | AnyStateMachine,
    event: OutsideEvent,
    options: DeliverOptions,
  ): Promise<Delivery>;
  approvals(filter?: ApprovalFilter): Promise<ApprovalPage>;
  /** One open approval, whole. Any other is `approval_closed` or `approval_not_found`. */
  approval(id: string): Promise<Approval>;
  /** The first rejection, or the last approval of `count`, closes it. Repeating that succeeds, and any other is `approval_closed`. */
  decide(approvalId: string, decision: Decision): Promise<DecidedRun>;
  settle(id: string, settlement: Settlement): Promise<Run>;
  cancel(id: string, options?: CancelOptions): Promise<Run>;
  retry(id: string, options?: RetryOptions): Promise<Run>;
  /**
   * Starts a new run at one of this run's steps, under today's code, with the earlier results reused.
   *
   * @example
   * ```ts
   * import type { Engine } from 'keelson';
   *
   * declare const engine: Engine;
   *
   * const fork = await engine.fork('refund:T-17', { at: 'triaging', output: { kind: 'refund', amount: 40 } });
   * ```
   */
  fork(id: string, options: ForkOptions): Promise<Run>;
  /** What a workflow's runs have done in each state. The workflow need not be loaded. */
  stats(workflow: string | Workflow | AnyStateMachine, filter?: StatsFilter): Promise<Stats>;
  /** How each limit of `spend` stands now. With `tenant`, only the limits by tenant, and that tenant's use of them. */
  spend(filter?: { readonly tenant?: string }): Promise<readonly SpendStatus[]>;

  schedules(): Promise<readonly ScheduleStatus[]>;
  pauseSchedule(workflow: string): Promise<ScheduleStatus>;
  resumeSchedule(workflow: string): Promise<ScheduleStatus>;

  /** Removes runs that ended longer ago than this, which frees their keys. Gives how many. */
  prune(options: { readonly olderThan: Duration }): Promise<number>;
  /** Secrets that all processes on this database share, for watchers' tokens. Undefined where none can be kept. */
  signingKeys?(): Promise<SigningKeys | undefined>;
  /** Rejects if the engine cannot take work now. */
  health(): Promise<void>;
  /** Takes no new work, gives effects in flight `grace` (default 25 s) to finish, and releases the rest. */
  close(options?: { readonly grace?: Duration }): Promise<void>;
}
