import type { Chart } from '../core/chart.ts';
import { approvalClosed, damagedApproval, decisionAmong, readClosing } from '../core/closed-approval.ts';
import type { Prices } from '../core/cost.ts';
import { digest } from '../core/digest.ts';
import { type Duration, milliseconds } from '../core/duration.ts';
import type {
  CancelOptions,
  DecidedRun,
  Decision,
  DeliverOptions,
  Delivery,
  ForkOptions,
  LogOptions,
  Page,
  RetryOptions,
  RunFilter,
  ScheduleStatus,
  SendOptions,
  Settlement,
  StartOptions,
  WorkflowRef,
} from '../core/engine.ts';
import { approvalNotFound, isKeelsonError, KeelsonError } from '../core/errors.ts';
import type { Entry } from '../core/log.ts';
import { type Approval, type OutsideEvent, type Run, type RunSummary, waitId } from '../core/run.ts';
import { spendStatus, type SpendStatus } from '../core/spend.ts';
import type { Stats, StatsFilter } from '../core/stats.ts';
import type { SharedStore } from '../core/store.ts';
import type { StoredApproval } from '../core/stored.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Input } from '../kernel/input.ts';
import type { RunState } from '../kernel/state.ts';
import { stillOpen } from '../kernel/approvals.ts';
import { view } from '../kernel/view.ts';
import type { Catalog } from './catalog.ts';
import { type Creation, starting } from './creation.ts';
import { type DeliveryRequest, toDeliveryRequest } from './delivery.ts';
import type { ForkHost } from './fork.ts';
import { deployedApproval } from './inbox.ts';
import { patienceOf } from './models/index.ts';
import type { CommonOptions, WithDefaults } from './options.ts';
import { approvalAddress, chartNotFound, checkCall, checkFork, snapshot } from './requests.ts';
import type { Scheduler } from './scheduler.ts';
import type { StatsSource } from './stats.ts';

/** A run after an input, and the entries of its latest revision. */
export type Applied = { readonly run: RunState; readonly log: readonly Entry[] };

/** The `Engine` methods that the local and the Temporal engine share. */
export abstract class BaseEngine {
  readonly workflows: readonly Workflow[];
  readonly prices: Prices;
  readonly patience: number | undefined;
  readonly offline: boolean;
  protected abstract readonly scheduler: Scheduler;
  readonly #catalog: Catalog;
  readonly #options: WithDefaults<CommonOptions>;
  #closed: Promise<void> | undefined;

  protected constructor(catalog: Catalog, options: WithDefaults<CommonOptions>) {
    const { prices, patience, offline = false } = options;
    this.#options = options;
    this.#catalog = catalog;
    this.workflows = catalog.workflows;
    this.prices = prices;
    this.patience = patienceOf({ patience });
    this.offline = offline;
  }

  /** The run's kernel state. */
  abstract state(id: string): Promise<RunState>;
  abstract log(id: string, options?: LogOptions): Promise<readonly Entry[]>;
  abstract runs(filter?: RunFilter): Promise<Page<RunSummary>>;
  /** Makes a run, or gives the one that has its key. */
  protected abstract create(workflow: Workflow, creation: Creation): Promise<RunState>;
  /** The store's quotas and tallies, if it has them. */
  protected abstract readonly sharedStore: SharedStore | undefined;
  protected abstract openApproval(runId: string, id: string): Promise<StoredApproval | undefined>;
  protected abstract deliverChecked(request: DeliveryRequest): Promise<Delivery>;
  /** Resolves once the input is durable, and rejects if the run refuses it. */
  protected abstract apply(id: string, input: Input): Promise<Applied>;
  protected abstract storedChart(hash: string): Promise<Chart | undefined>;
  /** Called once at most. */
  protected abstract shutDown(grace: number): Promise<void>;
  /** Throws once the engine is closing. */
  protected abstract checkOpen(): void;
  /** Throws once the engine has closed. */
  protected abstract checkReadable(): void;

  async start(workflow: WorkflowRef, input?: unknown, options: StartOptions = {}): Promise<Run> {
    checkCall('start', options);
    return view(await this.create(this.loaded(workflow), starting(snapshot(input), this, options)));
  }

  async fork(id: string, given: ForkOptions): Promise<Run> {
    checkFork(given);
    this.checkOpen();
    const options = snapshot(given);
    const source = await this.state(id);
    const workflow = this.loaded(source.workflow);
    const { key, by: _by, repeatEffects = false, ...point } = options;
    const request = { fork: source.id, ...point, repeatEffects };
    const { sharedStore } = this;
    const host: ForkHost = {
      get: (runId: string) => this.get(runId),
      log: (runId, page) => this.log(runId, page),
      chart: (runId, hash) => this.chart(runId, hash),
      usedBy: sharedStore && ((quota) => sharedStore.usedBy(quota)),
      mark: async (runId) => (await this.apply(runId, { type: 'forked' })).run,
    };
    const first = async (forkId: string): Promise<Input> => {
      const input = await (await import('./fork.ts')).forkInput(host, workflow, source, options, forkId);
      return key === undefined ? input : { ...input, key: { name: key, fingerprint: digest(request) } };
    };
    const { tenant, offline, batch } = source;
    return view(await this.create(workflow, { key, tenant, offline, batch, request, first }));
  }

