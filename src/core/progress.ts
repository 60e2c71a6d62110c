import type { Outcome, Status, Wait } from './run.ts';

/* The events of a run's progress stream. Only types: `keelson/client` must import no code. */

/** What an end user may know of a run. */
export type RunProgress = {
  readonly status: Status;
  readonly state: string;
  /** Null until the run is done. */
  readonly outcome: Outcome | null;
  /** The kinds of thing that it waits for. */
  readonly waitingFor: readonly Wait['type'][];
};

/** Which step a value is from. */
export type StepSource = {
  /** The same for every visit to one state, in one item of a fan-out. */
  readonly id: string;
  /** Its actor name. */
  readonly step: string;
  readonly state: string;
  readonly item?: readonly number[];
};

/** Replaces all that was known of the step. A draft starts empty. */
export type StepEvent = StepSource & {
  readonly status: 'draft' | 'final' | 'withdrawn';
  readonly value?: unknown;
};

export type Change = { readonly path: readonly (string | number)[] } & (
  | { readonly set: string | number | boolean | null }
  | { readonly append: string }
);

export type ProgressEvent =
  | { readonly event: 'run'; readonly data: RunProgress }
  | { readonly event: 'step'; readonly data: StepEvent }
  | { readonly event: 'draft'; readonly data: { readonly id: string; readonly changes: readonly Change[] } };
