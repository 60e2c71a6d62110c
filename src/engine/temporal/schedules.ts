import { randomUUID } from 'node:crypto';
import type { Client, ScheduleDescription } from '@temporalio/client';
import type { Item } from '../../core/store.ts';
import { view } from '../../kernel/view.ts';
import { callWithinAMinute } from '../callback.ts';
import { engineClosed } from '../requests.ts';
import { RECHECK_MS, type Scheduled, Scheduler } from '../scheduler.ts';
import { upcoming } from '../ticks.ts';
import { starting } from '../creation.ts';
import type { Host } from './host.ts';
import { STATUS } from './server.ts';
import { createRun } from './writer.ts';

/** The argument of the workflow that a Temporal schedule starts. It is also where the scheduler keeps its state. */
type TickArgs = Item & { readonly workflow: string };

type RawSchedule = NonNullable<Parameters<Client['workflowService']['updateSchedule']>[0]['schedule']>;
type Calendar = NonNullable<NonNullable<RawSchedule['spec']>['structuredCalendar']>[number];

const LISTED_TICKS = 20;
// Temporal takes no later year in a calendar.
const LAST_TIME = Date.UTC(2100, 0);
// The overlap policy: while one tick is being processed, Temporal buffers one more.
const BUFFER_ONE = 2;

/**
 * A Temporal schedule provides the timer, the pause flag and the storage; the shared `Scheduler` decides what a
 * tick starts. Temporal interprets cron, time zones and daylight saving differently, so it is given the next ticks
 * as explicit dates. Each tick extends that list, so a schedule that was removed from the code runs out.
 */
export class Schedules {
  readonly scheduler: Scheduler;
  readonly #host: Host;

  constructor(host: Host) {
    this.#host = host;
    this.scheduler = new Scheduler({
      catalog: host.catalog,
      logger: host.options.logger,
      now: () => host.now(),
      isOpen: () => !host.closing.signal.aborted,
      callInput: (input) => this.#callInput(input),
      read: async (workflow) => itemOf(await this.#describe(workflow)),
      write: (workflow, item) => this.#write(workflow, item),
      find: async (workflow, key) => (await host.history.find(host.target(`${workflow}:${key}`)))?.doc.run.id,
      start: async (workflow, input, key, scheduledAt) =>
        view(await createRun(host, workflow, starting(input, host.options, { key, scheduledAt }))),
      get: async (id) => view((await host.history.latest(host.target(id))).doc.run),
    });
  }

  /** Creates, updates and refills Temporal's schedules, and processes a tick that fired early by this clock. */
  async sync(): Promise<void> {
    const sync = async (scheduled: Scheduled): Promise<void> => {
      await this.scheduler.catchUp(scheduled);
      const { name } = scheduled.workflow;
      const described = await this.#describe(name);
      const item = itemOf(described);
      const exhausted = described?.info.nextActionTimes.length === 0 && !described.state.paused;
      if (item && exhausted) await this.#write(name, { ...item, revision: item.revision + 1 });
    };
    await Promise.all(this.scheduler.all().map(sync));
  }

  /** Processes every due tick, waiting for earlier runs where the overlap policy requires it. */
  async catchUp(name: string): Promise<void> {
    const host = this.#host;
    const scheduled = this.scheduler.all().find(({ workflow }) => workflow.name === name);
    if (!scheduled) return;
    while (await this.scheduler.catchUp(scheduled)) await host.sleep(RECHECK_MS);
    // Temporal then gives the tick to another worker.
    if (host.closing.signal.aborted) throw engineClosed();
  }

  /** Closing ends the wait, and leaves the tick to another worker. */
  #callInput(input: () => unknown): Promise<unknown> {
    const { closing, options } = this.#host;
    const over = new AbortController();
    const after = (ms: number, wake: () => void): (() => void) => {
      const cancel = options.clock.after(ms, wake);
      over.signal.addEventListener('abort', cancel);
      return cancel;
    };
    return new Promise((resolve, reject) => {
      if (closing.signal.aborted) throw engineClosed();
      closing.signal.addEventListener('abort', () => reject(engineClosed()), { signal: over.signal });
      callWithinAMinute('Its input', input, { after }).then(resolve, reject);
    }).finally(() => over.abort());
  }

  #id(workflow: string): string {
    return `keelson-schedule/${this.#host.settings.taskQueue}/${workflow}`;
  }

  #describe(workflow: string): Promise<ScheduleDescription | undefined> {
    return this.#host.server.unless(STATUS.notFound, ({ schedule }) =>
      schedule.getHandle(this.#id(workflow)).describe(),
    );
  }

  async #write(workflow: string, item: Item): Promise<boolean> {
    const { server, settings, catalog } = this.#host;
    const { namespace, taskQueue } = settings;
    const scheduleId = this.#id(workflow);
    const before = await this.#describe(workflow);
    if ((itemOf(before)?.revision ?? 0) !== item.revision - 1) return false;

    const ticks = catalog.ticks(workflow);
    const times = ticks ? upcoming(ticks, this.#host.now(), LISTED_TICKS) : [];
    const args: TickArgs = { ...item, workflow };
    const { paused }: { paused: boolean } = JSON.parse(item.body);
    const schedule: RawSchedule = {
      spec: { structuredCalendar: times.filter((time) => time < LAST_TIME).map(toCalendar) },
      action: {
        startWorkflow: {
          workflowId: scheduleId,
          workflowType: { name: 'keelsonTick' },
          taskQueue: { name: taskQueue },
          input: {
            payloads: [
              this.#host.settings.codec.encrypt({
                metadata: { encoding: Buffer.from('json/plain') },
                data: Buffer.from(JSON.stringify(args)),
              }),
            ],
          },
        },
      },
      policies: { overlapPolicy: BUFFER_ONE },
      state: { paused },
    };
    // The SDK's own update would overwrite a change that came in between, such as a pause.
    const request = { namespace, scheduleId, schedule, requestId: randomUUID() };
    await server.unless<unknown>(STATUS.exists, ({ workflowService }) =>
      before
        ? workflowService.updateSchedule({ ...request, conflictToken: before.raw.conflictToken })
        : workflowService.createSchedule(request),
    );
    // Temporal does not say when it drops an update for such a conflict.
    const after = itemOf(await this.#describe(workflow));
    return after?.revision === item.revision && after.body === item.body;
  }
}

/** A pause made in Temporal's own UI counts too. */
function itemOf(described: ScheduleDescription | undefined): Item | undefined {
  // Only `#write` sets this argument.
  const args = described?.action.args?.[0] as TickArgs | undefined;
  if (!described || !args) return undefined;
  return {
    revision: args.revision,
    body: JSON.stringify({ ...JSON.parse(args.body), paused: described.state.paused }),
  };
}

function toCalendar(time: number): Calendar {
  const date = new Date(time);
  const only = (value: number): { start: number; end: number }[] => [{ start: value, end: value }];
  return {
    year: only(date.getUTCFullYear()),
    month: only(date.getUTCMonth() + 1),
    dayOfMonth: only(date.getUTCDate()),
    dayOfWeek: [{ start: 0, end: 6 }],
    hour: only(date.getUTCHours()),
    minute: only(date.getUTCMinutes()),
    second: only(date.getUTCSeconds()),
  };
}
