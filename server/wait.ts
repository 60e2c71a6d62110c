import type { Context } from 'hono';
import type { z } from 'zod';
import type { Run } from '../src/core/run.ts';
import { engineOf, type Env } from './operation.ts';
import type { WaitQuery } from './schemas/requests.ts';

/** A run as a caller sees it. `withheld` says that its data was left out, for want of the scope `read`. */
export type ShownRun = Run & { readonly withheld?: true };

/** Does `act`, and gives as much of its run as the caller may see: at once, or as `?wait=` asks. */
export async function actAndWait(
  c: Context<Env>,
  query: z.output<typeof WaitQuery>,
  act: () => Promise<Run>,
): Promise<ShownRun> {
  return shownTo(c, await waited(c, query, act));
}

export function shownTo<Routes extends Env>(c: Context<Routes>, run: Run): ShownRun {
  return c.get('keelsonCaller').scopes.includes('read') ? run : withoutData(run);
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
  c: Context<Env>,
  { wait, until }: z.output<typeof WaitQuery>,
  act: () => Promise<Run>,
): Promise<Run> {
  if (!wait) return act();
  const service = c.get('keelson');
  // Taken first, so that a refusal changes nothing.
  const hold = service.holdEngine(c.req.raw.signal);
  try {
    const run = await act();
    if (run.status === 'done') return run;
    // The act is durable, so its reply is a success even when the wait is cut short.
    return await engineOf(c)
      .wait(run.id, { until, timeout: wait * 1000, signal: hold.signal })
      .catch(() => engineOf(c).get(run.id))
      .catch(() => run);
  } finally {
    hold.release();
  }
}
