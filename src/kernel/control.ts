import { toLimits } from '../core/budget.ts';
import type { CancelOptions, RetryOptions } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import type { CancelEvent } from '../core/workflow.ts';
import { adoptEffects } from './adopt-effects.ts';
import { frameHandles, noteEndedSteps, sendToFrame } from './frames.ts';
import { drain } from './jobs.ts';
import { deliverKeptResults, restartDeadlines } from './results.ts';
import { endRun, stateOf, stopSteps } from './stop.ts';
import { releaseTasks } from './tasks.ts';
import type { Transaction } from './transaction.ts';

export function cancel(tx: Transaction, { force = false, reason, by }: CancelOptions): void {
  const { run } = tx;
  if (run.ended) {
    if (run.cancelled) return;
    throw new KeelsonError(
      'run_done',
      `Run ${run.id} is already done (${run.ended.outcome}), so there is nothing to cancel.`,
    );
  }
  if (run.cancelled && (!force || run.stopped)) return;
  if (run.stranded !== undefined && !run.stopped && !force && handlesCancel(tx)) {
    throw new KeelsonError(
      'needs_migration',
      `Run ${run.id} does not fit this code, so its chart cannot undo what it did. Cancel it under code that it fits, or with force.`,
    );
  }

  const root = tx.frames.get(0);
  const message = `Cancelled${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : '.'}`;
  run.cancelled ??= { code: 'cancelled', message, state: stateOf(root) };
  tx.log({ type: 'run.cancelled', force, reason, by });

  const event: CancelEvent = { type: 'keelson.cancel', reason, by };
  const compensates = !force && !tx.paused && handlesCancel(tx) && frameHandles(tx, root, event);
  if (run.stranded !== undefined) return endStranded(tx);
  if (!compensates) return endRun(tx, null);
  sendToFrame(tx, 0, event);
  // A handler that leaves no state, or only one region, stops nothing by itself.
  stopSteps(tx, Object.values(root.invoked));
  noteEndedSteps(tx, 0, tx.workflow);
}

/** A run that is over needs no chart, so it is stranded no more. */
function endStranded(tx: Transaction): void {
  tx.run.stranded = undefined;
  endRun(tx, null);
  adoptEffects(tx);
}

/** A wildcard that happens to match is no plan to compensate. */
function handlesCancel({ workflow }: Transaction): boolean {
  return workflow.chart.transitions.some(
    ({ trigger }) => trigger.type === 'event' && trigger.event === 'keelson.cancel',
  );
}

/** A run that is stopped already keeps its own reason. */
export function halt(tx: Transaction, failure: Failure): void {
  if (tx.run.stopped) return;
  tx.run.stranded = undefined;
  endRun(tx, { ...failure, state: stateOf(tx.frames.find(0)) });
}

export function retry(tx: Transaction, { budget, by }: RetryOptions): void {
  const { run } = tx;
  const pending = run.ended && run.stopped?.pending;
  if (!pending) throw new KeelsonError('not_retryable', `Run ${run.id} cannot be retried: ${whyNot(tx)}`);

  run.limits = toLimits(budget, run.limits, 'invalid_request');
  run.ended = undefined;
  run.stopped = undefined;
  tx.log({ type: 'run.retried', limits: run.limits, by });
  releaseTasks(tx);
  restartDeadlines(tx, true);
  tx.jobs.unshift(...pending);
  drain(tx);
  deliverKeptResults(tx);
}

function whyNot({ run }: Transaction): string {
  if (!run.ended) return 'it is not done.';
  const code = run.stopped?.error?.code;
  const how = code ? `with ${code}` : 'in a final state';
  return `it ended ${how}. Only a run that a step's error or the budget stopped can go on; start a new one.`;
}
