import type { Context } from 'hono';
import type { z } from 'zod';
import type { Run } from '../src/core/run.ts';
import type { Env } from './operation.ts';
import type { WaitQuery } from './schemas/requests.ts';

/** Does `act`, and gives its run: at once, or as `?wait=` asks. */
export async function actAndWait(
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
    return await service.engine
      .wait(run.id, { until, timeout: wait * 1000, signal: hold.signal })
      .catch(() => service.engine.get(run.id))
      .catch(() => run);
  } finally {
    hold.release();
  }
}
