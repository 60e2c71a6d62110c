import type { Host } from './host.ts';
import { MESSAGE_SIGNAL, type RunMessage } from './protocol.ts';
import { type TaskPayload, taskPayload } from './revision-builder.ts';

const FIRST_PAUSE_MS = 15;
const MAX_PAUSE_MS = 250;
// A worker of an earlier Keelson drops the message, so the answer may never come.
const PATIENCE_MS = 10_000;

type Waiter = {
  readonly task: number;
  readonly unwanted: () => boolean;
  readonly resolve: (launched: TaskPayload | undefined) => void;
  signalledAt?: number;
};

/**
 * Write-ahead for queued tasks: tells a run of their launch, and waits until that is committed. It uses a signal,
 * because Temporal allows an execution few updates. The tasks of one run share their signals and reads.
 */
export class Launcher {
  readonly #host: Host;
  readonly #byRun = new Map<string, Set<Waiter>>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Gives the task as it is once launched, or undefined if it must not begin. */
  launch({ run, task }: TaskPayload, unwanted: () => boolean): Promise<TaskPayload | undefined> {
    return new Promise((resolve) => {
      const waiter = { task: task.id, unwanted, resolve };
      const waiters = this.#byRun.get(run.id);
      if (waiters) waiters.add(waiter);
      else void this.#serve(run.id, new Set([waiter]));
    });
  }

  async #serve(runId: string, waiters: Set<Waiter>): Promise<void> {
    const host = this.#host;
    const target = host.target(runId);
    this.#byRun.set(runId, waiters);
    for (let pause = FIRST_PAUSE_MS; waiters.size > 0; pause = Math.min(1.5 * pause, MAX_PAUSE_MS)) {
      await this.#signal(
        target.workflowId,
        [...waiters].filter(({ signalledAt }) => signalledAt === undefined),
      );
      await host.sleep(pause);
      const closing = host.closing.signal.aborted;
      const latest = closing ? undefined : await host.history.latest(target).catch(() => undefined);
      for (const waiter of waiters) {
        const { task, unwanted, resolve, signalledAt = Infinity } = waiter;
        const payload = latest && taskPayload(latest.doc, task);
        if (latest && !payload?.task.queued) resolve(payload);
        else if (closing || unwanted() || performance.now() - signalledAt > PATIENCE_MS) resolve(undefined);
        else continue;
        waiters.delete(waiter);
        pause = FIRST_PAUSE_MS;
      }
    }
    this.#byRun.delete(runId);
  }

  async #signal(workflowId: string, waiters: readonly Waiter[]): Promise<void> {
    if (waiters.length === 0) return;
    for (const waiter of waiters) waiter.signalledAt = performance.now();
    const message: RunMessage = { type: 'launched', tasks: waiters.map(({ task }) => task) };
    // If it fails it may still have arrived, and the history tells.
    await this.#host.server
      .call(({ workflow }) => workflow.getHandle(workflowId).signal(MESSAGE_SIGNAL, message))
      .catch(() => {});
  }
}