  async stats(workflow: WorkflowRef, filter: StatsFilter = {}): Promise<Stats> {
    checkCall('stats', filter);
    this.checkReadable();
    const name = this.#catalog.nameOf(workflow);
    if (typeof name !== 'string')
      throw new KeelsonError('invalid_request', "stats() needs a workflow's name.");
    const { sharedStore } = this;
    const source: StatsSource = {
      runs: (page) => this.runs(page),
      log: (id, page) => this.log(id, page),
      tallies: sharedStore && ((page) => sharedStore.tallies(page)),
      chartOf: async (id) => (await this.state(id)).chart,
      storedChart: (hash) => this.storedChart(hash),
    };
    const { gatherStats } = await import('./stats.ts');
    return gatherStats(source, { ...filter, workflow: name }, this.#catalog.find(name)?.chart);
  }

  async spend(filter: { readonly tenant?: string } = {}): Promise<readonly SpendStatus[]> {
    checkCall('spend', filter);
    this.checkReadable();
    const { tenant } = filter;
    const { spend = [], clock } = this.#options;
    const quotas: SharedStore['quotas'] = async (prefix) => this.sharedStore?.quotas(prefix) ?? [];
    // A shared limit would tell a tenant what the others have spent.
    const limits = spend.filter(({ by }) => tenant === undefined || by === 'tenant');
    return Promise.all(limits.map((limit) => spendStatus(limit, clock.now(), quotas, tenant)));
  }

  async get(id: string): Promise<Run> {
    return view(await this.state(id));
  }

  async chart(id: string, hash?: string): Promise<Chart> {
    const run = await this.state(id);
    const chart = await this.storedChart(hash ?? run.chart);
    if (chart?.name === run.workflow) return chart;
    throw chartNotFound(run, hash);
  }

  async send(id: string, event: OutsideEvent, options: SendOptions = {}): Promise<Run> {
    checkCall('send', options);
    const { key, by } = options;
    return this.#act(id, { type: 'event', event: snapshot(event), key, by });
  }

  async deliver(workflow: WorkflowRef, event: OutsideEvent, options: DeliverOptions): Promise<Delivery> {
    this.checkOpen();
    return this.deliverChecked(toDeliveryRequest(this.loaded(workflow), event, options));
  }

  protected loaded(workflow: WorkflowRef): Workflow {
    return this.#catalog.get(this.#catalog.nameOf(workflow));
  }

  async approval(approvalId: string): Promise<Approval> {
    const { runId, task } = approvalAddress(approvalId);
    const id = waitId(runId, task);
    try {
      const open = await this.openApproval(runId, id);
      if (open) return deployedApproval(this.#catalog, open);
      const closed = await readClosing(this, id);
      throw closed ? ((await damagedApproval(this, closed)) ?? approvalClosed(closed)) : approvalNotFound(id);
    } catch (error) {
      throw await this.#explainRefusal(id, error);
    }
  }

  async decide(approvalId: string, decision: Decision): Promise<DecidedRun> {
    checkCall('decide', decision);
    const { runId, task } = approvalAddress(approvalId);
    const id = waitId(runId, task);
    let applied: Applied;
    try {
      applied = await this.apply(runId, { ...snapshot(decision), type: 'decision', task });
    } catch (error) {
      throw await this.#explainRefusal(id, error);
    }
    const open = stillOpen(this.#catalog.find(applied.run.workflow), applied.run, task);
    if (open) return Object.assign(view(applied.run), { open });
    // A first decision is in the revision that it made, so only a repeat reads the log. A failed read undoes nothing.
    let approval = decisionAmong(applied.log, id) ?? (await readClosing(this, id).catch(() => undefined));
    // The signer's edit opened another request, and that is the one that counted.
    if (approval?.status === 'withdrawn' && approval.replacedBy)
      approval = await readClosing(this, approval.replacedBy).catch(() => undefined);
    return Object.assign(view(applied.run), approval && { approval });
  }

  async #explainRefusal(approvalId: string, error: unknown): Promise<unknown> {
    if (!isKeelsonError(error)) return error;
    if (error.code === 'run_not_found') return approvalNotFound(approvalId);
    if (error.code !== 'approval_closed' || error.details !== undefined) return error;
    const closed = await readClosing(this, approvalId).catch(() => undefined);
    return closed ? approvalClosed(closed) : error;
  }

  async #act(id: string, input: Input): Promise<Run> {
    return view((await this.apply(id, input)).run);
  }

  async settle(id: string, settlement: Settlement): Promise<Run> {
    checkCall('settle', settlement);
    return this.#act(id, { ...snapshot(settlement), type: 'settle' });
  }

  async cancel(id: string, options: CancelOptions = {}): Promise<Run> {
    checkCall('cancel', options);
    return this.#act(id, { ...options, type: 'cancel' });
  }

  async retry(id: string, options: RetryOptions = {}): Promise<Run> {
    checkCall('retry', options);
    return this.#act(id, { ...options, type: 'retry' });
  }

  async schedules(): Promise<readonly ScheduleStatus[]> {
    this.checkReadable();
    return this.scheduler.statuses();
  }

  async pauseSchedule(workflow: string): Promise<ScheduleStatus> {
    this.checkOpen();
    return this.scheduler.setPaused(workflow, true);
  }

  async resumeSchedule(workflow: string): Promise<ScheduleStatus> {
    this.checkOpen();
    return this.scheduler.setPaused(workflow, false);
  }

  async close({ grace = 25_000 }: { readonly grace?: Duration } = {}): Promise<void> {
    return (this.#closed ??= this.shutDown(milliseconds(grace, 'grace', 'invalid_request')));
  }
}
