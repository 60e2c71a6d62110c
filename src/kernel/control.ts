import type { CancelOptions } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import type { Place } from '../core/run.ts';
import type { CancelEvent } from '../core/workflow.ts';
import { adoptEffects } from './adopt-effects.ts';
import { frameHandles, recordEndedSteps, sendToFrame } from './frames.ts';
import { endRun, stateOf, stopSteps, suspendRun } from './stop.ts';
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
  const hasPast = run.retriedAt !== undefined || run.forkedFrom !== undefined;
  if (run.stopped?.awaitsTurn && hasPast && !force && handlesCancel(tx)) {
    throw new KeelsonError(
      'invalid_request',
      `Run ${run.id} waits for its turn after a ${run.retriedAt === undefined ? 'fork' : 'retry'}, so its chart cannot undo what it did. Cancel it when it has its turn, or with force.`,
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
  // A targetless handler, or one in a single region, would leave steps running.
  stopSteps(tx, Object.values(root.invoked));
  recordEndedSteps(tx, 0, tx.workflow);
}

/** A finished run needs no chart, so it stops being stranded. */
function endStranded(tx: Transaction): void {
  tx.run.stranded = undefined;
  endRun(tx, null);
  adoptEffects(tx);
}

/** Only an explicit handler compensates; a wildcard that happens to match does not. */
function handlesCancel({ workflow }: Transaction): boolean {
  return workflow.chart.transitions.some(
    ({ trigger }) => trigger.type === 'event' && trigger.event === 'keelson.cancel',
  );
}

/** A run that is stopped already keeps its own reason. */
export function halt(tx: Transaction, failure: Failure, suspends?: Place): void {
  if (tx.run.stopped) return;
  if (suspends) return suspendRun(tx, { ...failure, ...suspends });
  tx.run.stranded = undefined;
  endRun(tx, { ...failure, state: stateOf(tx.frames.find(0)) });
}
