import type { Limits } from './budget.ts';
import type { Data } from './data.ts';
import type { Failure } from './failure.ts';

/** Whether a run is at work, waits for something, or has ended. */
export type Status = 'running' | 'waiting' | 'done';
/** How a run ended. Only `verified` says that evidence covers its model steps, and that nothing they wrote left unseen. */
export type Outcome = 'verified' | 'unverified' | 'partial' | 'failed' | 'incomplete';
/** Who ended the work. */
export type Ending = 'check' | 'path' | 'model' | 'error' | 'stopped';

/**
 * Where in a run something happened. `state` is a dotted path, with `/` where it enters a child, as in
 * `researching/drafting.first`. `item` holds one index for each fan-out on the way.
 */
export type Place = { readonly state: string; readonly item?: readonly number[] };

/** `researching[2]`: a state, and the item of each fan-out around it. */
export function placeLabel({ state, item = [] }: Place): string {
  return (state || '(root)') + item.map((index) => `[${index}]`).join('');
}

/** What stopped a run, and where. */
export type RunError = Failure & Place;

/** A failure that the chart caught or tolerated. */
export type RunFailure = RunError & { readonly step: string; readonly cleared: boolean };

/** A passed check or judge, or a person's approval. What it looked at is in the log's `evidence` entry. */
export type Evidence = Place & {
  readonly kind: 'check' | 'until' | 'judge' | 'approval';
  readonly by?: string;
};

/** A model-written value that left the run before any gate had seen it. */
export type Unseen = {
  /** The state of the effect that started with it, or null if it is in the run's output. */
  readonly state: string | null;
  /** The field of that input or output. Empty if it is not an object. */
  readonly field: string;
  /** The states of the model steps that it came from. */
  readonly from: readonly string[];
};

/** Something that a run is waiting for. */
export type Wait =
  | (Place & { readonly type: 'approval'; readonly id: string; readonly expiresAt: string | null })
  | { readonly type: 'event'; readonly event: string }
  /** `retry` marks a step's pause before its next attempt. With `batch`, a call is in one, and `at` is the next poll. */
  | (Place & { readonly type: 'timer'; readonly at: string; readonly retry: boolean; readonly batch?: true })
  | (Place & {
      readonly type: 'settlement';
      readonly id: string;
      readonly step: string;
      readonly idempotencyKey: string;
      /** Absent if the step goes on once it is settled. Otherwise its run is stopped, or has left it for good. */
      readonly resumes?: 'on_retry' | 'never';
    })
  | { readonly type: 'migration'; readonly reason: string }
  /** Other runs go first: under the workflow's `concurrency`, or with `for`, at a step that needs a `once` key or `spend`. */
  | { readonly type: 'turn'; readonly for?: undefined }
  | (Place & { readonly type: 'turn'; readonly for: 'once' | 'spend' });

/** What the model calls of a run and its children have come to. */
export type Usage = {
  readonly modelCalls: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly usd: number;
};

/** A run as lists show it: without the parts that can grow large, and with a long error cut short. */
export type RunSummary = {
  readonly id: string;
  readonly workflow: string;
  readonly key: string | null;
  readonly tenant: string | null;
  /** Those that it was started with, and those that its workflow computes from the context as it now is. */
  readonly labels: readonly string[];
  readonly status: Status;
  /** The active state's path. Parallel ones are joined by a comma and a space. */
  readonly state: string;
  /** The path of each active state that has no states inside it. */
  readonly states: readonly string[];
  readonly outcome: Outcome | null;
  readonly ending: Ending | null;
  readonly offline: boolean;
  /** What stopped it. In a list, also why it ended in a state tagged `failed`. */
  readonly error: RunError | null;
  readonly waitingFor: readonly Wait[];
  readonly usage: Usage;
  readonly createdAt: string;
  readonly updatedAt: string;
  /** The tick that started it, if a schedule did. */
  readonly scheduledAt: string | null;
};

/** An event for a run: its type, beside the fields of its payload. */
export type OutsideEvent = { readonly type: string; readonly [field: string]: unknown };

/** Any string. The id of a typed run also carries its types, to `get`, `wait` and `send`. */
export type RunId<Output = Data, Context = Data, Event = OutsideEvent> = string & {
  readonly '~run'?: { readonly output: Output; readonly context: Context; readonly event: Event };
};

/** The run that a fork came from, and the visit at which it began there, counted from 1. */
export type ForkedFrom = Place & { readonly runId: string; readonly visit: number };

