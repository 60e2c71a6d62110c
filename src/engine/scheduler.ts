import { isoTime } from '../core/clock.ts';
import type { ScheduleStatus } from '../core/engine.ts';
import { isKeelsonError, KeelsonError, messageOf } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import type { Run } from '../core/run.ts';
import type { Item } from '../core/store.ts';
import type { Schedule, Workflow } from '../core/workflow.ts';
import type { Catalog } from './catalog.ts';
import { type DueTick, dueTick, tickKey, type Ticks, upcoming } from './ticks.ts';

/** What is stored for a schedule. Every field name here is part of the storage format. */
type State = {
  /** Its cron and zone. Ticks of another pattern were not missed, so a change starts afresh. */
  readonly pattern: string;
  readonly paused: boolean;
  /** Every tick up to this time has been dealt with. */
  readonly handled: number;
  readonly recent: ScheduleStatus['recent'];
  /** Its runs that were not done when last seen, oldest first. */
  readonly open: readonly string[];
  /** Its last run that ended badly, which a retry may yet make `previous`. */
  readonly unsuccessful?: string;
  /** Its last successful run. */
  readonly previous?: string;
};

export type Scheduled = { readonly workflow: Workflow; readonly schedule: Schedule; readonly ticks: Ticks };

/** What the scheduler asks of the engine. */
export type Keeper = {
  readonly catalog: Catalog;
  readonly logger: Logger;
  now(): number;
  isOpen(): boolean;
  /** What is stored for a workflow's schedule. */
  read(workflow: string): Promise<Item | undefined>;
  /** Applies only on top of the revision before. */
  write(workflow: string, item: Item): Promise<boolean>;
  /** The id of the run with this key. */
  find(workflow: string, key: string): Promise<string | undefined>;
  start(workflow: Workflow, input: unknown, key: string, scheduledAt: number): Promise<Run>;
  get(id: string): Promise<Run>;
};

/** How often to look again for a tick that had to be left for later. */
export const RECHECK_MS = 1000;
const RECENT = 20;
const UPCOMING = 5;
const PASSING = new Set(['store_unavailable', 'overloaded', 'engine_closed']);

/** Starts one run for each tick. Any number of processes may: the run's key lets only one through. */
export class Scheduler {
  readonly #keeper: Keeper;
  /** When this process last had no tick due, by workflow. */
  readonly #looked = new Map<string, number>();

  constructor(keeper: Keeper) {
    this.#keeper = keeper;
  }

