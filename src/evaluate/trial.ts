import { isWithin } from '../core/chart.ts';
import { type Data, isRecord } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import type { Miss, TrialResult } from '../core/evaluation-report.ts';
import { type Failure, type FailureCode, OUTAGES } from '../core/failure.ts';
import type { Step } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';
import { withSteps } from '../explore/moves/replay.ts';
import { nextSigner } from '../explore/moves/signers.ts';
import { readLog } from '../history/invocations.ts';
import { stepWorkflow } from '../history/one-step.ts';
import { type Finished, runOnce, type Setting } from '../run-once.ts';
import { type Calls, OutOfBudget } from './calls.ts';
import type { Case } from './cases/case.ts';
import { cut, missOf, type Scorer, shown } from './scores.ts';
import { forEvaluation, type Subject } from './subject.ts';
import type { Trial } from './types.ts';

/** What the trials of one evaluation share. */
type Shared = Pick<Setting, 'deps' | 'prices' | 'offline'> & {
  readonly signal: AbortSignal;
  readonly subject: Subject;
  readonly scorers: readonly Scorer[];
  readonly calls: Calls;
  readonly modelName: string | undefined;
  /** Collects the models that the subject asked. */
  readonly models: Set<string>;
};

type Problem = NonNullable<TrialResult['error']>;
type Answer = { readonly output: Data } | { readonly error: Problem };

/** The names of all that a case is held to. */
export function checksOf({ expectations, state }: Case, scorers: readonly Scorer[]): string[] {
  const names = [...expectations, ...scorers].map(({ name }) => name);
  return state === undefined ? names : ['(state)', ...names];
}

/** Runs a case once, and grades it. Throws only for what stops the whole evaluation. */
export async function runTrial(given: Case, trial: number, shared: Shared): Promise<TrialResult> {
  const { subject } = shared;
  const { workflow, input } = subject.forTrial(given, shared.modelName);
  // The types of a trial's values are the user's word.
  const typedInput = given.parsedInput as Trial['input'];
  const { decide } = subject;
  const finished = await run(
    workflow,
    input,
    [given.cacheKey, trial],
    shared,
    decide && ((approval) => decide(approval, typedInput)),
  );
  const { log, ms } = finished;
  for (const entry of log) if (entry.type === 'model.called') shared.models.add(entry.model);
  const fallback = log.some(({ type }) => type === 'step.fallback') && { fallback: true as const };
  const used = { usd: finished.run.usage.usd, ms, ...fallback };
  const broken = ({ code, message }: Problem): TrialResult => ({
    pass: false,
    misses: [],
    error: { code, message: cut(message) },
    ...used,
  });

  const answer =
    subject.step === null ? workflowAnswer(finished, given) : stepAnswer(finished, subject.isGate);
  if ('error' in answer) return broken(answer.error);
  const { output } = answer;
  const misses = given.expectations.flatMap((each) => missOf(each, output) ?? []);
  const { state, states } = finished.run;
  if (given.state !== undefined && !states.some((path) => isWithin(path, given.state ?? '')))
    misses.unshift({ name: '(state)', expected: shown(given.state), actual: shown(state) });

  const seen = { input: typedInput, output, expected: given.expected ?? {}, run: finished.run, log } as Trial;
  for (const scorer of shared.scorers) {
    const scored =
      'run' in scorer
        ? await callScore(scorer.run, seen)
        : await askGate(scorer.gate, workflow, seen, [given.cacheKey, trial, scorer.name], shared);
    if ('error' in scored)
      return broken({ ...scored.error, message: `The score "${scorer.name}": ${scored.error.message}` });
    const miss = missIn(scorer.name, scored.output);
    if (miss) misses.push(miss);
  }
  return { pass: misses.length === 0, misses, ...used };
}

