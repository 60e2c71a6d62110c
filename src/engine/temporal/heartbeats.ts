import { Context } from '@temporalio/activity';
import type { Host } from './host.ts';
import { STATUS } from './server.ts';

/*
 * A heartbeat shows that a worker is alive, and its reply is the only way in which an activity hears that it was
 * cancelled. Temporal Cloud bills each. So they are only as frequent as liveness needs, and a read, which is not
 * billed, finds out when another would bring news.
 */

const BEATS_PER_LEASE = 2;
// A lost effect may need a person, and the SDK repeats a failed heartbeat so slowly that a short outage uses up half a lease.
const EFFECT_BEATS_PER_LEASE = 3;
const CHECKS_PER_LEASE = 5;
const MAX_CHECK_MS = 2000;
// Temporal's numbers for a workflow's status and a pending activity's state.
const RUNNING = 1;
const STARTED = 2;

/** How often a worker asks whether its running steps are still wanted. */
export function checkInterval(lease: number): number {
  return Math.min(lease / CHECKS_PER_LEASE, MAX_CHECK_MS);
}

function leaseOf({ info }: Context): number {
  return info.heartbeatTimeoutMs ?? 10_000;
}

/** The execution that the current activity belongs to. */
export function currentExecution(): { readonly workflowId: string; readonly execution: string } {
  const { workflowId = '', runId = '' } = Context.current().info.workflowExecution ?? {};
  return { workflowId, execution: runId };
}

/** Sends heartbeats for the current activity until `work` settles. */
export async function withHeartbeat<Value>(work: () => Promise<Value>, effect = false): Promise<Value> {
  const context = Context.current();
  const beats = effect ? EFFECT_BEATS_PER_LEASE : BEATS_PER_LEASE;
  const beat = setInterval(context.heartbeat, leaseOf(context) / beats);
  try {
    return await work();
  } finally {
    clearInterval(beat);
  }
}

type Watch = { readonly activities: Set<Context>; readonly timer: NodeJS.Timeout; reading: boolean };

/** Sends an early heartbeat for an activity that Temporal has cancelled or given up. One read serves a whole run. */
export class CancellationWatcher {
  readonly #host: Host;
  readonly #byExecution = new Map<string, Watch>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Watches the current activity until `work` settles. */
  async during<Value>(work: () => Promise<Value>): Promise<Value> {
    const context = Context.current();
    const { workflowId, execution } = currentExecution();
    const watch: Watch = this.#byExecution.get(execution) ?? {
      activities: new Set(),
      timer: setInterval(
        () => void this.#check(workflowId, execution, watch),
        checkInterval(leaseOf(context)),
      ),
      reading: false,
    };
    this.#byExecution.set(execution, watch);
    watch.activities.add(context);
    try {
      return await work();
    } finally {
      watch.activities.delete(context);
      if (watch.activities.size === 0) {
        clearInterval(watch.timer);
        this.#byExecution.delete(execution);
      }
    }
  }

  async #check(workflowId: string, runId: string, watch: Watch): Promise<void> {
    const unaware = [...watch.activities].filter(({ cancellationSignal }) => !cancellationSignal.aborted);
    if (watch.reading || unaware.length === 0) return;
    watch.reading = true;
    const wanted = await this.#wanted(workflowId, runId).catch(() => undefined);
    watch.reading = false;
    // If the read failed, the next regular heartbeat brings the news.
    if (!wanted) return;
    for (const context of unaware)
      if (watch.activities.has(context) && !wanted.has(context.info.activityId)) context.heartbeat();
  }

  /** The ids of the activities that should go on. */
  async #wanted(workflowId: string, runId: string): Promise<Set<unknown>> {
    const described = await this.#host.server.unless(STATUS.notFound, ({ workflowService, options }) =>
      workflowService.describeWorkflowExecution({
        namespace: options.namespace,
        execution: { workflowId, runId },
      }),
    );
    const pending = described?.workflowExecutionInfo?.status === RUNNING ? described.pendingActivities : [];
    return new Set(pending.filter(({ state }) => state === STARTED).map(({ activityId }) => activityId));
  }
}
