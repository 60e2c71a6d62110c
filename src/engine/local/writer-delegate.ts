import type { KeelsonError } from '../../core/errors.ts';
import type { CachedRun } from './cached-run.ts';
import type { Stored } from './document.ts';
import type { BuiltRevision, RevisionBuilder } from './revision-builder.ts';

/** The writer's calls to the worker. The first group is in the order of a flush. */
export interface WriterDelegate {
  /** Renews the lease if it has lapsed. Undefined if there is nothing to wait for. */
  ensureLease(): Promise<void> | undefined;
  newRevision(cached: CachedRun): RevisionBuilder;
  /** After the requests are applied: decides who owns the run, and queues its tasks. */
  plan(builder: RevisionBuilder): void;
  /** The revision has large results, which wait for their commit. No other task may take their slots meanwhile. */
  keepSlots(builder: RevisionBuilder): void;
  /** The next run in the queue, while the concurrency limits let a task start. */
  nextRun(): CachedRun | undefined;
  /** Marks that run's next task as started, in the revision being built. */
  dispatch(builder: RevisionBuilder): void;
  onCommitted(builder: RevisionBuilder, built: BuiltRevision): void;
  /** The revision was not committed, or with `maybeCommitted` the outcome is unknown. */
  onAborted(builder: RevisionBuilder, maybeCommitted: boolean): void;

  /** Takes the run's tasks out of the queue, such as before a reload. */
  dequeue(cached: CachedRun): void;
  onLoaded(cached: CachedRun, stored: Stored): void;
  /** The run cannot be read or advanced, and is about to be evicted. */
  onBroken(cached: CachedRun, error: KeelsonError): void;
  /** Whether the run stays cached when it has no requests. */
  keepsCached(cached: CachedRun): boolean;
  /** The memory budget was used up, and has room again. */
  onRoom(): void;
}
