import { callWithinAMinute } from '../callback.ts';
import { engineClosed } from '../requests.ts';
import { RECHECK_MS, type Scheduled, Scheduler, type SchedulerHost } from '../scheduler.ts';
import type { Host } from './host.ts';

/** A scheduler that keeps its state in the store. */
export function storeScheduler(host: Host, runs: Pick<SchedulerHost, 'start' | 'get'>): Scheduler {
  return new Scheduler({
    ...runs,
    catalog: host.catalog,
    logger: host.options.logger,
    now: () => host.now(),
    isOpen: () => host.phase === 'open',
    async callInput(input) {
      // Meanwhile the tick is the user's code, not the engine's I/O, which a shutdown waits for.
      host.io.done();
      try {
        return await host.userCode.track(callWithinAMinute('Its input', input, host));
      } finally {
        host.io.add();
      }
    },
    read: (workflow) => host.store.item(`schedule:${workflow}`),
    async write(workflow, item) {
      if (host.phase === 'stopped') throw engineClosed();
      return host.store.putItem(`schedule:${workflow}`, item);
    },
    find: (workflow, key) => host.store.find(workflow, key),
  });
}

/** Sets an alarm for each schedule's next tick. */
export function startSchedules(host: Host, scheduler: Scheduler): void {
  function tick(scheduled: Scheduled): void {
    if (host.phase !== 'open') return;
    host.background(`The schedule of "${scheduled.workflow.name}" failed`, async () => {
      const began = host.now();
      let behind = true;
      try {
        behind = await scheduler.catchUp(scheduled);
      } finally {
        // If the clock was set back meanwhile, the tick that woke it is still to come.
        const next = scheduled.ticks.after(Math.min(began, host.now())) ?? Infinity;
        const pause = Math.min(next - host.now(), behind ? RECHECK_MS : Infinity);
        if (pause < Infinity) host.after(pause, () => tick(scheduled), behind && pause === RECHECK_MS);
      }
    });
  }
  for (const scheduled of scheduler.all()) tick(scheduled);
}
