import { toLimits } from '../core/budget.ts';
import type { CancelOptions, RetryOptions } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import type { CancelEvent } from '../core/workflow.ts';
import { adoptEffects } from './adopt-effects.ts';
import type { Draft } from './draft.ts';
import { frameHandles, noteEndedSteps, sendToFrame } from './frames.ts';
import { drain } from './jobs.ts';
import { deliverKeptResults, restartDeadlines } from './results.ts';
import { endRun, stateOf, stopSteps } from './stop.ts';
import { releaseTasks } from './tasks.ts';

export function cancel(draft: Draft, { force = false, reason, by }: CancelOptions): void {
  const { run } = draft;
  if (run.ended) {
    if (run.cancelled) return;
    throw new KeelsonError(
      'run_done',
      `Run ${run.id} is already done (${run.ended.outcome}), so there is nothing to cancel.`,
    );
  }
  if (run.cancelled && (!force || run.stopped)) return;
  if (run.stranded !== undefined && !run.stopped && !force && handlesCancel(draft)) {
    throw new KeelsonError(
      'needs_migration',
      `Run ${run.id} does not fit this code, so its chart cannot undo what it did. Cancel it under code that it fits, or with force.`,
    );
  }

  const root = draft.frames.get(0);
  const message = `Cancelled${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : '.'}`;
  run.cancelled ??= { code: 'cancelled', message, state: stateOf(root) };
  draft.log({ type: 'run.cancelled', force, reason, by });

  const event: CancelEvent = { type: 'keelson.cancel', reason, by };
  const compensates = !force && !draft.paused && handlesCancel(draft) && frameHandles(draft, root, event);
  if (run.stranded !== undefined) return endStranded(draft);
  if (!compensates) return endRun(draft, null);
  sendToFrame(draft, 0, event);
  // A handler that leaves no state, or only one region, stops nothing by itself.
  stopSteps(draft, Object.values(root.invoked));
  noteEndedSteps(draft, 0, draft.workflow);
}

/** A run that is over needs no chart, so it is stranded no more. */
function endStranded(draft: Draft): void {
  draft.run.stranded = undefined;
  endRun(draft, null);
  adoptEffects(draft);
}

/** A wildcard that happens to match is no plan to compensate. */
function handlesCancel({ workflow }: Draft): boolean {
  return workflow.chart.transitions.some(
    ({ trigger }) => trigger.type === 'event' && trigger.event === 'keelson.cancel',
  );
}

/** A run that is stopped already keeps its own reason. */
export function halt(draft: Draft, failure: Failure): void {
  if (draft.run.stopped) return;
  draft.run.stranded = undefined;
  endRun(draft, { ...failure, state: stateOf(draft.frames.find(0)) });
}

export function retry(draft: Draft, { budget, by }: RetryOptions): void {
  const { run } = draft;
  const pending = run.ended && run.stopped?.pending;
  if (!pending) throw new KeelsonError('not_retryable', `Run ${run.id} cannot be retried: ${whyNot(draft)}`);

  run.limits = toLimits(budget, run.limits, 'invalid_request');
  run.ended = undefined;
  run.stopped = undefined;
  draft.log({ type: 'run.retried', limits: run.limits, by });
  releaseTasks(draft);
  restartDeadlines(draft, true);
  draft.jobs.unshift(...pending);
  drain(draft);
  deliverKeptResults(draft);
}

function whyNot({ run }: Draft): string {
  if (!run.ended) return 'it is not done.';
  const code = run.stopped?.error?.code;
  const how = code ? `with ${code}` : 'in a final state';
  return `it ended ${how}. Only a run that a step's error or the budget stopped can go on; start a new one.`;
}
