import type { Chart } from '../../core/chart.ts';
import { type Duration, milliseconds } from '../../core/duration.ts';
import type {
  ApprovalFilter,
  ApprovalPage,
  Delivery,
  Engine,
  LogOptions,
  Page,
  RunFilter,
  StartOptions,
  WaitOptions,
  SigningKeys,
} from '../../core/engine.ts';
import { isKeelsonError, KeelsonError } from '../../core/errors.ts';
import type { Entry, LiveText } from '../../core/log.ts';
import type { Run, RunSummary } from '../../core/run.ts';
import type { SharedStore } from '../../core/store.ts';
import { type StoredApproval, toCurrentSummary } from '../../core/stored.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Input } from '../../kernel/input.ts';
import type { RunState } from '../../kernel/state.ts';
import { view } from '../../kernel/view.ts';
import { type Applied, BaseEngine } from '../base.ts';
import { Catalog } from '../catalog.ts';
import { type Creation, starting } from '../creation.ts';
import type { DeliveryRequest } from '../delivery.ts';
import { newId } from '../ids.ts';
import { LogPage } from '../log-page.ts';
import type { WithDefaults } from '../options.ts';
import { checkApprovalFilter, checkCount, checkFilter, checkSameInput, engineClosed } from '../requests.ts';
import type { Scheduler } from '../scheduler.ts';
import { findApproval, listApprovals } from './approvals.ts';
import type { WriteRequest } from './cached-run.ts';
import type { Stored } from './document.ts';
import { Feed } from './feed.ts';
import { Host, type Internals, type LocalOptions } from './host.ts';
import { Reader } from './reader.ts';
import { startSchedules, storeScheduler } from './schedules.ts';
import { drain } from './shutdown.ts';
import { startSpendSweeps } from './spend-sweeps.ts';
import { startUpgrades } from './upgrades.ts';
import { allIdle } from './wait-group.ts';
import { storedSigningKey } from './signing-key.ts';
import { Worker } from './worker.ts';

/** The engine that executes runs in this process and keeps them in a `Store`. */
export class LocalEngine extends BaseEngine implements Engine {
  protected readonly scheduler: Scheduler;
  protected readonly sharedStore: SharedStore | undefined;
  readonly #host: Host;
  readonly #feed: Feed;
  readonly #worker: Worker;
  readonly #reader: Reader;
  readonly #newId: (now: number) => string;
  #unlisten: (() => void) | undefined;

  static async open(options: WithDefaults<LocalOptions>, internals: Internals = {}): Promise<LocalEngine> {
    const host = new Host(options, await Catalog.load(options, internals), internals);
    const engine = new LocalEngine(host, internals);
    await host.store.open();
    try {
      await engine.#boot();
    } catch (error) {
      engine.kill();
      await host.store.close();
      throw error;
    }
    return engine;
  }

  private constructor(host: Host, internals: Internals) {
    super(host.catalog, host.options);
    this.#host = host;
    this.sharedStore = host.store.shared;
    this.#newId = internals.newId ?? newId;
    this.#feed = new Feed(host);
    this.#worker = new Worker(host, this.#feed);
    this.#reader = new Reader(host, this.#feed, this.#worker);
    this.scheduler = storeScheduler(host, {
      start: async (workflow, input, key, scheduledAt) =>
        view(await this.create(workflow, starting(input, this, { key, scheduledAt }))),
      get: (id) => this.get(id),
    });
  }