  statuses(): Promise<ScheduleStatus[]> {
    return Promise.all(this.all().map(async (each) => this.#status(each, (await this.#read(each)).state)));
  }

  /** Ticks that pass during a pause are not made up for. */
  async setPaused(name: string, paused: boolean): Promise<ScheduleStatus> {
    const scheduled = this.all().find(({ workflow }) => workflow.name === name);
    if (!scheduled) {
      throw new KeelsonError(
        'schedule_not_found',
        `No workflow named ${JSON.stringify(name)} has a schedule.`,
      );
    }
    for (;;) {
      const { state, revision } = await this.#read(scheduled);
      if (state.paused === paused) return this.#status(scheduled, state);
      const next = { ...state, paused, handled: Math.max(state.handled, this.#keeper.now()) };
      if (await this.#write(scheduled, next, revision)) return this.#status(scheduled, next);
    }
  }

  all(): Scheduled[] {
    return this.#keeper.catalog.workflows.flatMap((workflow) => {
      const ticks = this.#keeper.catalog.ticks(workflow.name);
      return ticks && workflow.schedule ? { workflow, schedule: workflow.schedule, ticks } : [];
    });
  }

  #status({ workflow, schedule, ticks }: Scheduled, { paused, recent }: State): ScheduleStatus {
    const next = paused ? [] : upcoming(ticks, this.#keeper.now(), UPCOMING).map(isoTime);
    return {
      workflow: workflow.name,
      cron: schedule.cron,
      timezone: schedule.timezone,
      paused,
      next,
      recent,
    };
  }

  /** Deals with every tick that is due. Says whether one had to be left for later. */
  async catchUp(scheduled: Scheduled): Promise<boolean> {
    const keeper = this.#keeper;
    const began = keeper.now();
    while (keeper.isOpen()) {
      const { state, revision, fresh } = await this.#read(scheduled);
      const tick = state.paused
        ? undefined
        : dueTick(scheduled.ticks, scheduled.schedule, state.handled, keeper.now());
      if (!tick && !fresh) {
        this.#looked.set(scheduled.workflow.name, began);
        return false;
      }
      const next = tick ? await this.#fire(scheduled, await this.#settle(state), tick) : state;
      if (!next) return true;
      const [last] = next.recent;
      if ((await this.#write(scheduled, next, revision)) && tick && last?.skipped) {
        const fields = { workflow: scheduled.workflow.name, scheduledAt: last.at, reason: last.skipped };
        keeper.logger.warn(fields, 'A tick of a schedule was skipped');
      }
    }
    return false;
  }

  /** Notes which of its runs have ended. */
  async #settle(state: State): Promise<State> {
    const open: string[] = [];
    let { previous } = state;
    let unsuccessful: string | undefined;
    for (const id of state.unsuccessful ? [state.unsuccessful, ...state.open] : state.open) {
      const run = await this.#find(id);
      if (!run) continue;
      if (run.status !== 'done') open.push(id);
      else if (run.outcome !== 'verified' && run.outcome !== 'unverified') unsuccessful = id;
      else {
        const last = previous === undefined ? undefined : await this.#find(previous);
        if ((last?.scheduledAt ?? '') < (run.scheduledAt ?? '')) previous = id;
      }
    }
    return { ...state, open, unsuccessful, previous };
  }

  /** The state after this tick, or undefined if it must wait. */
  async #fire(scheduled: Scheduled, state: State, { at, skipped }: DueTick): Promise<State | undefined> {
    const { workflow, schedule } = scheduled;
    const after = (what: { readonly runId?: string; readonly skipped?: string }): State => ({
      ...state,
      handled: at,
      recent: [{ at: isoTime(at), ...what }, ...state.recent].slice(0, RECENT),
      open: what.runId === undefined ? state.open : [...state.open, what.runId],
    });
    const key = tickKey(at);
    const existing = await this.#keeper.find(workflow.name, key);
    if (existing !== undefined) return after({ runId: existing });
    if (skipped) return after({ skipped });

    const last = state.open.at(-1);
    if (last !== undefined && schedule.overlap !== 'allow') {
      // A tick from before that run began did not overlap it: ticks that are made up for go one by one.
      const began = Date.parse((await this.#keeper.get(last)).createdAt);
      if (schedule.missed === 'all' && at <= began) return undefined;
      return after({ skipped: `overlap: run ${last} was not done` });
    }
    try {
      const previous = state.previous === undefined ? undefined : await this.#find(state.previous);
      const input = await schedule.input?.({ scheduledAt: new Date(at), previous });
      return after({ runId: (await this.#keeper.start(workflow, input, key, at)).id });
    } catch (error) {
      if (isKeelsonError(error) && PASSING.has(error.code)) throw error;
      // Another process may have started it meanwhile, with an input that differs.
      const runId = await this.#keeper.find(workflow.name, key);
      return after(runId === undefined ? { skipped: `failed to start: ${messageOf(error)}` } : { runId });
    }
  }

  /** Undefined for a run that was pruned or cannot be read. */
  async #find(id: string): Promise<Run | undefined> {
    try {
      return await this.#keeper.get(id);
    } catch (error) {
      if (isKeelsonError(error) && ['run_not_found', 'run_corrupt'].includes(error.code)) return undefined;
      throw error;
    }
  }

  async #read({
    workflow,
    schedule,
  }: Scheduled): Promise<{ state: State; revision: number; fresh: boolean }> {
    const item = await this.#keeper.read(workflow.name);
    const stored: State | undefined = item && JSON.parse(item.body);
    const revision = item?.revision ?? 0;
    const pattern = `${schedule.cron} ${schedule.timezone}`;
    if (stored?.pattern === pattern) return { state: stored, revision, fresh: false };
    // While old and new workers overlap, each still keeps the ticks since it last looked.
    const handled = Math.max(stored?.handled ?? 0, this.#looked.get(workflow.name) ?? this.#keeper.now());
    const state = { paused: false, recent: [], open: [], ...stored, pattern, handled };
    return { state, revision, fresh: true };
  }

  async #write({ workflow }: Scheduled, state: State, revision: number): Promise<boolean> {
    const item = { revision: revision + 1, body: JSON.stringify(state) };
    return this.#keeper.write(workflow.name, item);
  }
}
