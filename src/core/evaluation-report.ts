import { z } from 'zod';

/* What an evaluation gives, and `--save` writes. Browsers read it too. A new field must be optional. */

export const REPORT_FORMAT = 1;

const Count = z.number().int().min(0);
const Share = z.number().min(0).max(1);
const Amount = z.number().min(0);

/** A field that was not as expected, or a score that did not pass. Values are JSON, cut short if long. */
const Miss = z.object({
  name: z.string(),
  expected: z.string().optional(),
  actual: z.string().optional(),
  reason: z.string().optional(),
});

const Trial = z.object({
  pass: z.boolean(),
  misses: z.array(Miss),
  /** Why the trial gave no result that could be graded. */
  error: z.object({ code: z.string(), message: z.string() }).optional(),
  /** A step's fallback gave an answer in its model's place. */
  fallback: z.literal(true).optional(),
  /** What its model calls cost and took when they were made. Those of the evaluation's judges are left out. */
  usd: Amount,
  ms: Amount,
});

const CaseResult = z.object({
  id: z.string(),
  /** Of its input and what it expects. A comparison pairs cases by this. */
  digest: z.string(),
  /** The fields and scores that each trial is held to. */
  checks: z.array(z.string()),
  labelledBy: z.string().optional(),
  trials: z.array(Trial).min(1),
});

const Comparison = z.object({
  /** This pass rate less the baseline's, over the paired cases, with its 95% interval. */
  difference: z.number(),
  low: z.number(),
  high: z.number(),
  verdict: z.enum(['better', 'worse', 'unclear']),
  paired: Count,
  /** The baseline's pass rate is over the paired cases. */
  baseline: z.object({ passRate: Share, usdPerTrial: Amount, models: z.array(z.string()) }),
  /** The ids of the paired cases that pass more often, and less often. */
  improved: z.array(z.string()),
  regressed: z.array(z.string()),
  /** How many cases were left out, because only one side has them as they are. */
  unpaired: z.object({ added: Count, removed: Count, changed: Count }),
});

export const EvaluationReport = z.object({
  format: z.literal(REPORT_FORMAT),
  workflow: z.string(),
  step: z.string().nullable(),
  /** Empty if it ran offline. */
  models: z.array(z.string()),
  offline: z.boolean(),
  createdAt: z.string(),
  /** `require` is met, and the verdict is not `worse`. */
  passed: z.boolean(),
  require: z.object({ passRate: Share.optional() }),
  cases: Count,
  /** For each case. */
  trials: Count,
  passRate: z.object({ value: Share, low: Share, high: Share }),
  /** The least change in pass rate that could get a verdict, over the paired cases if there is a baseline. Null if none could. */
  smallestDifference: Share.nullable(),
  /** What this run of the evaluation spent. Answers from the cache are free. */
  usd: Amount,
  ms: Amount,
  calls: z.object({ made: Count, cached: Count }),
  perTrial: z.object({ usd: Amount, ms: Amount }),
  /** Each expected field and score, over the trials that were held to it. An error misses them all. */
  fields: z.array(z.object({ name: z.string(), passed: Count, of: Count })),
  /** The ids of the cases that passed no trial, and some but not all. */
  failed: z.array(z.string()),
  flaky: z.array(z.string()),
  comparison: Comparison.optional(),
  /** What a reader must know to trust the figures. */
  warnings: z.array(z.string()),
  /** A digest of each score's code, or of its judge's model and criteria. */
  scores: z.record(z.string(), z.string()),
  results: z.array(CaseResult).min(1),
});

/** The result of an evaluation whose every trial has run. */
export type EvaluationReport = z.infer<typeof EvaluationReport>;
export type CaseResult = z.infer<typeof CaseResult>;
export type TrialResult = z.infer<typeof Trial>;
export type Miss = z.infer<typeof Miss>;
export type Comparison = z.infer<typeof Comparison>;
