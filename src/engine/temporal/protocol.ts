/*
 * What the workflow in Temporal's sandbox and the code around it say to each other. Histories hold all of
 * it, so names and shapes can be added to, but never changed. The sandbox loads this file: it imports nothing.
 */

/** Temporal takes 2 MiB in one payload. */
export const MAX_PAYLOAD = 1_950_000;
/** For a state, a result or an input. It leaves room for what travels along. */
export const MAX_BYTES = 1_500_000;

export const INPUT_UPDATE = 'keelson.input';
export const NEWS_SIGNAL = 'keelson.news';

/** One revision of a run. A workflow task that fails may have made others of its number, but of another mark. */
export type Head = { readonly revision: number; readonly mark: string };

/** Where a revision is recorded. `execution` is what Temporal calls a run id. */
export type Address = Head & { readonly execution: string };

/** A task to carry out. A small `job` comes along, as a patch; a large one is read from the run's state. */
export type Launch = {
  readonly task: number;
  readonly step: string;
  readonly state: string;
  readonly effect?: true;
  /** Milliseconds from its commit until its step times out. */
  readonly timeout?: number;
  readonly job?: string;
};

/** A call of `onApproval`, or without `approval` of `onEnd`. */
export type Notice = { readonly approval?: string; readonly address?: Address };

/** What lists see of a run. A `summary` too large for a memo is null. */
export type Listing = {
  readonly status: string;
  readonly state: string;
  readonly tags: string[];
  readonly createdAt: number;
  readonly askedAt: number | null;
  readonly summary: string | null;
};

/** When the run next needs a tick: `at` by the engine's clock, which is `after` so many milliseconds. */
export type Wake = { readonly at: number; readonly after: number } | null;

/** A revision, and what follows from it. The first of an execution has the whole state as its `patch`. */
export type Commit = Head & {
  readonly patch: string;
  /** The `seq` of the last log entry before this revision's. */
  readonly since: number;
  /** An upper estimate of the whole state's packed size. */
  readonly size: number;
  readonly start: readonly Launch[];
  readonly stop: readonly number[];
  readonly notices: readonly Notice[];
  readonly wake: Wake;
  readonly listing: Listing;
  /** Done, and no retry could resume it. */
  readonly over: boolean;
};

/** The argument of a run's workflow. `lease` is how long a step may go without a heartbeat. */
export type Opening = { readonly commit: Commit; readonly lease: number };

/** How an attempt at a task ended. `result` is a patch. */
export type Report =
  | { readonly type: 'result'; readonly result: string; readonly at: number }
  | { readonly type: 'oversized'; readonly bytes: number }
  | { readonly type: 'lost'; readonly crashed: boolean }
  /** None of the step's code has run. */
  | { readonly type: 'unbegun' };

/** A caller's input, as a patch. It is not taken after `expires`, because by then the caller has given up. */
export type Request = {
  readonly type: 'request';
  readonly runId: string;
  readonly input: string;
  readonly expires: number;
};

export type News =
  | (Report & { readonly task: number })
  | Request
  | { readonly type: 'tick' }
  /** The execution was cancelled through Temporal itself. */
  | { readonly type: 'cancelled' }
  /** The state does not fit into the next execution. */
  | { readonly type: 'full' };

/** `details` is a patch. */
export type Refused = { readonly code: string; readonly message: string; readonly details: string };

export type Answer = { readonly address: Address } | { readonly refused: Refused };

/** `patches` lead from nothing to `head`. They are passed only after a `miss`, and never enter the history. */
export type Known = { readonly head: Head; readonly size: number; readonly patches?: readonly string[] };

/** `idle` says that no task is running. */
export type AdvanceCall = Known & { readonly news: readonly News[]; readonly idle: boolean };

export type Advanced = {
  readonly type: 'advanced';
  /** One for each piece of news that was taken. The rest is to be offered again. */
  readonly refusals: readonly (Refused | null)[];
  /** Unbegun tasks that are still wanted. */
  readonly again: readonly Launch[];
  readonly wake: Wake;
  readonly commit?: Commit;
};

/** This worker does not have the state in memory. */
export type Miss = { readonly type: 'miss' };

export type Activities = {
  advance(call: AdvanceCall): Promise<Advanced | Miss>;
  /** The whole state as one patch, or null if that is too large. */
  checkpoint(call: Known): Promise<{ readonly type: 'checkpoint'; readonly patch: string | null } | Miss>;
  hook(notice: Notice): Promise<void>;
  tick(workflow: string): Promise<void>;
};

export type TaskCall = { readonly launch: Launch; readonly head: Head };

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
