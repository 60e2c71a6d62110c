import type { KeelsonError } from '../../core/errors.ts';
import type { Stored } from './document.ts';
import type { Edit, Sealed } from './edit.ts';
import type { Slot } from './slot.ts';

/** What the writer asks of the worker, in the order of a flush. */
export interface Planner {
  /** Resolves when commits may be made, or is undefined if they may now. */
  ready(): Promise<void> | undefined;
  edit(slot: Slot): Edit;
  /** Decides who owns the run after its requests, and puts its tasks in line. */
  plan(edit: Edit): void;
  /** The run whose turn it is, while there is room for a task. */
  next(): Slot | undefined;
  /** Gives that run its turn. */
  deal(edit: Edit): void;
  committed(edit: Edit, sealed: Sealed): void;
  /** The edit was not committed, or `perhaps` was. */
  abandoned(edit: Edit, perhaps: boolean): void;

  /** The run is about to be read, and is not to be dealt tasks meanwhile. */
  withdraw(slot: Slot): void;
  loaded(slot: Slot, stored: Stored): void;
  /** The run cannot be worked on, and leaves memory. */
  broken(slot: Slot, error: KeelsonError): void;
  /** Whether the run stays in memory when nothing is pending. */
  holds(slot: Slot): boolean;
}
