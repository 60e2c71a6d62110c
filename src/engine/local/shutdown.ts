import { type Activity, allQuiet } from './activity.ts';
import type { Host } from './host.ts';
import type { Worker } from './worker.ts';

// How long the last commits may take, once the grace is over.
const LAST_COMMITS_MS = 5000;

/** Lets effects and hooks finish within `grace`, and hands every run back to the store. */
export async function drain(host: Host, worker: Worker, grace: number): Promise<void> {
  const within = (ms: number, work: Promise<unknown>): Promise<unknown> =>
    new Promise((resolve) => {
      const cancel = host.after(ms, () => resolve(undefined));
      void work.then(resolve).finally(cancel);
    });
  const finishing: Activity[] = [host.chores, worker.effects, worker.hooks.calls, worker.writer.retries];

  interrupt(worker, false);
  worker.lookAtOwned();
  await within(grace, allQuiet(...finishing));
  interrupt(worker, true);
  await within(LAST_COMMITS_MS, allQuiet(host.chores));
}

/** Tells the kernel that tasks were cut off by a shutdown, which is no crash of theirs. */
function interrupt(worker: Worker, effectsToo: boolean): void {
  for (const slot of worker.writer.slots.values()) {
    const cut = [...slot.attempts.values()].filter(
      ({ task, finished, disowned }) => !finished && !disowned && (effectsToo || !task.effect),
    );
    if (cut.length === 0) continue;
    // They stay listed as attempts until this is committed, so that they are not taken for crashed.
    for (const attempt of cut) {
      attempt.disowned = true;
      attempt.abort();
    }
    const tasks = cut.map(({ task }) => task.id);
    worker.writer.submit(slot.id, {
      kept: true,
      apply: (edit, at) =>
        edit.mine ? edit.take({ type: 'interrupted', tasks, crashed: false }, at) : undefined,
    });
  }
}
