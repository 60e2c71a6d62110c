import type { Host } from './host.ts';
import { MESSAGE_SIGNAL, type RunMessage } from './protocol.ts';
import { type TaskPayload, taskPayload } from './revision-builder.ts';

const FIRST_PAUSE_MS = 10;
const MAX_PAUSE_MS = 1000;
// A worker of an earlier Keelson drops the message, so the answer may never come.
const PATIENCE_MS = 10_000;

/**
 * Write-ahead for a queued task: tells its run that it is launched, and waits until that is committed. Gives the task
 * as it is then, or undefined if it must not begin. A signal, because Temporal allows an execution few updates.
 */
export async function commitLaunch(
  host: Host,
  { run, task }: TaskPayload,
  unwanted: () => boolean,
): Promise<TaskPayload | undefined> {
  const target = host.target(run.id);
  const message: RunMessage = { type: 'launched', task: task.id };
  // If it fails it may still have arrived, and the history tells.
  await host.server
    .call(({ workflow }) => workflow.getHandle(target.workflowId).signal(MESSAGE_SIGNAL, message))
    .catch(() => {});
  let pause = FIRST_PAUSE_MS;
  for (let waited = 0; waited < PATIENCE_MS; waited += pause, pause = Math.min(1.5 * pause, MAX_PAUSE_MS)) {
    await host.sleep(pause);
    if (unwanted() || host.closing.signal.aborted) break;
    const latest = await host.history.latest(target).catch(() => undefined);
    const payload = latest && taskPayload(latest.doc, task.id);
    if (latest && !payload?.task.queued) return payload;
  }
  return undefined;
}