  async #boot(): Promise<void> {
    const { store, mode, telemetry } = this.#host;
    const { hooks, lease, poller } = this.#worker;
    // Store the charts before any start or upgrade can refer to them.
    for (const { chart } of this.workflows) {
      const name = `chart:${chart.hash}`;
      if (!(await store.item(name))) await store.putItem(name, { revision: 1, body: JSON.stringify(chart) });
    }
    await Promise.all([hooks.start(), telemetry.load()]);
    this.#unlisten = store.listen?.((ids) => {
      this.#feed.changed(ids);
      poller.poll();
    });
    if (mode === 'none') return;
    await lease.start();
    poller.start();
    if (mode !== 'all') return;
    startSchedules(this.#host, this.scheduler);
    startUpgrades(this.#host, this.#worker);
    startSpendSweeps(this.#host, this.#worker);
    this.#worker.deliveries.startSweeps();
  }

  override async start(
    workflow: string | Workflow,
    input?: unknown,
    options: StartOptions = {},
  ): Promise<Run> {
    this.#checkStore(options ?? {});
    return super.start(workflow, input, options);
  }

  protected async create(workflow: Workflow, creation: Creation): Promise<RunState> {
    const host = this.#host;
    const { key, tenant, batch, offline, request: input } = creation;
    const { writer, poller } = this.#worker;
    this.checkOpen();
    const caller = host.telemetry.caller();
    const existing = key === undefined ? undefined : await this.#findByKey(workflow, key, tenant, input);
    if (existing) return existing;

    this.checkOpen();
    if (!offline) host.catalog.checkModels(workflow, batch);
    if (writer.cache.size >= host.maxBacklog) {
      const message = `This process has ${writer.cache.size} runs at work or in line, and maxBacklog is ${host.maxBacklog}. Try again later, or add workers.`;
      throw new KeelsonError('overloaded', message);
    }
    const id = this.#newId(host.now());
    const made = creation.first(id);
    const start = made instanceof Promise ? await made.finally(() => this.checkOpen()) : made;
    poller.follow(id);
    try {
      const { run } = await this.#committed((done) =>
        writer.create(id, { done, apply: (builder, at) => builder.apply(start, at, workflow.name) }, caller),
      );
      return run;
    } catch (error) {
      const raced = key !== undefined && isKeelsonError(error) && error.code === 'run_not_found';
      const winner = raced ? await this.#findByKey(workflow, key, tenant, input) : undefined;
      if (winner) return winner;
      throw error;
    }
  }

  /** The run that already has this key. Throws if its input differs. */
  async #findByKey(
    workflow: Workflow,
    key: string,
    tenant: string | undefined,
    input: unknown,
  ): Promise<RunState | undefined> {
    const id = await this.#host.store.find(workflow.name, key, tenant);
    if (id === undefined) return undefined;
    const { run } = (await this.#reader.read(id)).doc;
    if (run.tenant !== tenant)
      throw new KeelsonError(
        'invalid_config',
        "The store's find() must pass on its third argument, the tenant.",
      );
    checkSameInput(run, input);
    this.#follow(id);
    return run;
  }

  async state(id: string): Promise<RunState> {
    return (await this.#reader.read(await this.#reader.resolve(id))).doc.run;
  }

  async runs(filter: RunFilter = {}): Promise<Page<RunSummary>> {
    this.checkReadable();
    checkFilter(filter);
    this.#checkStore(filter);
    const page = await this.#host.store.runs(filter);
    return { ...page, items: page.items.map(toCurrentSummary) };
  }

  /** A store that does not know an option would ignore it, and a tenant would then see all. */
  #checkStore({ tenant, labels, search, order }: ApprovalFilter): void {
    const used = { tenant, labels: labels?.length, search, order: order === 'deadline' };
    for (const [name, value] of Object.entries(used)) if (value) this.#host.shared(name);
  }

  async wait(id: string, options: WaitOptions = {}): Promise<Run> {
    const runId = await this.#reader.resolve(id);
    this.#follow(runId);
    return view(await this.#reader.wait(runId, options));
  }

  async log(id: string, options: LogOptions = {}): Promise<readonly Entry[]> {
    const runId = await this.#reader.resolve(id);
    return this.#reader.log(runId, new LogPage(options));
  }

  async *watch(
    id: string,
    { after = 0, signal }: { readonly after?: number; readonly signal?: AbortSignal } = {},
  ): AsyncIterable<Entry | LiveText> {
    yield* this.#reader.watch(await this.#reader.resolve(id), checkCount('after', after, 0), signal);
  }

  async signingKeys(): Promise<SigningKeys> {
    this.checkReadable();
    return [await storedSigningKey(this.#host.store)];
  }

  protected async storedChart(hash: string): Promise<Chart | undefined> {
    const item = await this.#host.store.item(`chart:${hash}`);
    return item && JSON.parse(item.body);
  }

  async approvals(filter: ApprovalFilter = {}): Promise<ApprovalPage> {
    this.checkReadable();
    checkApprovalFilter(filter);
    this.#checkStore(filter);
    const runId = filter.runId === undefined ? undefined : await this.#reader.resolve(filter.runId);
    return listApprovals(this.#host, { ...filter, runId });
  }

  protected async openApproval(runId: string, id: string): Promise<StoredApproval | undefined> {
    this.checkReadable();
    return findApproval(this.#host.store, runId, id);
  }

  protected async apply(id: string, input: Input): Promise<Applied> {
    const runId = await this.#reader.resolve(id);
    this.checkOpen();
    this.#worker.poller.follow(runId);
    return this.#committed((done) =>
      this.#worker.writer.submit(runId, { done, apply: (builder, at) => builder.apply(input, at) }),
    );
  }

  protected deliverChecked(request: DeliveryRequest): Promise<Delivery> {
    return this.#worker.deliveries.deliver(request);
  }

  async #committed(submit: (done: NonNullable<WriteRequest['done']>) => void): Promise<Applied> {
    const outcome = await new Promise<Stored | KeelsonError>(submit);
    if (isKeelsonError(outcome)) throw outcome;
    const { run, log } = outcome.doc;
    if (!run.stopped?.awaitsTurn) return outcome.doc;
    // The turn may have been granted in that same commit, and the caller should not be told that the run is in line.
    const later = await this.#worker.refresh(run.id);
    return { run: isKeelsonError(later) ? run : later.doc.run, log };
  }

  #follow(id: string): void {
    const { poller } = this.#worker;
    if (this.#host.mode !== 'own' || poller.follows(id)) return;
    poller.follow(id);
    poller.poll();
  }

  async prune({ olderThan }: { readonly olderThan: Duration }): Promise<number> {
    this.checkOpen();
    return this.#host.store.prune(this.#host.now() - milliseconds(olderThan, 'olderThan', 'invalid_request'));
  }

  async health(): Promise<void> {
    this.checkOpen();
    await Promise.all([this.#host.store.item('health'), this.#worker.ensureLease()]);
  }

  protected async shutDown(grace: number): Promise<void> {
    const host = this.#host;
    if (host.phase === 'open') {
      host.phase = 'closing';
      await drain(host, this.#worker, grace);
      this.kill();
      // If the store is unreachable, the lease expires by itself.
      if (host.mode !== 'none') await this.#worker.lease.release().catch(() => {});
    }
    await host.store.close();
  }

  /** For tests: simulates a killed process. It writes nothing more, and leaves the store open. */
  kill(): void {
    const { writer } = this.#worker;
    this.#host.stop();
    this.#unlisten?.();
    for (const { attempts } of writer.cache.values())
      for (const attempt of attempts.values()) attempt.abort();
    writer.stop();
    this.#feed.changed();
  }

  /** For tests: resolves when no read or commit is under way, and with `tasks` no step or hook either. */
  idle({ tasks = true } = {}): Promise<void> {
    const { io, userCode } = this.#host;
    return tasks ? allIdle(io, userCode) : allIdle(io);
  }

  protected checkOpen(): void {
    if (this.#host.phase !== 'open') throw engineClosed();
  }

  protected checkReadable(): void {
    if (this.#host.phase === 'stopped') throw engineClosed();
  }
}