async function run(
  workflow: Workflow,
  input: Data,
  key: readonly (string | number)[],
  { calls, deps, prices, offline, signal }: Shared,
  decision: NonNullable<Setting['decide']> = () => ({ decision: 'approve' }),
): Promise<Finished & { readonly ms: number }> {
  const model = calls.modelFor(key);
  // The first person decides, and any others confirm: each edit would void the signatures before it.
  const decide: Setting['decide'] = (approval) => ({
    ...(approval.signedBy.length === 0 ? decision(approval) : { decision: 'approve' }),
    by: nextSigner(approval.signedBy),
  });
  const finished = await runOnce(workflow, input, { deps, prices, offline, signal, model, decide });
  // Its time ran out in line for the budget, which says nothing about the model.
  if (
    model.waited &&
    finished.log.some((entry) => entry.type === 'model.failed' && entry.reason === 'abandoned')
  )
    throw new OutOfBudget('A step timed out while its call waited for room beside the others');
  return { ...finished, ms: model.ms };
}

/**
 * A model step that failed, though an `onError` may have gone on, or a provider that did not answer, though a fallback
 * may have. A fallback after a poor answer is part of the step, and the report counts those.
 */
function modelFailure({ log }: Finished): Failure | undefined {
  const failures = readLog(log).all.flatMap(({ traits, entries }) =>
    entries.flatMap((entry) => {
      if (entry.type === 'step.fallback') return OUTAGES.includes(entry.error.code) ? entry.error : [];
      return traits.model && entry.type === 'step.failed' && !VERDICTS.includes(entry.error.code)
        ? entry.error
        : [];
    }),
  );
  return failures[0];
}

/** These say something of the work or the chart, and not that a model gave no answer. */
const VERDICTS: readonly FailureCode[] = ['check_failed', 'invalid_input', 'visit_limit'];

function stepAnswer(finished: Finished, isGate: boolean): Answer {
  const { run: ran, log } = finished;
  const error = modelFailure(finished) ?? ran.error;
  if (isGate && error?.code === 'check_failed') return { output: { pass: false, reason: error.message } };
  if (error) return { error };
  const last = log.findLast((entry) => entry.type === 'step.finished');
  if (ran.status !== 'done' || !last) return { error: stillWaiting(finished) };
  return { output: isGate ? { pass: true } : last.output };
}

/** A run that did not end well passes only if its case names the state, as one for a refusal would. */
function workflowAnswer(finished: Finished, { state }: Case): Answer {
  const { run: ran } = finished;
  const error = modelFailure(finished) ?? ran.error;
  if (error) return { error };
  if (state !== undefined) return { output: ran.output };
  if (ran.status !== 'done') return { error: stillWaiting(finished) };
  if (ran.outcome !== 'failed' && ran.outcome !== 'incomplete') return { output: ran.output };
  const message = `The run ended ${ran.outcome} in "${ran.state}". If it should, give the case that state.`;
  return { error: { code: 'failed_state', message } };
}

function stillWaiting({ run: { state, waitingFor } }: Finished): Problem {
  const what = [
    ...new Set(waitingFor.map((wait) => (wait.type === 'event' ? wait.event : `a ${wait.type}`))),
  ];
  return { code: 'stuck', message: `The run waits in "${state}" for ${what.join(' or ')}.` };
}

async function callScore(score: (trial: Trial) => unknown, trial: Trial): Promise<Answer> {
  try {
    const given = await score(trial);
    if (typeof given === 'boolean') return { output: { pass: given } };
    if (isRecord(given) && typeof given.pass === 'boolean') return { output: given };
    return { error: { code: 'invalid_output', message: 'it must give true, false or { pass, reason }.' } };
  } catch (error) {
    return { error: { code: 'step_failed', message: messageOf(error) } };
  }
}

async function askGate(
  gate: Step,
  subject: Workflow,
  { input, output, expected }: Trial,
  key: readonly (string | number)[],
  shared: Shared,
): Promise<Answer> {
  // The workflow's budget is for its own steps.
  const limits = { usd: null, modelCalls: null, steps: null, tokens: null, time: subject.limits.time };
  const alone = stepWorkflow({ ...subject, limits }, gate);
  const workflow = withSteps(alone, (step) => forEvaluation(step, undefined));
  return stepAnswer(await run(workflow, { input, output, expected }, key, shared), true);
}

function missIn(name: string, verdict: Data): Miss | undefined {
  const { pass, reason } = isRecord(verdict) ? verdict : {};
  return pass === true ? undefined : { name, ...(typeof reason === 'string' && { reason: cut(reason) }) };
}
