import type {
  ApprovalFilter,
  Engine,
  Page,
  SendOptions,
  StartOptions,
  WaitOptions,
} from '../src/core/engine.ts';
import { approvalNotFound, isKeelsonError, KeelsonError, runNotFound } from '../src/core/errors.ts';
import { keyedId, type OutsideEvent, parseKeyedId, parseWaitId, type Run } from '../src/core/run.ts';

/** What routes may ask of an engine. */
export type RouteEngine = Omit<
  Engine,
  'prune' | 'health' | 'close' | 'signingKeys' | 'start' | 'get' | 'wait' | 'send'
> & {
  start(name: string, input?: unknown, options?: StartOptions): Promise<Run>;
  get(id: string): Promise<Run>;
  wait(id: string, options?: WaitOptions): Promise<Run>;
  send(id: string, event: OutsideEvent, options?: SendOptions): Promise<Run>;
};

/** An engine in which other tenants' runs, approvals and keys do not exist. This is the one boundary between them. */
export function withinTenant(engine: Engine, tenant: string): RouteEngine {
  /** A run's tenant never changes, so a request that pages through a log checks it once. */
  const owned = new Set<string>();

  /** Another tenant's run gives the very error that a missing one does. */
  async function ownRun(given: string, missing = runNotFound): Promise<Run> {
    const keyed = parseKeyedId(given);
    if ((keyed?.tenant ?? tenant) !== tenant) throw missing(given);
    const run = await engine.get(keyed ? keyedId({ ...keyed, tenant }) : given).catch((error: unknown) => {
      throw isKeelsonError(error) && error.code === 'run_not_found' ? missing(given) : error;
    });
    if (run.tenant !== tenant) throw missing(given);
    owned.add(run.id);
    return run;
  }

  async function own(given: string, missing = runNotFound): Promise<string> {
    return owned.has(given) ? given : (await ownRun(given, missing)).id;
  }

  async function ownApproval(id: string): Promise<string> {
    await own(parseWaitId(id)?.runId ?? '', () => approvalNotFound(id));
    return id;
  }

  function inTenant<Options extends { readonly tenant?: string }>(options: Options): Options {
    if ((options.tenant ?? tenant) === tenant) return { ...options, tenant };
    throw new KeelsonError(
      'forbidden',
      `This caller belongs to the tenant "${tenant}", and can name no other.`,
    );
  }

  /** An `Engine` written against an earlier release ignores the filter. */
  function checked<Listed extends Page<{ readonly tenant: string | null }>>(page: Listed): Listed {
    if (page.items.every((item) => item.tenant === tenant)) return page;
    throw new KeelsonError('invalid_config', 'This engine does not keep tenants apart.');
  }

  const noSchedules = (): Promise<never> =>
    Promise.reject(
      new KeelsonError('forbidden', 'Schedules belong to no tenant, so a caller with one cannot use them.'),
    );
  const approvals = async ({ runId, ...filter }: ApprovalFilter = {}): ReturnType<Engine['approvals']> =>
    checked(
      await engine.approvals(inTenant({ ...filter, runId: runId === undefined ? runId : await own(runId) })),
    );

  return {
    workflows: engine.workflows,
    prices: engine.prices,
    patience: engine.patience,
    offline: engine.offline,
    start: async (name, input, options = {}) => engine.start(name, input, inTenant(options)),
    deliver: async (workflow, event, options) => engine.deliver(workflow, event, inTenant(options)),
    runs: async (filter = {}) => checked(await engine.runs(inTenant(filter))),
    approvals,
    get: (id) => ownRun(id),
    wait: async (id, options) => engine.wait(await own(id), options),
    log: async (id, options) => engine.log(await own(id), options),
    async *watch(id, options) {
      yield* engine.watch(await own(id), options);
    },
    chart: async (id, hash) => engine.chart(await own(id), hash),
    send: async (id, event, options) => engine.send(await own(id), event, options),
    settle: async (id, settlement) => engine.settle(await own(id), settlement),
    cancel: async (id, options) => engine.cancel(await own(id), options),
    retry: async (id, options) => engine.retry(await own(id), options),
    fork: async (id, options) => engine.fork(await own(id), options),
    stats: async (workflow, filter = {}) => engine.stats(workflow, inTenant(filter)),
    spend: async (filter = {}) => engine.spend(inTenant(filter)),
    approval: async (id) => engine.approval(await ownApproval(id)),
    decide: async (id, decision) => engine.decide(await ownApproval(id), decision),
    schedules: noSchedules,
    pauseSchedule: noSchedules,
    resumeSchedule: noSchedules,
  };
}