/** How a refused fork names the option that lifts the refusal. The studio has a control instead, and leaves it out. */
export const REPEAT_OPTIONS = ' (repeatEffects, --repeat-effects)';

/** One run of a workflow, as it stood when it was read. */
export type Run<Output = Data, Context = Data, Event = OutsideEvent> = RunSummary & {
  readonly id: RunId<Output, Context, Event>;
  /** Null if nobody was named, or an earlier release started it. */
  readonly startedBy: string | null;
  /** Both are null unless it is a fork. */
  readonly forkedFrom: ForkedFrom | null;
  readonly forkedBy: string | null;
  readonly input: Data;
  readonly context: Context;
  readonly output: Output | null;
  readonly evidence: readonly Evidence[];
  readonly failures: readonly RunFailure[];
  /** Null if the run's values were not followed, because an older Keelson began or advanced it. */
  readonly unseen: readonly Unseen[] | null;
  /** `time` is in milliseconds. */
  readonly budget: { readonly limits: Limits; readonly used: { readonly [name in keyof Limits]: number } };
  /** Whether `retry` would resume it. */
  readonly retryable: boolean;
  /** The workflow's `version` that its state belongs to. */
  readonly version: number;
  /** The `seq` of its last log entry. */
  readonly seq: number;
};

/** An open question to a person. */
export type Approval = Place & {
  readonly id: string;
  readonly runId: string;
  readonly workflow: string;
  readonly tenant: string | null;
  readonly startedBy: string | null;
  /** If the run is a fork: where it came from, and who made it. */
  readonly forkedFrom?: ForkedFrom;
  readonly forkedBy?: string;
  /** It is a fork that may apply irreversible effects which its family has applied already. */
  readonly repeatEffects?: true;
  readonly step: string;
  readonly why: string | null;
  readonly input: Data;
  /** The effects that approving allows. */
  readonly covers: readonly string[];
  readonly editable: readonly string[];
  /** The fields of `input` that are background, such as the document. */
  readonly shows: readonly string[];
  /** How many people must approve, and those who have. */
  readonly count: number;
  readonly signedBy: readonly string[];
  /** The fields of `input` that a signer has changed since it was first asked. */
  readonly edited: readonly string[];
  /** The fields of `input` that came from a model. If `input` is not an object, an empty name stands for it. */
  readonly modelWritten: readonly string[];
  /** The run's uncleared failures when this was asked. Approving clears the failed checks and judges among them. */
  readonly failures: readonly RunFailure[];
  readonly createdAt: string;
  readonly expiresAt: string | null;
};

/** Approvals and settlements are numbered within their run: `<run id>.<task>`. */
export function waitId(runId: string, task: number): string {
  return `${runId}.${task}`;
}

export function parseWaitId(id: string): { readonly runId: string; readonly task: number } | undefined {
  const [, runId, task] = /^([\w-]+)\.(\d{1,15})$/.exec(id) ?? [];
  return runId && task ? { runId, task: Number(task) } : undefined;
}

/** A run by its key. */
export type KeyedId = { readonly workflow: string; readonly tenant?: string | null; readonly key: string };

export function keyedId({ workflow, tenant, key }: KeyedId): string {
  return `${workflow}${tenant ? `@${tenant}` : ''}:${key}`;
}

/** The reverse of `keyedId`. No id, name or tenant has a colon, and no workflow's name an @. */
export function parseKeyedId(id: string): (KeyedId & { readonly tenant?: string }) | undefined {
  const [, workflow, tenant, key] = /^([^:@]*)(?:@([^:]+))?:(.*)$/s.exec(id) ?? [];
  return workflow === undefined || key === undefined ? undefined : { workflow, tenant, key };
}

const SOON = 60_000;

/** Done, or nothing will happen for a minute unless someone acts. A step that is about to go on is still at work. */
export function atRest(run: Pick<RunSummary, 'status' | 'waitingFor'>, now: number): boolean {
  if (run.status !== 'waiting') return run.status === 'done';
  if (run.waitingFor.some((wait) => wait.type === 'turn' && wait.for === 'spend')) return false;
  const soon = run.waitingFor
    .filter((wait) => wait.type === 'timer')
    .filter(({ at, batch }) => Date.parse(at) - now <= (batch ? 0 : SOON));
  if (soon.some(({ retry, at }) => retry || Date.parse(at) <= now)) return false;
  return soon.length === 0 || run.waitingFor.some((wait) => wait.type !== 'timer');
}
