import type { AnyActorLogic, AnyStateMachine } from 'xstate';
import type { DataRecord } from '../core/data.ts';
import type { Decision } from '../core/engine.ts';
import type { EvaluationReport } from '../core/evaluation-report.ts';
import type { Entry } from '../core/log.ts';
import type { Approval, Run } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import type { EngineOptions } from '../create-engine.ts';
import type { StandIn } from '../testing/stand-ins.ts';
import type { EvaluationCase } from './cases/case.ts';

/** One run of one case, as a score sees it. `input` is as its schema parsed it. */
export type Trial<Input = DataRecord, Output = DataRecord> = {
  readonly input: Input;
  readonly output: Output;
  readonly expected: Partial<Output> & DataRecord;
  readonly run: Run;
  readonly log: readonly Entry[];
};

type Scored = boolean | { readonly pass: boolean; readonly reason?: string };

/** A function of the trial, or a `judge()` whose input is some of `{ input, output, expected }`. */
export type Score<Input = DataRecord, Output = DataRecord> =
  | ((trial: Trial<Input, Output>) => Scored | Promise<Scored>)
  | AnyActorLogic;

/** What `evaluation` takes. */
export type EvaluationOptions<Input = DataRecord, Output = DataRecord> = {
  readonly workflow: Workflow | AnyStateMachine;
  /** The one step to run, by its actor name or its state. Without it, the whole workflow runs. */
  readonly step?: string;
  /** A list, or the path of a CSV or JSON Lines file, from the folder of the file that calls `evaluation`. */
  readonly cases: readonly EvaluationCase[] | string | URL;
  /** How often each case runs. Default 1. */
  readonly trials?: number;
  /** Without it, only a verdict of `worse` fails the evaluation. */
  readonly require?: { readonly passRate?: number };
  /** One score takes the place of equality. Of several, one that is named as a field does so for that field. */
  readonly score?: Score<Input, Output> | Readonly<Record<string, Score<Input, Output>>>;
  /** For a whole workflow: stand-ins by actor name, as in `testRun`. An effect without one gives a sample output. */
  readonly steps?: Readonly<Record<string, StandIn>>;
  /** For a whole workflow: what a person would decide. By default they approve, and change nothing. */
  readonly decide?: (approval: Approval, input: Input) => Pick<Decision, 'decision' | 'value' | 'comment'>;
};

/** How far an evaluation has come, in trials. */
export type Progress = { readonly done: number; readonly total: number; readonly usd: number };

/** What `Evaluation.run` takes. It does not read `keelson.config.ts`. */
export type EvaluationRunOptions = Pick<
  EngineOptions,
  'deps' | 'model' | 'providers' | 'prices' | 'offline'
> & {
  /** The model that the steps ask instead of their own. Judges and fallbacks keep theirs. */
  readonly modelName?: string;
  /** For all trials and judges together. Default 5 dollars. */
  readonly budget?: { readonly usd?: number };
  /** Trials at once. Default 8. */
  readonly concurrency?: number;
  /** A folder that keeps the models' answers. Without it, every call is made. */
  readonly cache?: string;
  /** An earlier report, or the path of its JSON. */
  readonly baseline?: EvaluationReport | string;
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
};

/** Cases, and what they are held to. */
export type Evaluation = {
  /** Rejects with `evaluation_incomplete` if the budget or the signal stops it: a part of the cases is no result. */
  run(options?: EvaluationRunOptions): Promise<EvaluationReport>;
};
