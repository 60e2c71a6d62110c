import type { Draft } from './draft.ts';
import { doubt } from './effects.ts';
import { deliver } from './frames.ts';
import type { Job } from './state.ts';
import { begin, closeChild } from './steps.ts';
import { endRun, stateOf } from './stop.ts';

// Far above what a chart does between two waits. Charts that send each other events for ever reach it.
const MAX_JOBS = 200_000;

/** Does what one input set off, in order, until all that is left needs a driver. */
export function drain(draft: Draft): void {
  for (let count = 0; !draft.paused; count++) {
    const job = draft.jobs.shift();
    if (!job) return;
    if (count < MAX_JOBS) doJob(draft, job);
    else {
      const message = `The chart made ${MAX_JOBS} moves without waiting for anything. Look for events or errors in a circle.`;
      endRun(draft, { code: 'chart_error', message, state: stateOf(draft.frames.find(0)) });
    }
  }
}

function doJob(draft: Draft, job: Job): void {
  if (job.type === 'send') return deliver(draft, job.frame, job.event);
  if (job.type === 'close') return closeChild(draft, job.frame, job.output);
  begin(draft, job.invocation);
  if (!job.doubted) return;
  for (const id of draft.invocations.get(job.invocation).tasks)
    doubt(draft, draft.tasks.get(id), 'invalid_output');
}
