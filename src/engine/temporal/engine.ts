import type { Chart } from '../../core/chart.ts';
import type { Prices } from '../../core/cost.ts';
import { type Duration, milliseconds } from '../../core/duration.ts';
import type {
  ApprovalFilter,
  CancelOptions,
  Decision,
  Engine,
  OutsideEvent,
  Page,
  RetryOptions,
  RunFilter,
  ScheduleStatus,
  SendOptions,
  Settlement,
  StartOptions,
  WaitOptions,
} from '../../core/engine.ts';
import { isKeelsonError } from '../../core/errors.ts';
import type { Entry, LiveText } from '../../core/log.ts';
import type { Approval, Run, RunSummary } from '../../core/run.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Input } from '../../kernel/input.ts';
import type { RunState } from '../../kernel/state.ts';
import { view } from '../../kernel/view.ts';
import { Catalog } from '../catalog.ts';
import { type Filled, toConcurrency } from '../options.ts';
import {
  approvalAddress,
  approvalNotFound,
  chartNotFound,
  checkCall,
  checkCount,
  checkKey,
  engineClosed,
  snapshot,
} from '../requests.ts';
import { Host } from './host.ts';
import type { Target } from './ids.ts';
import { listApprovals, listRuns } from './lists.ts';
import { type TemporalOptions, toSettings } from './options.ts';
import { readLog, waitFor, watchLog } from './reader.ts';
import { Schedules } from './schedules.ts';
import { Server } from './server.ts';
import { hasWorker, keepCharts, keptChart, pruneRuns, upgradeRuns } from './upkeep.ts';
import type { RunningWorker } from './worker.ts';
import { applyInput, startRun } from './writer.ts';

const UPKEEP_MS = 30_000;
const STAND_BY_MS = 2000;

/** The engine whose runs are Temporal workflows. */
export class TemporalEngine implements Engine {
  readonly workflows: readonly Workflow[];
  readonly prices: Prices;
  readonly offline: boolean;
  readonly #host: Host;
  readonly #schedules: Schedules;
  #worker: Promise<RunningWorker> | undefined;
  #closed: Promise<void> | undefined;

  static async open(options: Filled<TemporalOptions>): Promise<TemporalEngine> {
    const settings = toSettings(options);
    toConcurrency(options);
    const catalog = await Catalog.load(options);
    const engine = new TemporalEngine(new Host(options, settings, catalog, await Server.connect(settings)));
    try {
      await engine.#boot();
    } catch (error) {
      await engine.close({ grace: 0 });
      throw error;
    }
    return engine;
  }

  private constructor(host: Host) {
    this.workflows = host.catalog.workflows;
    this.prices = host.options.prices;
    this.offline = host.options.offline ?? false;
    this.#host = host;
    this.#schedules = new Schedules(host);
  }

