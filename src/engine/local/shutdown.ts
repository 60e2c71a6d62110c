import { needsGrace } from '../../kernel/view.ts';
import type { Host } from './host.ts';
import { allIdle, type WaitGroup } from './wait-group.ts';
import type { Worker } from './worker.ts';

// How long the last commits may take, once the grace is over.
const LAST_COMMITS_MS = 5000;

/** Graceful shutdown: lets effects and hooks finish within `grace`, and gives up ownership of every run. */
export async function drain(host: Host, worker: Worker, grace: number): Promise<void> {
  const within = (ms: number, work: Promise<unknown>): Promise<unknown> =>
    new Promise((resolve) => {
      const cancel = host.after(ms, () => resolve(undefined));
      void work.then(resolve).finally(cancel);
    });
  const finishing: WaitGroup[] = [host.io, worker.effects, worker.hooks.calls, worker.writer.retries];

  host.models.hurry();
  interrupt(worker, false);
  worker.refreshOwned();
  await within(grace, allIdle(...finishing));
  interrupt(worker, true);
  await within(LAST_COMMITS_MS, allIdle(host.io));
}

/** Aborts running tasks, and reports them to the kernel as interrupted, which does not count as a crash. */
function interrupt(worker: Worker, effectsToo: boolean): void {
  for (const cached of worker.writer.cache.values()) {
    const running = [...cached.attempts.values()].filter(
      ({ task, finished, discarded }) => !finished && !discarded && (effectsToo || !needsGrace(task)),
    );
    if (running.length === 0) continue;
    // They stay in `attempts` until this is committed, so that they are not mistaken for crashed tasks.
    for (const attempt of running) {
      attempt.discarded = true;
      attempt.abort();
    }
    const tasks = running.map(({ task }) => task.id);
    worker.writer.submit(cached.id, {
      retryOnOutage: true,
      apply: (builder, at) =>
        builder.ownedHere ? builder.apply({ type: 'interrupted', tasks, crashed: false }, at) : undefined,
    });
  }
}
