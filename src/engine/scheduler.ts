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
  /** Its cron and time zone. When they change, the new pattern's past ticks do not count as missed. */
  readonly pattern: string;
  readonly paused: boolean;
  /** Every tick up to this time has been processed. */
  readonly handled: number;
  readonly recent: ScheduleStatus['recent'];
  /** Its runs that were not done when last seen, oldest first. */
  readonly open: readonly string[];
  /** Its last unsuccessful run. A retry may still turn it into `previous`. */
  readonly unsuccessful?: string;
  /** Its last successful run. */
  readonly previous?: string;
};

export type Scheduled = { readonly workflow: Workflow; readonly schedule: Schedule; readonly ticks: Ticks };

/** What the scheduler needs from an engine. */
export type SchedulerHost = {
  readonly catalog: Catalog;
  readonly logger: Logger;
  now(): number;
  isOpen(): boolean;
  /** Calls a schedule's `input` under its time limit. It must not hold up a shutdown. */
  callInput(input: () => unknown): Promise<unknown>;
  /** What is stored for a workflow's schedule. */
  read(workflow: string): Promise<Item | undefined>;
  /** Compare-and-set: returns false unless the stored revision is `item.revision - 1`. */
  write(workflow: string, item: Item): Promise<boolean>;
  /** The id of the run with this key. */
  find(workflow: string, key: string): Promise<string | undefined>;
  start(workflow: Workflow, input: unknown, key: string, scheduledAt: number): Promise<Run>;
  get(id: string): Promise<Run>;
};

/** The polling interval for a tick that had to be deferred. */
export const RECHECK_MS = 1000;
const RECENT = 20;
const UPCOMING = 5;
const TRANSIENT_CODES = new Set(['store_unavailable', 'overloaded', 'engine_closed']);

/** Starts one run for each tick. Safe in any number of processes, because the run's key deduplicates. */
export class Scheduler {
  readonly #host: SchedulerHost;
  /** When this process last had no tick due, by workflow. */
  readonly #checkedAt = new Map<string, number>();

  constructor(host: SchedulerHost) {
    this.#host = host;
  }

