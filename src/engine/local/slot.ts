import type { KeelsonError } from '../../core/errors.ts';
import type { RunTrace, TraceParent } from '../telemetry.ts';
import type { Attempt } from './attempt.ts';
import type { Stored } from './document.ts';
import type { Edit } from './edit.ts';

/** Something to do to a run. After a lost race it is applied again, to the newer state. */
export type Request = {
  /** Gives a refusal, if it is one. */
  readonly apply: (edit: Edit, at: number) => KeelsonError | undefined;
  /** It outlasts a failure of the store, and is tried again. */
  readonly kept?: boolean;
  /** Called once: with the error, or with the run as committed. */
  readonly done?: (outcome: Stored | KeelsonError) => void;
};

/** `at` is when it came, and `serial` its place among all requests. */
export type Pending = { readonly request: Request; readonly at: number; readonly serial: number };

/** A run while it is in this process's memory. */
export class Slot {
  readonly id: string;
  /** As last committed or read. */
  stored: Stored | undefined;
  pending: Pending[] = [];
  /** It must be read before it is edited. */
  stale = true;
  /** A read, a commit or a pause before a retry is under way. */
  busy = false;
  /** Requests up to this serial came before the last read, so `stored` is new enough to refuse them. */
  readAt = 0;
  failures = 0;
  /** By task, from their start until their result is committed. */
  readonly attempts = new Map<number, Attempt>();
  /** Tasks that a commit may have listed as started, and that this process knows it never began. */
  unbegun: readonly number[] = [];
  /** The notices whose hook is being called. */
  readonly delivering = new Set<string>();
  /** Cancels the second look that follows a commit of unknown outcome. */
  cancelLook: (() => void) | undefined;
  trace: RunTrace | undefined;
  caller: TraceParent | undefined;

  constructor(id: string) {
    this.id = id;
  }
}