  async #boot(): Promise<void> {
    const host = this.#host;
    await Promise.all([host.server.register(), keepCharts(host), host.telemetry.load()]);
    if (host.mode === 'none') return;
    if (host.mode === 'own' && (await hasWorker(host))) return void this.#standBy();
    await this.#work();
    if (host.mode === 'own') return;
    await this.#schedules.keep();
    void this.#keepUp();
  }

  #work(): Promise<RunningWorker> {
    return (this.#worker ??= import('./worker.ts').then(({ startWorker }) =>
      startWorker(this.#host, this.#schedules),
    ));
  }

  async #standBy(): Promise<void> {
    const host = this.#host;
    const { signal } = host.closing;
    while (!signal.aborted && !this.#worker) {
      await host.pause(STAND_BY_MS);
      try {
        if (!signal.aborted && !(await hasWorker(host)) && !signal.aborted) await this.#work();
      } catch (error) {
        host.report('Standing in for a worker failed', error);
      }
    }
  }

  /** Outdated runs are visited only once, so that old and new workers do not take turns. */
  async #keepUp(): Promise<void> {
    const host = this.#host;
    const hopeless = new Map<string, string>();
    for (let outdated = true; !host.closing.signal.aborted; await host.pause(UPKEEP_MS)) {
      try {
        if (!outdated) await this.#schedules.keep();
        await upgradeRuns(host, outdated, hopeless);
        outdated = false;
      } catch (error) {
        host.report('Upgrading stored runs failed', error);
      }
    }
  }

  async start(workflow: string | Workflow, input?: unknown, options: StartOptions = {}): Promise<Run> {
    checkCall('start', options);
    const { key, by, offline } = options;
    const loaded = this.#host.catalog.get(typeof workflow === 'string' ? workflow : workflow?.name);
    return view(await startRun(this.#checkOpen(), loaded, snapshot(input), { key, by, offline }));
  }

  async get(id: string): Promise<Run> {
    return view(await this.state(id));
  }

  /** For `keelson check`: the run as the kernel has it. */
  async state(id: string): Promise<RunState> {
    return (await this.#host.history.latest(this.#target(id))).doc.run;
  }

  async runs(filter: RunFilter = {}): Promise<Page<RunSummary>> {
    return listRuns(this.#checkReadable(), filter);
  }

  async wait(id: string, options: WaitOptions = {}): Promise<Run> {
    const alone = (): boolean => this.#host.mode === 'own' && this.#worker !== undefined;
    return view(await waitFor(this.#host, this.#target(id), options, alone));
  }

  async log(id: string, { after = 0, limit = 1000 } = {}): Promise<readonly Entry[]> {
    return readLog(
      this.#host,
      this.#target(id),
      checkCount('after', after, 0),
      checkCount('limit', limit, 1),
    );
  }

  async *watch(
    id: string,
    { after = 0, signal }: { readonly after?: number; readonly signal?: AbortSignal } = {},
  ): AsyncIterable<Entry | LiveText> {
    yield* watchLog(this.#host, this.#target(id), checkCount('after', after, 0), signal);
  }

  async chart(id: string, hash?: string): Promise<Chart> {
    const run = await this.state(id);
    const chart = await keptChart(this.#host, hash ?? run.chart);
    if (chart?.name === run.workflow) return chart;
    throw chartNotFound(run, hash);
  }

  async send(id: string, event: OutsideEvent, options: SendOptions = {}): Promise<Run> {
    checkCall('send', options);
    const { key, by } = options;
    checkKey(key);
    return this.#apply(id, { type: 'event', event, key, by });
  }

  async approvals(filter: ApprovalFilter = {}): Promise<Page<Approval>> {
    return listApprovals(this.#checkReadable(), filter);
  }

  async decide(approvalId: string, decision: Decision): Promise<Run> {
    checkCall('decide', decision);
    const { runId, task } = approvalAddress(approvalId);
    try {
      return await this.#apply(runId, { ...decision, type: 'decision', task });
    } catch (error) {
      throw isKeelsonError(error) && error.code === 'run_not_found' ? approvalNotFound(approvalId) : error;
    }
  }

  async settle(id: string, settlement: Settlement): Promise<Run> {
    checkCall('settle', settlement);
    return this.#apply(id, { ...settlement, type: 'settle' });
  }

  async cancel(id: string, options: CancelOptions = {}): Promise<Run> {
    checkCall('cancel', options);
    return this.#apply(id, { ...options, type: 'cancel' });
  }

  async retry(id: string, options: RetryOptions = {}): Promise<Run> {
    checkCall('retry', options);
    return this.#apply(id, { ...options, type: 'retry' });
  }

  async #apply(id: string, input: Input): Promise<Run> {
    return view(await applyInput(this.#checkOpen(), this.#target(id), snapshot(input)));
  }

  async schedules(): Promise<readonly ScheduleStatus[]> {
    this.#checkReadable();
    return this.#schedules.scheduler.statuses();
  }

  async pauseSchedule(workflow: string): Promise<ScheduleStatus> {
    this.#checkOpen();
    return this.#schedules.scheduler.setPaused(workflow, true);
  }

  async resumeSchedule(workflow: string): Promise<ScheduleStatus> {
    this.#checkOpen();
    return this.#schedules.scheduler.setPaused(workflow, false);
  }

  async prune({ olderThan }: { readonly olderThan: Duration }): Promise<number> {
    const host = this.#checkOpen();
    return pruneRuns(host, host.now() - milliseconds(olderThan, 'olderThan', 'invalid_request'));
  }

  async health(): Promise<void> {
    await this.#checkOpen().server.check();
    (await this.#worker)?.check();
  }

  async close({ grace = 25_000 }: { readonly grace?: Duration } = {}): Promise<void> {
    return (this.#closed ??= this.#close(milliseconds(grace, 'grace', 'invalid_request')));
  }

  async #close(grace: number): Promise<void> {
    const host = this.#host;
    host.closing.abort();
    await (await this.#worker?.catch(() => undefined))?.close(grace);
    host.stopped.abort();
    await host.server.close();
  }

  #target(id: string): Target {
    return this.#checkReadable().target(id);
  }

  #checkOpen(): Host {
    if (this.#host.closing.signal.aborted) throw engineClosed();
    return this.#host;
  }

  #checkReadable(): Host {
    if (this.#host.stopped.signal.aborted) throw engineClosed();
    return this.#host;
  }
}
