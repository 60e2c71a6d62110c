import { type Data, equal } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import { asEnded, functionStep, validOutput } from '../../core/function-step.ts';
import type { Entry } from '../../core/log.ts';
import { memoize } from '../../core/memoize.ts';
import { type Ended, failed, type Step, type StepFunction, succeeded, type Traits } from '../../core/step.ts';
import type { Workflow } from '../../core/workflow.ts';
import { advance } from '../../kernel/advance.ts';
import type { Change, Input, Refusal } from '../../kernel/input.ts';
import { scopeOf, stepOf } from '../../kernel/lookup.ts';
import type { RunState } from '../../kernel/state.ts';
import { innermost, isOpenAsk, isWork, isWorking } from '../../kernel/view.ts';
import { placeLabel } from '../../core/run.ts';
import type { Act, End, Progress, Target } from '../types.ts';
import { forAnySigners, nextSigner } from './signers.ts';

/** When every path begins, in the search and on a test's clock. */
export const START = Date.UTC(2030, 0, 1);

/** The workflow with steps that do nothing, for `startRun` and `applyMove`. */
export function withInertSteps(workflow: Workflow): Workflow {
  return withStandIns(workflow, () => () => failed('step_failed', 'Only moves give results here.'));
}

export function startRun(workflow: Workflow, input: Data, tracksSources = false): Change | Refusal {
  return advance(
    workflow,
    undefined,
    { type: 'start', id: 'path', input },
    { now: START, prices: {}, labels: tracksSources },
  );
}

/** Makes one move on the kernel. To approve is to give all the signatures that are needed. The custom actions in the change are never run. */
export function applyMove(
  workflow: Workflow,
  run: RunState,
  act: Act,
  tracksSources = false,
): Change | Refusal {
  const now = run.updatedAt + (act.type === 'time' ? act.ms : 0);
  const input = inputFor(workflow, run, act);
  if ('refused' in input) return input;
  const change = advance(workflow, run, input, { now, prices: {}, labels: tracksSources });
  if ('refused' in change || act.type !== 'approve' || !needsSignature(change.log)) return change;
  const rest = applyMove(workflow, change.run, { ...act, value: undefined }, tracksSources);
  return 'refused' in rest ? rest : { ...rest, log: [...change.log, ...rest.log] };
}

/** Whether the decision that made these entries was a signature, and not the last. */
function needsSignature(log: readonly Entry[]): boolean {
  return log.some(({ type }) => type === 'approval.signed');
}

function inputFor(workflow: Workflow, run: RunState, act: Act): Input | Refusal {
  if (act.type === 'time') return { type: 'tick' };
  if (act.type === 'cancel') return { type: 'cancel' };
  if (act.type === 'event') return { type: 'event', event: act.event };

  const decides = act.type === 'approve' || act.type === 'reject';
  for (const task of Object.values(run.tasks)) {
    const invocation = run.invocations[task.owner];
    if (!invocation || !isAt(invocation, act) || !(decides ? isOpenAsk(task) : isWork(task))) continue;
    if (!decides)
      return { type: 'result', task: task.id, result: resultOf(stepOf(workflow, invocation).traits, act) };
    const value = act.type === 'approve' ? act.value : undefined;
    const by = nextSigner(task.command.type === 'ask' ? task.command.signedBy : []);
    return { type: 'decision', task: task.id, decision: act.type, by, value, comment: act.comment };
  }
  const message = `"${placeLabel(act)}" is not waiting for ${decides ? 'a decision' : 'a result'} at this point.`;
  return { refused: new KeelsonError('invalid_request', message) };
}

export function isAt(a: Target, b: Target): boolean {
  return a.state === b.state && a.step === b.step && equal(a.item ?? [], b.item ?? []);
}

export function resultOf(traits: Traits, act: Extract<Act, { type: 'output' | 'error' | 'auto' }>): Ended {
  if (act.type === 'error') return { type: 'failure', failure: act.error };
  return act.type === 'auto' ? succeeded(act.approves) : validOutput(traits.output, act.output);
}

export function takenIn(log: readonly Entry[]): string[] {
  return log.flatMap((entry) =>
    entry.type === 'transition' ? entry.taken.map((id) => entry.scope + id) : [],
  );
}

export function progressOf({ run, log }: Change): Progress {
  const states = Object.values(run.frames).flatMap(({ route, position }) =>
    innermost(position.active).map((path) => scopeOf(route) + path),
  );
  return { taken: takenIn(log), states: [...new Set(states)] };
}

export function endOf(run: RunState): End {
  const working = isWorking(run);
  return {
    status: run.ended ? 'done' : working ? 'running' : 'waiting',
    state: innermost(run.frames[0]?.position.active ?? []).join(', '),
    outcome: run.ended?.outcome ?? null,
    error: run.stopped?.error?.code ?? null,
  };
}

/**
 * A step that is one call of `run`. Its traits stay, so grants, evidence and `maxVisits` are real, but it
 * has one attempt and no fallback. An approval keeps its reducer, and `run` takes the place of `auto`.
 */
export function standIn(step: Step, run: StepFunction): Step {
  const traits = { ...step.traits, retries: 0, fallback: undefined };
  if (traits.approval) return { ...step, traits, functions: { auto: run } };
  const plain = functionStep({ ...traits, timeout: undefined, child: undefined, fanOut: undefined }, run);
  // The gate's own code does not run, so it counts as reading all that it is shown.
  return { ...plain, resume: (_state, _slot, result) => ({ ...asEnded(result), read: true }) };
}

/** Whether a step does work of its own, rather than run other steps. */
export function isLeaf({ traits }: Step): boolean {
  return !traits.child && !traits.fanOut;
}

/** The workflow with each step replaced, and no schedule. `replace` is memoized. */
export function withSteps(workflow: Workflow, replace: (step: Step, name: string) => Step): Workflow {
  const known = new WeakMap<Step, Map<string, Step>>();
  const substitute = (step: Step, name: string): Step => {
    const byName = memoize(known, step, () => new Map<string, Step>());
    return memoize(byName, name, () => replace(step, name));
  };
  return { ...workflow, schedule: undefined, substitute };
}

/**
 * The workflow as paths see it: `run` stands in for every step. A path lets days pass while a step runs,
 * to reach an `after`, and calls no model, so the limits on time and money are lifted. It is the only run, so it waits
 * for no turn, and `already_applied` is a result like any other.
 */
export function withStandIns(workflow: Workflow, run: (step: Step) => StepFunction): Workflow {
  const limits = { ...workflow.limits, time: null, usd: null };
  return withSteps({ ...workflow, limits, concurrency: undefined }, (step) => {
    const traits = { ...step.traits, signing: forAnySigners(step.traits.signing) };
    return isLeaf(step) ? standIn({ ...step, traits }, run(step)) : step;
  });
}
