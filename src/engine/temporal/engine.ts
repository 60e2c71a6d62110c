import { createHmac } from 'node:crypto';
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
  WaitOptions,
  SigningKeys,
} from '../../core/engine.ts';
import type { Entry, LiveText } from '../../core/log.ts';
import type { Approval, Run, RunSummary } from '../../core/run.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Input } from '../../kernel/input.ts';
import type { RunState } from '../../kernel/state.ts';
import { view } from '../../kernel/view.ts';
import { type Applied, BaseEngine } from '../base.ts';
import { Catalog } from '../catalog.ts';
import type { Creation } from '../creation.ts';
import type { DeliveryRequest } from '../delivery.ts';
import { detached } from '../detached.ts';
import { refuseFeatures } from '../features.ts';
import { LogPage } from '../log-page.ts';
import { toConcurrency, type WithDefaults } from '../options.ts';
import { checkCount, engineClosed } from '../requests.ts';
import type { Scheduler } from '../scheduler.ts';
import { deliver, NO_TRANSACTIONS } from './deliver.ts';
import { Host } from './host.ts';
import type { Target } from './ids.ts';
import { listApprovals, listRuns } from './lists.ts';
import { checkKeys, hasWorker, pruneRuns, storeCharts, storedChart, upgradeRuns } from './maintenance.ts';
import { type TemporalOptions, toSettings } from './options.ts';
import { readLog, waitFor, watchLog } from './reader.ts';
import { Schedules } from './schedules.ts';
import { Server } from './server.ts';
import type { RunningWorker } from './worker.ts';
import { applyInput, createRun } from './writer.ts';

const MAINTENANCE_MS = 30_000;
const STAND_BY_MS = 2000;

/** The engine whose runs are Temporal workflows. */
export class TemporalEngine extends BaseEngine implements Engine {
  protected readonly scheduler: Scheduler;
  protected readonly sharedStore = undefined;
  readonly #host: Host;
  readonly #schedules: Schedules;
  #worker: Promise<RunningWorker> | undefined;

  static async open(options: WithDefaults<TemporalOptions>): Promise<TemporalEngine> {
    const settings = toSettings(options);
    // Only to refuse bad limits now: a worker may start later, or never.
    toConcurrency(options);
    const catalog = await Catalog.load(options);
    refuseFeatures(catalog.workflows, options, ['concurrency', 'once', 'spend'], NO_TRANSACTIONS);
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
    super(host.catalog, host.options);
    this.#host = host;
    this.#schedules = new Schedules(host);
    this.scheduler = this.#schedules.scheduler;
  }

  async #boot(): Promise<void> {
    const host = this.#host;
    await checkKeys(host);
    await Promise.all([host.server.register(), storeCharts(host), host.telemetry.load()]);
    if (host.mode === 'none') return;
    if (host.mode === 'own' && (await hasWorker(host))) return void this.#standBy();
    await this.#startWorker();
    if (host.mode === 'own') return;
    await this.#schedules.sync();
    void this.#maintain();
  }

  #startWorker(): Promise<RunningWorker> {
    return (this.#worker = import('./worker.ts')
      .then(({ startWorker }) => detached(() => startWorker(this.#host, this.#schedules)))
      .catch((error: unknown) => {
        this.#worker = undefined;
        throw error;
      }));
  }

  async #standBy(): Promise<void> {
    const host = this.#host;
    const { signal } = host.closing;
    while (!signal.aborted && !this.#worker) {
      await host.sleep(STAND_BY_MS);
      await host.background('Standing in for a worker failed', async () => {
        if (!signal.aborted && !(await hasWorker(host)) && !signal.aborted) await this.#startWorker();
      });
    }
  }

  /** Outdated runs are visited only once, so that old and new workers do not flip them back and forth. */
  async #maintain(): Promise<void> {
    const host = this.#host;
    const { signal } = host.closing;
    const unfixable = new Map<string, string>();
    for (let outdated = true; !signal.aborted;) {
      const upgrade = (): Promise<void> => upgradeRuns(host, outdated, unfixable);
      if (await host.background('Upgrading stored runs failed', upgrade)) outdated = false;
      await host.sleep(MAINTENANCE_MS);
      if (!signal.aborted)
        await host.background('Keeping the schedules failed', () => this.#schedules.sync());
    }
  }

  protected create(workflow: Workflow, creation: Creation): Promise<RunState> {
    return createRun(this.checkOpen(), workflow, creation);
  }

  async state(id: string): Promise<RunState> {
    return (await this.#host.history.latest(this.#target(id))).doc.run;
  }

  async runs(filter: RunFilter = {}): Promise<Page<RunSummary>> {
    return listRuns(this.checkReadable(), filter);
  }

  async wait(id: string, options: WaitOptions = {}): Promise<Run> {
    const alone = (): boolean => this.#host.mode === 'own' && this.#worker !== undefined;
    return view(await waitFor(this.#host, this.#target(id), options, alone));
  }

  async log(id: string, options: LogOptions = {}): Promise<readonly Entry[]> {
    return readLog(this.#host, this.#target(id), new LogPage(options));
  }

  async *watch(
    id: string,
    { after = 0, signal }: { readonly after?: number; readonly signal?: AbortSignal } = {},
  ): AsyncIterable<Entry | LiveText> {
    yield* watchLog(this.#host, this.#target(id), checkCount('after', after, 0), signal);
  }

  /** Temporal has no place for a secret, so these are derived from the keys of `encryption`. */
  async signingKeys(): Promise<SigningKeys | undefined> {
    const [first, ...others] = (this.#host.options.encryption?.keys ?? []).map((key) =>
      createHmac('sha256', Buffer.from(key, 'base64')).update('keelson signing key').digest(),
    );
    return first && [first, ...others];
  }

  protected storedChart(hash: string): Promise<Chart | undefined> {
    return storedChart(this.#host, hash);
  }

  async approvals(filter: ApprovalFilter = {}): Promise<ApprovalPage> {
    return listApprovals(this.checkReadable(), filter);
  }

  protected async openApproval(runId: string, id: string): Promise<Approval | undefined> {
    const { doc } = await this.#host.history.latest(this.#target(runId));
    return doc.approvals.find((approval) => approval.id === id);
  }

  protected async apply(id: string, input: Input): Promise<Applied> {
    return applyInput(this.checkOpen(), this.#target(id), input);
  }

  protected deliverChecked(request: DeliveryRequest): Promise<Delivery> {
    return deliver(this.#host, request);
  }

  async prune({ olderThan }: { readonly olderThan: Duration }): Promise<number> {
    const host = this.checkOpen();
    return pruneRuns(host, host.now() - milliseconds(olderThan, 'olderThan', 'invalid_request'));
  }

  async health(): Promise<void> {
    await this.checkOpen().server.check();
    (await this.#worker)?.check();
  }

  protected async shutDown(grace: number): Promise<void> {
    const host = this.#host;
    host.closing.abort();
    host.models.hurry();
    await (await this.#worker?.catch(() => undefined))?.close(grace);
    host.stopped.abort();
    await host.server.close();
  }

  #target(id: string): Target {
    return this.checkReadable().target(id);
  }

  protected checkOpen(): Host {
    if (this.#host.closing.signal.aborted) throw engineClosed();
    return this.#host;
  }

  protected checkReadable(): Host {
    if (this.#host.stopped.signal.aborted) throw engineClosed();
    return this.#host;
  }
}
