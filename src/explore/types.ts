import type { Data } from '../core/data.ts';
import type { Failure, FailureCode } from '../core/failure.ts';
import type { Finding, Rule } from '../core/finding.ts';
import type { Outcome, Place, Status } from '../core/run.ts';

/** The step that a move is for. `step` is its actor name. */
export type Target = Place & { readonly step: string };

/** One thing that can happen to a run. */
export type Act =
  /** `output` is the value before the step's schema parses it. */
  | (Target & { readonly type: 'output'; readonly output: Data })
  | (Target & { readonly type: 'error'; readonly error: Failure })
  /** An approval's `auto` rule approves, or leaves the question to a person. */
  | (Target & { readonly type: 'auto'; readonly approves: boolean })
  /** `value` holds the fields that the person edits. */
  | (Target & { readonly type: 'approve'; readonly value?: Data; readonly comment?: string })
  | (Target & { readonly type: 'reject'; readonly comment?: string })
  | { readonly type: 'event'; readonly event: { readonly type: string; readonly [field: string]: Data } }
  | { readonly type: 'time'; readonly ms: number }
  | { readonly type: 'cancel' };

/** An act, with the words that show it to a person. */
export type Choice = Act & { readonly label: string };

/** The transitions that a move took. A child's ids and paths are prefixed with its invoke's key and `/`. */
export type Progress = {
  /** `ChartTransition` ids, in order. */
  readonly taken: readonly string[];
  /** The innermost active states afterwards. */
  readonly states: readonly string[];
};

/** A choice that was applied. */
export type Move = Choice & Progress;

export type End = {
  readonly status: Status;
  readonly state: string;
  readonly outcome: Outcome | null;
  readonly error: FailureCode | null;
};

/** A generated test case: one path through a workflow, as plain data. */
export type Path = {
  /** Unique among a workflow's paths. */
  readonly name: string;
  readonly input: Data;
  readonly start: Progress;
  readonly moves: readonly Move[];
  readonly end: End;
};

/** A defect of the chart itself, as opposed to a step's failure. */
export type Fault = {
  readonly rule: Rule;
  readonly state: string;
  readonly message: string;
  /** For a broken schema: the value, and the paths of the fields that break it. */
  readonly broken?: { readonly value: Data; readonly fields: readonly string[] };
};

export type Coverage = {
  readonly covered: number;
  readonly total: number;
  readonly missed: readonly { readonly id: string; readonly hint: string }[];
};

export type Exploration = {
  readonly paths: readonly Path[];
  readonly transitions: Coverage;
  readonly findings: readonly Finding[];
  /** Which bound ended the search early, if one did. */
  readonly cut: string | null;
  /** The states of the loop that cut the search short, if one did. */
  readonly runaway: readonly string[] | null;
};

export type ExploreOptions = {
  /** `'transitions'`, the default, gives paths that cover every transition; `'all'` adds every simple path. */
  readonly mode?: 'transitions' | 'all';
  /** `'all'` tries every order of parallel regions and fan-out items. Default `'reduced'`. */
  readonly orders?: 'reduced' | 'all';
  /** The most moves that one search tries. Default 30,000. */
  readonly limit?: number;
};
