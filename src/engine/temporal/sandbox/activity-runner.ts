import {
  ActivityFailure,
  CancellationScope,
  isCancellation,
  scheduleActivity,
  TimeoutFailure,
} from '@temporalio/workflow';
import type { Launch, Notice, RevisionId, TaskCall, TaskReport } from '../protocol.ts';

// Temporal lets a workflow have 2,000 activities pending, and hangs above that.
const MAX_TASKS = 1000;
const MAX_HOOKS = 50;
// The sandbox may run for five seconds without yielding, and an overrun can crash its process.
const MAX_LAUNCHES_AT_ONCE = 50;
const MAX_QUEUED_MS = 60_000;
const MIN_QUEUED_MS = 100;
// The kernel times steps out. Temporal only needs some limit.
const NO_TIMEOUT = '3650d';

type Running = { readonly scope: CancellationScope; stopped: boolean };

/** Schedules a run's tasks and hook calls as activities. */
export class ActivityRunner {
  readonly #lease: number;
  readonly #report: (task: number, report: TaskReport) => void;
  readonly #waiting = new Map<number, Launch>();
  readonly #running = new Map<number, Running>();
  readonly #notices: Notice[] = [];
  readonly #calling = new Set<Notice>();

  constructor(lease: number, report: (task: number, report: TaskReport) => void) {
    this.#lease = lease;
    this.#report = report;
  }

  /** How many task activities are still pending. */
  get running(): number {
    return this.#running.size;
  }

  /** No task is running, apart from cancelled ones that have yet to end. */
  get idle(): boolean {
    for (const { stopped } of this.#running.values()) if (!stopped) return false;
    return true;
  }

  get callingHooks(): boolean {
    return this.#calling.size > 0;
  }

  get canLaunch(): boolean {
    const tasks = this.#waiting.size > 0 && this.#running.size < MAX_TASKS;
    return tasks || (this.#notices.length > 0 && this.#calling.size < MAX_HOOKS);
  }

  /** What continue-as-new passes on. A hook call in flight is repeated. */
  get carryOver(): { readonly start: Launch[]; readonly notices: Notice[] } {
    const start = [...this.#waiting.values()].map(({ job: _job, ...launch }) => launch);
    return { start, notices: [...this.#calling, ...this.#notices] };
  }

  add(launches: readonly Launch[], notices: readonly Notice[] = []): void {
    for (const launch of launches) this.#waiting.set(launch.task, launch);
    for (const notice of notices) this.#notices.push(notice);
  }

  stop(task: number): void {
    const waiting = this.#waiting.get(task);
    this.#waiting.delete(task);
    if (waiting?.effect) this.#report(task, { type: 'unbegun' });
    const running = this.#running.get(task);
    if (!running) return;
    running.stopped = true;
    running.scope.cancel();
  }

  /** Stops waiting for the tasks that are running, and reports them as lost. */
  abandon(): void {
    for (const task of this.#running.keys()) {
      this.stop(task);
      this.#running.delete(task);
      this.#report(task, { type: 'lost', crashed: false });
    }
  }

  launch(head: RevisionId): void {
    const max = Math.min(MAX_TASKS, this.#running.size + MAX_LAUNCHES_AT_ONCE);
    for (const launch of this.#waiting.values()) {
      if (this.#running.size >= max) break;
      this.#waiting.delete(launch.task);
      void this.#runTask({ launch, head });
    }
    for (const notice of this.#notices.splice(0, MAX_HOOKS - this.#calling.size)) void this.#runHook(notice);
  }

  async #runTask(call: TaskCall): Promise<void> {
    const { task, step, state, effect, timeout = Infinity } = call.launch;
    const running = { scope: new CancellationScope(), stopped: false };
    this.#running.set(task, running);
    const report = await running.scope
      .run(() =>
        scheduleActivity<TaskReport>(`step.${step}`, [call], {
          summary: state.slice(0, 80),
          // Temporal says whether an activity was picked up only by this timeout, or by cancelling it.
          scheduleToStartTimeout: Math.max(MIN_QUEUED_MS, Math.min(timeout, MAX_QUEUED_MS)),
          startToCloseTimeout: NO_TIMEOUT,
          heartbeatTimeout: this.#lease,
          retry: { maximumAttempts: 1 },
          cancellationType: effect ? 'WAIT_CANCELLATION_COMPLETED' : 'TRY_CANCEL',
        }),
      )
      .catch(toReport);
    if (this.#running.delete(task) && (effect || !running.stopped)) this.#report(task, report);
  }

  async #runHook(notice: Notice): Promise<void> {
    this.#calling.add(notice);
    await scheduleActivity('hook', [notice], {
      summary: notice.approval === undefined ? 'onEnd' : 'onApproval',
      startToCloseTimeout: '1m',
      heartbeatTimeout: this.#lease,
      retry: { initialInterval: '1s', maximumInterval: '1h' },
    }).catch(() => {
      // It is retried without end, so only an operator can have made it fail.
    });
    this.#calling.delete(notice);
  }
}

/** A step's activity never throws, so a cancelled one had not been picked up. */
function toReport(error: unknown): TaskReport {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  const neverPickedUp = cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START';
  return neverPickedUp || isCancellation(error) ? { type: 'unbegun' } : { type: 'lost', crashed: true };
}
