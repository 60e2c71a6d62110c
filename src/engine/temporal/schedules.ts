import { randomUUID } from 'node:crypto';
import type { Client, ScheduleDescription } from '@temporalio/client';
import type { Item } from '../../core/store.ts';
import { view } from '../../kernel/view.ts';
import { engineClosed } from '../requests.ts';
import { RECHECK_MS, type Scheduled, Scheduler } from '../scheduler.ts';
import { upcoming } from '../ticks.ts';
import type { Host } from './host.ts';
import { STATUS } from './server.ts';
import { startRun } from './writer.ts';

/** The argument of the workflow that a Temporal schedule starts. It is also where the scheduler keeps its state. */
type Kept = Item & { readonly workflow: string };

type RawSchedule = NonNullable<Parameters<Client['workflowService']['updateSchedule']>[0]['schedule']>;

const LISTED_TICKS = 20;
// Temporal takes no later year in a calendar.
const LAST_TIME = Date.UTC(2100, 0);
// While one tick is being dealt with, Temporal keeps one more.
const BUFFER_ONE = 2;

/**
 * A Temporal schedule is the alarm, the pause switch and the storage; the engines' one scheduler decides what a
 * tick starts. Temporal reads cron, zones and summer time in its own way, so it is given the next ticks as dates.
 * Each tick renews them, and so a schedule that is gone from the code runs out.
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
      read: async (workflow) => itemOf(await this.#describe(workflow)),
      write: (workflow, item) => this.#write(workflow, item),
      find: async (workflow, key) => (await host.history.find(host.target(`${workflow}:${key}`)))?.doc.run.id,
      start: async (workflow, input, key, scheduledAt) =>
        view(await startRun(host, workflow, input, { key, scheduledAt })),
      get: async (id) => view((await host.history.latest(host.target(id))).doc.run),
    });
  }

  /** Creates new schedules, follows changed ones, renews spent ones, and takes a tick that rang early by this clock. */
  async keep(): Promise<void> {
    const keep = async (scheduled: Scheduled): Promise<void> => {
      await this.scheduler.catchUp(scheduled);
      const { name } = scheduled.workflow;
      const described = await this.#describe(name);
      const item = itemOf(described);
      const spent = described?.info.nextActionTimes.length === 0 && !described.state.paused;
      if (item && spent) await this.#write(name, { ...item, revision: item.revision + 1 });
    };
    await Promise.all(this.scheduler.all().map(keep));
  }

  /** Deals with every tick that is due, however long some must wait for the runs before them. */
  async catchUp(name: string): Promise<void> {
    const host = this.#host;
    const scheduled = this.scheduler.all().find(({ workflow }) => workflow.name === name);
    if (!scheduled) return;
    while (await this.scheduler.catchUp(scheduled)) await host.pause(RECHECK_MS);
    // Temporal then gives the tick to another worker.
    if (host.closing.signal.aborted) throw engineClosed();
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
    const kept: Kept = { ...item, workflow };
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
              { metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(JSON.stringify(kept)) },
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
  const kept = described?.action.args?.[0] as Kept | undefined;
  if (!described || !kept) return undefined;
  return {
    revision: kept.revision,
    body: JSON.stringify({ ...JSON.parse(kept.body), paused: described.state.paused }),
  };
}

function toCalendar(
  time: number,
): NonNullable<NonNullable<RawSchedule['spec']>['structuredCalendar']>[number] {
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
