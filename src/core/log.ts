import type { Limits } from './budget.ts';
import type { Data } from './data.ts';
import type { Failure } from './failure.ts';
import type { Message, ModelAnswer, ModelFailure, Tokens } from './model.ts';
import type { Ending, Evidence, ForkedFrom, Outcome, Place, RunError } from './run.ts';

/** One invocation of a step. `step` is its actor name, and `invocation` is unique within the run. */
export type StepPlace = Place & { readonly step: string; readonly invocation: number };

type RunEntry =
  | {
      readonly type: 'run.started';
      readonly input: Data;
      readonly offline: boolean;
      readonly batch?: true;
      readonly by?: string;
      /** The hash of its chart, and its limits. The first release logged neither. */
      readonly chart?: string;
      readonly limits?: Limits;
    }
  /** A fork begins, at this invocation. All earlier entries are what it took over from its source. */
  | {
      readonly type: 'run.forked';
      readonly from: ForkedFrom;
      readonly begins: number;
      /** A person gave that invocation's output. */
      readonly replaced?: true;
      readonly repeatEffects?: true;
      readonly by?: string;
    }
  /** Under the workflow's `concurrency`, the run may go on. */
  | { readonly type: 'run.admitted' }
  /** The workflow's `labels` threw, so the run keeps those it had, or gave some that are left out. */
  | { readonly type: 'labels.failed'; readonly message: string }
  | {
      readonly type: 'run.cancelled';
      readonly force: boolean;
      readonly reason?: string;
      readonly by?: string;
    }
  | { readonly type: 'run.retried'; readonly limits: Limits; readonly by?: string }
  | { readonly type: 'run.stranded'; readonly reason: string }
  /** The run goes on under another chart; `from` and `to` are chart hashes. */
  | {
      readonly type: 'run.upgraded';
      readonly from: string;
      readonly to: string;
      readonly version: number;
      readonly migrated: boolean;
      readonly states: readonly string[];
    }
  | {
      readonly type: 'run.ended';
      readonly outcome: Outcome;
      readonly ending: Ending;
      readonly error: RunError | null;
      readonly output: Data;
    }
  /** A decision that was already made was given again, under another name or comment. It changed nothing. */
  | {
      readonly type: 'approval.repeated';
      readonly id: string;
      readonly decision: 'approve' | 'reject';
      readonly by: string;
      readonly comment: string | null;
    }
  | { readonly type: 'event.received'; readonly event: Data; readonly by?: string }
  | { readonly type: 'event.emitted'; readonly event: Data }
  /** One chart took an event. For a child, `scope` is the prefix of its states and transitions. */
  | {
      readonly type: 'transition';
      readonly event: string;
      readonly scope: string;
      readonly item?: readonly number[];
      /** `ChartTransition` ids, in order, without the scope. */
      readonly taken: readonly string[];
      /** Its innermost active states afterwards, without the scope. */
      readonly states: readonly string[];
      /** The event was a delayed one. Any other says its cause itself. */
      readonly cause?: 'timer';
    };

export type StepEntry =
  /** `parent` is the invocation of the fan-out or child that it is in. The first release did not log it. */
  | { readonly type: 'step.started'; readonly kind: string; readonly input: Data; readonly parent?: number }
  /** In a fork, the result that follows is the source's. `models` are those that answered there. */
  | { readonly type: 'step.reused'; readonly models?: readonly string[] }
  /** `once` is an effect's key. */
  | { readonly type: 'step.finished'; readonly output: Data; readonly ms: number; readonly once?: string }
  | { readonly type: 'step.failed'; readonly error: Failure; readonly ms: number }
  /** Its state was left, or the run was stopped. */
  | { readonly type: 'step.stopped' }
  | { readonly type: 'step.retrying'; readonly error: Failure; readonly retryAt: string }
  | { readonly type: 'step.fallback'; readonly error: Failure }
  | { readonly type: 'step.interrupted'; readonly crashed: boolean }
  | { readonly type: 'step.note'; readonly note: string; readonly data: Data }
  /** `messages` are those that this step's earlier calls did not send. The first has `system`, and a digest of the `schema`. */
  | {
      readonly type: 'model.called';
      readonly task: number;
      readonly model: string;
      readonly maxTokens: number;
      /** It goes through a batch, at that price. */
      readonly batch?: true;
      readonly system?: string;
      readonly schema?: string;
      readonly messages: readonly Message[];
    }
  | ({ readonly type: 'model.answered' } & Charge & Omit<ModelAnswer, 'type' | 'estimated' | 'priceFactor'>)
  | ({ readonly type: 'model.failed'; readonly reason: ModelFailure['type'] | 'abandoned' } & Charge &
      Pick<ModelFailure, 'message' | 'status' | 'code' | 'requestId'>)
  | {
      readonly type: 'approval.requested';
      readonly id: string;
      readonly input: Data;
      readonly expiresAt: string | null;
    }
  /** One of several signatures, and not the last. With an edit, the request closes and `replacedBy` opens. */
  | {
      readonly type: 'approval.signed';
      readonly id: string;
      readonly by: string;
      readonly roles?: readonly string[];
      readonly comment: string | null;
      readonly count: number;
      readonly signedBy: readonly string[];
      readonly replacedBy?: string;
    }
  | {
      readonly type: 'approval.decided';
      readonly id: string;
      readonly decision: 'approve' | 'reject';
      readonly by: string;
      readonly roles?: readonly string[];
      /** All who approved, where several did. */
      readonly signedBy?: readonly string[];
      readonly comment: string | null;
      readonly value: Data;
      /** The fields that people changed, if any. The first release did not log them. */
      readonly edited?: readonly string[];
    }
  /** `unseen` has the paths, such as `lines[].iban`, of model-written values that it was given and did not see. */
  | {
      readonly type: 'evidence';
      readonly kind: Evidence['kind'];
      readonly by?: string;
      readonly input: Data;
      readonly unseen?: readonly string[];
      /** What a check or a judge read of its input, where that was watched. `true` is all of it. */
      readonly read?: true | readonly string[];
    }
  | {
      readonly type: 'effect.uncertain';
      readonly id: string;
      readonly reason: 'crash' | 'timeout' | 'invalid_output' | 'upgrade' | 'thrown';
      /** With `thrown`, the `StepError` that said so. */
      readonly error?: Failure;
    }
  | { readonly type: 'effect.settled'; readonly id: string; readonly applied: boolean; readonly by?: string }
  /** The result of an attempt that had timed out. */
  | { readonly type: 'effect.late'; readonly output?: Data; readonly error?: Failure };

/** `estimated` means that the usage was never learned, and the reservation was charged instead. */
type Charge = {
  readonly task: number;
  readonly tokens: Tokens;
  readonly usd: number;
  readonly estimated: boolean;
  readonly ms: number;
};

export type EntryBody = RunEntry | (StepEntry & StepPlace);

/** One line of a run's log. `seq` counts from 1, without gaps. */
export type Entry = { readonly seq: number; readonly at: string } & EntryBody;

/** A model's text as it streams. It is never stored. A new `task` for an invocation starts its text again. */
export type LiveText = StepPlace & { readonly type: 'text'; readonly task: number; readonly text: string };

/** The hashes of the charts that a run was under, in order. Empty if its log names none, as the first release's may not. */
export function chartHashesIn(entries: readonly Entry[]): string[] {
  const upgrades = entries.filter((entry) => entry.type === 'run.upgraded');
  const first = upgrades[0]?.from ?? (entries[0]?.type === 'run.started' ? entries[0].chart : undefined);
  return first === undefined ? [] : [first, ...upgrades.map(({ to }) => to)];
}
