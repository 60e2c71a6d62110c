import type { ClaimAnswer } from '../../core/claims.ts';
import type { KeelsonError } from '../../core/errors.ts';
import type { Tally } from '../../history/tally.ts';
import type { RunTrace, TraceParent } from '../telemetry.ts';
import type { Attempt } from './attempt.ts';
import type { Stored } from './document.ts';
import type { RevisionBuilder } from './revision-builder.ts';

/** A change to a run. Writes use optimistic concurrency, so after a conflict it is applied again to the newer state. */
export type WriteRequest = {
  /** Returns the kernel's refusal, if any. */
  readonly apply: (builder: RevisionBuilder, at: number) => KeelsonError | undefined;
  /** If the store fails, retry it with backoff instead of failing it. */
  readonly retryOnOutage?: boolean;
  /** Called once: with the error, or with the run as committed. */
  readonly done?: (outcome: Stored | KeelsonError) => void;
};

/** `at` is its arrival time, and `serial` its order among all of the writer's requests. */
export type QueuedRequest = { readonly request: WriteRequest; readonly at: number; readonly serial: number };

/** A run in the writer's cache: its last known revision, its queued requests and its tasks in flight. */
export class CachedRun {
  readonly id: string;
  /** As last committed or read. */
  stored: Stored | undefined;
  /** The answers to its claims that the last read found, until they are applied. */
  answers: readonly ClaimAnswer[] = [];
  pending: QueuedRequest[] = [];
  /** `stored` may be out of date, and must be reloaded before the next write. */
  stale = true;
  /** A read, a commit or a retry's backoff is in progress. */
  busy = false;
  /** Requests up to this serial arrived before the last read, so `stored` is recent enough to refuse them. */
  readAt = 0;
  failures = 0;
  /** By task id, from the task's start until its result is committed. */
  readonly attempts = new Map<number, Attempt>();
  /** Tasks that a commit may have recorded as started, but that this process never ran. */
  neverStarted: readonly number[] = [];
  /** The notices whose hook is being called. */
  readonly calling = new Set<string>();
  /** Cancels the delayed refresh that follows a commit of unknown outcome. */
  cancelRefresh: (() => void) | undefined;
  /** The counts of the revisions that this process has committed since it last stored any. */
  uncounted: { readonly tally: Tally; revisions: number } | undefined;
  trace: RunTrace | undefined;
  caller: TraceParent | undefined;

  constructor(id: string) {
    this.id = id;
  }
}
