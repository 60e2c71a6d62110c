import { setMaxListeners } from 'node:events';
import { toLimits } from '../core/budget.ts';
import { KeelsonError } from '../core/errors.ts';
import type { EvaluationReport, TrialResult } from '../core/evaluation-report.ts';
import { checkOptions } from '../core/options.ts';
import { withDefaults } from '../create-engine.ts';
import { readBaseline } from './baseline.ts';
import { AnswerCache } from './cache.ts';
import { Calls, OutOfBudget } from './calls.ts';
import { readCases } from './cases/read.ts';
import { toReport } from './report.ts';
import type { Scores } from './scores.ts';
import type { Subject } from './subject.ts';
import { checksOf, runTrial } from './trial.ts';
import type { EvaluationRunOptions, Progress } from './types.ts';

/** An evaluation's options, checked. `cases` is a list, or a file's whole path. */
type Plan = Pick<EvaluationReport, 'trials' | 'require'> & {
  readonly subject: Subject;
  readonly scores: Scores;
  readonly cases: string | readonly unknown[];
};

const OPTIONS = {
  deps: true,
  model: true,
  providers: true,
  prices: true,
  offline: true,
  modelName: true,
  budget: true,
  concurrency: true,
  cache: true,
  baseline: true,
  signal: true,
  onProgress: true,
} as const;

const MAX_CONCURRENCY = 256;

export async function runEvaluation(plan: Plan, options: EvaluationRunOptions): Promise<EvaluationReport> {
  const started = performance.now();
  const { subject, trials } = plan;
  const { scorers, all } = plan.scores;
  const { usd, concurrency } = readOptions(options, subject);
  const { deps, offline = false, modelName } = options;
  const cases = await readCases(plan.cases, {
    ...subject,
    scores: scorers.map(({ name }) => name),
    scoresAll: all,
  });
  const baseline =
    options.baseline === undefined ? undefined : await readBaseline(options.baseline, cases, scorers);

  const stop = new AbortController();
  const signal = options.signal ? AbortSignal.any([stop.signal, options.signal]) : stop.signal;
  setMaxListeners(0, signal);
  const { model, providers, prices } = withDefaults({ ...options, workflows: [] });
  const cache = options.cache === undefined || offline ? undefined : new AnswerCache(options.cache);
  const calls = new Calls({ model, providers, prices, usd, cache, stop });
  const shared = {
    subject,
    scorers,
    calls,
    modelName,
    models: new Set<string>(),
    deps,
    prices,
    offline,
    signal,
  };

  const results: TrialResult[][] = cases.map(() => []);
  const total = cases.length * trials;
  let [next, done] = [0, 0];
  const work = async (): Promise<void> => {
    while (!signal.aborted) {
      const [index, trial] = [Math.floor(next / trials), next++ % trials];
      const [given, graded] = [cases[index], results[index]];
      if (!given || !graded) return;
      graded[trial] = await runTrial(given, trial, shared);
      if (signal.aborted) return;
      done++;
      options.onProgress?.({ done, total, usd: calls.ledger.spent });
    }
  };
  options.onProgress?.({ done, total, usd: 0 });
  const workers = Array.from({ length: concurrency }, () =>
    work().catch((error: unknown) => stop.abort(error)),
  );
  await Promise.all(workers);
  if (done < total || stop.signal.aborted) {
    const progress = { done, total, usd: calls.ledger.committed };
    throw whyStopped(
      options.signal?.aborted ? undefined : stop.signal.reason,
      progress,
      usd,
      cache !== undefined,
    );
  }

  const measured = {
    workflow: subject.name,
    step: subject.step,
    models: [...shared.models].sort(),
    offline,
    require: { ...plan.require },
    trials,
    usd: calls.ledger.committed,
    ms: Math.round(performance.now() - started),
    calls: calls.counts,
    scores: Object.fromEntries(scorers.map(({ name, digest }) => [name, digest])),
    results: cases.map((each, index) => ({
      id: each.id,
      digest: each.digest,
      checks: checksOf(each, scorers),
      ...(each.labelledBy && { labelledBy: each.labelledBy }),
      trials: results[index] ?? [],
    })),
  };
  return toReport(measured, baseline);
}

function readOptions(options: EvaluationRunOptions, subject: Subject): { usd: number; concurrency: number } {
  checkOptions('run()', options, OPTIONS, 'invalid_request');
  const { budget = {}, concurrency = 8, model, modelName, offline } = options;
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_request', problem);
  };
  checkOptions("An evaluation's budget", budget, { usd: true }, 'invalid_request');
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MAX_CONCURRENCY)
    refuse(
      `concurrency must be a whole number from 1 to ${MAX_CONCURRENCY}, not ${JSON.stringify(concurrency)}.`,
    );
  if (typeof model === 'string')
    refuse("model is a client, such as anthropic(). Give a model's name as modelName.");
  if (modelName !== undefined) {
    if (typeof modelName !== 'string' || modelName.trim() === '') refuse("The model's name is empty.");
    if (offline) refuse(`An offline evaluation asks no model, so it cannot try ${modelName}.`);
    if (subject.modelSteps === 0)
      refuse(`"${subject.step ?? subject.name}" has no model step, so it cannot try ${modelName}.`);
  }
  return { usd: toLimits(budget, undefined, 'invalid_request').usd ?? Infinity, concurrency };
}

/** `cause` is undefined for an interruption. */
function whyStopped(cause: unknown, progress: Progress, limit: number, isCached: boolean): unknown {
  if (cause !== undefined && !(cause instanceof OutOfBudget)) return cause;
  const { done, total, usd } = progress;
  const why = cause
    ? `ran out of budget after ${done} of ${total} trials, and has no result. ${cause.message}, and $${usd} of $${limit} is spent.`
    : `was interrupted after ${done} of ${total} trials, and has no result.`;
  const fix = [
    isCached && 'The answers so far are kept, and free when you run it again.',
    cause && 'Raise its budget to finish in one go.',
  ];
  return new KeelsonError(
    'evaluation_incomplete',
    [`The evaluation ${why}`, ...fix].filter(Boolean).join(' '),
    {
      details: { reason: cause ? 'budget' : 'interrupted', ...progress },
    },
  );
}
