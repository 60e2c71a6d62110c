/*
 * The wire format between the sandboxed workflow and the code outside it. Histories record it, so fields and string
 * values may be added but never changed. The sandbox loads this file, so it must import nothing.
 */

/** Just under Temporal's limit of 2 MiB for one payload. */
export const MAX_PAYLOAD = 1_950_000;
/** The limit for a state, a result or an input. The rest of a payload is for metadata. */
export const MAX_BYTES = 1_500_000;

export const INPUT_UPDATE = 'keelson.input';
export const MESSAGE_SIGNAL = 'keelson.news';

/** `mark` is a random id: a workflow task that failed may have built another revision of the same number. */
export type RevisionId = { readonly revision: number; readonly mark: string };

/** Where a revision is recorded. `execution` is what Temporal calls a run id. */
export type Address = RevisionId & { readonly execution: string };

/** A task to run as an activity. `job` is its `TaskPayload` as a patch; if too large, that is read from the history. */
export type Launch = {
  readonly task: number;
  readonly step: string;
  readonly state: string;
  readonly effect?: true;
  /** Milliseconds from its commit until its step times out. */
  readonly timeout?: number;
  readonly job?: string;
};

/** The `job` of a task that must report its launch. Workers of an earlier Keelson, which would not, decline it. */
export const QUEUED = '';

/** A pending hook call: `onApproval` if it has an `approval` id, otherwise `onEnd`. */
export type Notice = { readonly approval?: string; readonly address?: Address };

/** A run's search attributes and memo. `askedAt` is its oldest open approval's time; a `summary` too large is null. */
export type Listing = {
  readonly status: string;
  readonly state: string;
  readonly tags: string[];
  readonly createdAt: number;
  readonly askedAt: number | null;
  readonly summary: string | null;
};

/** When the run next needs a tick: `at` by the engine's clock, which is in `after` milliseconds. */
export type Wake = { readonly at: number; readonly after: number } | null;

/** A revision, and the commands that follow from it. An execution's first has the whole state as its `patch`. */
export type Commit = RevisionId & {
  readonly patch: string;
  /** The `seq` of the last log entry before this revision's. */
  readonly since: number;
  /** An upper estimate of the whole state's compressed size. */
  readonly size: number;
  readonly start: readonly Launch[];
  readonly stop: readonly number[];
  readonly notices: readonly Notice[];
  readonly wake: Wake;
  readonly listing: Listing;
  /** How many milliseconds the listing may be behind while the run works, if more than the sandbox's default. */
  readonly listingDelay?: number;
  /** The run is done and cannot be retried, so the workflow may complete. */
  readonly over: boolean;
};

/** The argument of a run's workflow. `lease` is how long a step may go without a heartbeat. */
export type WorkflowArgs = { readonly commit: Commit; readonly lease: number };

/** How an attempt at a task ended. `result` is a patch. */
export type TaskReport =
  | { readonly type: 'result'; readonly result: string; readonly at: number }
  | { readonly type: 'oversized'; readonly bytes: number }
  | { readonly type: 'lost'; readonly crashed: boolean }
  /** Not started: none of the step's code has run. */
  | { readonly type: 'unbegun' };

/** A caller's input, as a patch. It is refused after `expires`, because by then the caller has timed out. */
export type InputRequest = {
  readonly type: 'request';
  readonly runId: string;
  readonly input: string;
  readonly expires: number;
};

/** An item in the workflow's inbox. The wire format calls these `news`. */
export type RunMessage =
  | (TaskReport & { readonly task: number })
  | InputRequest
  /** A worker has slots for these queued tasks, and waits for the commit. */
  | { readonly type: 'launched'; readonly tasks: readonly number[] }
  | { readonly type: 'tick' }
  /** The execution was cancelled through Temporal itself. */
  | { readonly type: 'cancelled' }
  /** The state is too large to continue-as-new. */
  | { readonly type: 'full' };

/** A `KeelsonError`, with `details` as a patch. */
export type WireError = { readonly code: string; readonly message: string; readonly details: string };

export type Reply = { readonly address: Address } | { readonly refused: WireError };

/** Refers to a cached state. `patches` rebuild it after a cache miss, and never enter the history. */
export type StateRef = {
  readonly head: RevisionId;
  readonly size: number;
  readonly patches?: readonly string[];
};

/** `idle` says that no task is running. */
type AdvanceCall = StateRef & { readonly news: readonly RunMessage[]; readonly idle: boolean };

export type AdvanceResult = {
  readonly type: 'advanced';
  /** One for each message that was applied. The rest stay in the inbox for the next call. */
  readonly refusals: readonly (WireError | null)[];
  /** Tasks that did not start and must be launched again. */
  readonly again: readonly Launch[];
  readonly wake: Wake;
  readonly commit?: Commit;
};

/** This worker does not have the state in memory. */
export type Miss = { readonly type: 'miss' };

export type Activities = {
  advance(call: AdvanceCall): Promise<AdvanceResult | Miss>;
  /** The whole state as one patch, or null if that is too large. */
  checkpoint(call: StateRef): Promise<{ readonly type: 'checkpoint'; readonly patch: string | null } | Miss>;
  hook(notice: Notice): Promise<void>;
  tick(workflow: string): Promise<void>;
};

export type TaskCall = { readonly launch: Launch; readonly head: RevisionId };

export const ATTRIBUTES = {
  state: { name: 'KeelsonState', type: 'KEYWORD' },
  tags: { name: 'KeelsonTags', type: 'KEYWORD_LIST' },
  createdAt: { name: 'KeelsonCreatedAt', type: 'INT' },
  askedAt: { name: 'KeelsonAskedAt', type: 'INT' },
} as const;

type Attributes = typeof ATTRIBUTES;
type Pair = { [Name in keyof Attributes]: { key: Attributes[Name]; value: Listing[Name] } }[keyof Attributes];

export function attributesOf({ state, tags, createdAt, askedAt }: Listing): Pair[] {
  return [
    { key: ATTRIBUTES.state, value: state },
    { key: ATTRIBUTES.tags, value: tags },
    { key: ATTRIBUTES.createdAt, value: createdAt },
    { key: ATTRIBUTES.askedAt, value: askedAt },
  ];
}
