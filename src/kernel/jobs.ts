import { markUncertain } from './effects.ts';
import { deliver } from './frames.ts';
import type { Job } from './state.ts';
import { begin, closeChild } from './steps.ts';
import { endRun, stateOf } from './stop.ts';
import type { Transaction } from './transaction.ts';

// Far above what a chart does between two waits. Charts that send each other events for ever reach it.
const MAX_JOBS = 200_000;

/** Runs the queued jobs in order, until all that is left needs a driver. */
export function drain(tx: Transaction): void {
  for (let count = 0; !tx.paused; count++) {
    const job = tx.jobs.shift();
    if (!job) return;
    if (count < MAX_JOBS) doJob(tx, job);
    else {
      const message = `The chart made ${MAX_JOBS} moves without waiting for anything. Look for events or errors in a circle.`;
      endRun(tx, { code: 'chart_error', message, state: stateOf(tx.frames.find(0)) });
    }
  }
}

function doJob(tx: Transaction, job: Job): void {
  if (job.type === 'send') return deliver(tx, job.frame, job.event, job.taint);
  if (job.type === 'close') return closeChild(tx, job.frame, { value: job.output, taint: job.taint });
  const invocation = tx.pausesAt && tx.invocations.find(job.invocation);
  if (invocation && tx.pausesAt?.(invocation)) {
    tx.run.stopped = { error: null, pending: [job, ...tx.jobs.splice(0)], awaitsTurn: true };
    return;
  }
  begin(tx, job.invocation, job.output);
  if (!job.doubted) return;
  for (const id of tx.invocations.get(job.invocation).tasks)
    markUncertain(tx, tx.tasks.get(id), 'invalid_output');
}