  statuses(): Promise<ScheduleStatus[]> {
    return Promise.all(this.all().map(async (each) => this.#status(each, (await this.#read(each)).state)));
  }

  /** Ticks that pass during a pause are not backfilled. */
  async setPaused(name: string, paused: boolean): Promise<ScheduleStatus> {
    const scheduled = this.all().find(({ workflow }) => workflow.name === name);
    if (!scheduled) {
      const message = `No workflow named ${JSON.stringify(name)} has a schedule.`;
      throw new KeelsonError('schedule_not_found', message);
    }
    for (;;) {
      const { state, revision } = await this.#read(scheduled);
      if (state.paused === paused) return this.#status(scheduled, state);
      const next = { ...state, paused, handled: Math.max(state.handled, this.#host.now()) };
      if (await this.#write(scheduled, next, revision)) return this.#status(scheduled, next);
    }
  }

  all(): Scheduled[] {
    return this.#host.catalog.workflows.flatMap((workflow) => {
      const ticks = this.#host.catalog.ticks(workflow.name);
      return ticks && workflow.schedule ? { workflow, schedule: workflow.schedule, ticks } : [];
    });
  }

  #status({ workflow, schedule, ticks }: Scheduled, { paused, recent }: State): ScheduleStatus {
    const next = paused ? [] : upcoming(ticks, this.#host.now(), UPCOMING).map(isoTime);
    const { cron, timezone } = schedule;
    return { workflow: workflow.name, cron, timezone, paused, next, recent };
  }

  /** Processes every due tick. Returns true if one had to be deferred. */
  async catchUp(scheduled: Scheduled): Promise<boolean> {
    const host = this.#host;
    const began = host.now();
    // Reading every open run at each tick of a backfill would be quadratic, so they must double first.
    let refreshAt = 0;
    const refreshed = async (state: State): Promise<State> => {
      if (scheduled.schedule.overlap === 'allow' && state.open.length < refreshAt) return state;
      const fresh = await this.#refreshRuns(state);
      refreshAt = 2 * fresh.open.length;
      return fresh;
    };
    while (host.isOpen()) {
      const { state, revision, isNew } = await this.#read(scheduled);
      const tick = state.paused
        ? undefined
        : dueTick(scheduled.ticks, scheduled.schedule, state.handled, host.now());
      if (!tick && !isNew) {
        this.#checkedAt.set(scheduled.workflow.name, began);
        return false;
      }
      const next = tick ? await this.#fire(scheduled, await refreshed(state), tick) : state;
      if (!next) return true;
      const [last] = next.recent;
      if ((await this.#write(scheduled, next, revision)) && tick && last?.skipped) {
        const fields = { workflow: scheduled.workflow.name, scheduledAt: last.at, reason: last.skipped };
        host.logger.warn(fields, 'A tick of a schedule was skipped');
      }
    }
    return false;
  }

  /** Updates `open`, `unsuccessful` and `previous` from the current status of those runs. */
  async #refreshRuns(state: State): Promise<State> {
    const open: string[] = [];
    let { previous } = state;
    let previousAt: string | undefined;
    let unsuccessful: string | undefined;
    for (const id of state.unsuccessful ? [state.unsuccessful, ...state.open] : state.open) {
      const run = await this.#find(id);
      if (!run) continue;
      if (run.status !== 'done') open.push(id);
      else if (run.outcome !== 'verified' && run.outcome !== 'unverified') unsuccessful = id;
      else {
        previousAt ??= (previous && (await this.#find(previous))?.scheduledAt) ?? '';
        if (previousAt < (run.scheduledAt ?? '')) [previous, previousAt] = [id, run.scheduledAt ?? ''];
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
    const existing = await this.#host.find(workflow.name, key);
    if (existing !== undefined) return after({ runId: existing });
    if (skipped) return after({ skipped });

    const last = state.open.at(-1);
    if (last !== undefined && schedule.overlap !== 'allow') {
      // A tick from before that run began is a backfill, not an overlap. Backfilled ticks run one at a time.
      const began = Date.parse((await this.#host.get(last)).createdAt);
      if (schedule.missed === 'all' && at <= began) return undefined;
      return after({ skipped: `overlap: run ${last} was not done` });
    }
    try {
      const previous = state.previous === undefined ? undefined : await this.#find(state.previous);
      const tick = { scheduledAt: new Date(at), previous };
      const input = schedule.input && (await this.#host.callInput(() => schedule.input?.(tick)));
      return after({ runId: (await this.#host.start(workflow, input, key, at)).id });
    } catch (error) {
      if (isKeelsonError(error) && TRANSIENT_CODES.has(error.code)) throw error;
      // Another process may have started it meanwhile, with an input that differs.
      const runId = await this.#host.find(workflow.name, key);
      return after(runId === undefined ? { skipped: `failed to start: ${messageOf(error)}` } : { runId });
    }
  }

  /** Undefined for a run that was pruned or cannot be read. */
  async #find(id: string): Promise<Run | undefined> {
    try {
      return await this.#host.get(id);
    } catch (error) {
      if (isKeelsonError(error) && ['run_not_found', 'run_corrupt'].includes(error.code)) return undefined;
      throw error;
    }
  }

  async #read(scheduled: Scheduled): Promise<{ state: State; revision: number; isNew: boolean }> {
    const { workflow, schedule } = scheduled;
    const item = await this.#host.read(workflow.name);
    const stored: State | undefined = item && JSON.parse(item.body);
    const revision = item?.revision ?? 0;
    const pattern = `${schedule.cron} ${schedule.timezone}`;
    if (stored?.pattern === pattern) return { state: stored, revision, isNew: false };
    // In a rolling deploy the stored pattern flips back and forth, so resume from this process's last check.
    const handled = Math.max(stored?.handled ?? 0, this.#checkedAt.get(workflow.name) ?? this.#host.now());
    const state = { paused: false, recent: [], open: [], ...stored, pattern, handled };
    return { state, revision, isNew: true };
  }

  async #write({ workflow }: Scheduled, state: State, revision: number): Promise<boolean> {
    const item = { revision: revision + 1, body: JSON.stringify(state) };
    return this.#host.write(workflow.name, item);
  }
}
