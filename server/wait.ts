import type { z } from 'zod';
import type { Run } from '../src/core/run.ts';
import type { WaitQuery } from './schemas/requests.ts';
import type { Call } from './service.ts';

/** A run as a caller sees it. `withheld` says that its data was left out, for want of the scope `read`. */
export type ShownRun = Run & { readonly withheld?: true };

/** Does `act`, and gives as much of its run as the caller may see: at once, or as `?wait=` asks. */
export async function actAndWait(
  call: Call,
  query: z.output<typeof WaitQuery>,
  act: () => Promise<Run>,
): Promise<ShownRun> {
  return shownTo(call, await waited(call, query, act));
}

export function shownTo({ caller }: Call, run: Run): ShownRun {
  return caller.scopes.includes('read') ? run : withoutData(run);
}

/** Otherwise an action that changes nothing, such as a repeated cancel, would be a way to read any run. */
function withoutData(run: Run): ShownRun {
  const message = 'Reading this needs the scope read.';
  return {
    ...run,
    withheld: true,
    labels: [],
    input: null,
    context: null,
    output: null,
    evidence: [],
    failures: [],
    unseen: run.unseen && [],
    error: run.error && { code: run.error.code, state: run.error.state, message },
    waitingFor: run.waitingFor.map((wait) =>
      wait.type === 'migration' ? { ...wait, reason: message } : wait,
    ),
  };
}

async function waited(
  { service, caller, signal }: Call,
  { wait, until }: z.output<typeof WaitQuery>,
  act: () => Promise<Run>,
): Promise<Run> {
  if (!wait) return act();
  // Taken first, so that a refusal changes nothing.
  const hold = service.holdEngine(signal);
  try {
    const run = await act();
    if (run.status === 'done') return run;
    // The act is durable, so its reply is a success even when the wait is cut short.
    return await service
      .engineFor(caller)
      .wait(run.id, { until, timeout: wait * 1000, signal: hold.signal })
      .catch(() => service.engineFor(caller).get(run.id))
      .catch(() => run);
  } finally {
    hold.release();
  }
}
