import {
  ActivityFailure,
  CancellationScope,
  isCancellation,
  scheduleActivity,
  TimeoutFailure,
} from '@temporalio/workflow';
import type { Head, Launch, Notice, Report, TaskCall } from '../protocol.ts';

// Temporal lets a workflow have 2,000 activities pending, and hangs above that.
const MAX_TASKS = 1000;
const MAX_HOOKS = 50;
// The sandbox gets five seconds at a stretch, and overrunning them can take its process down.
const AT_A_STRETCH = 50;
const LONGEST_IN_LINE = 60_000;
const SHORTEST_IN_LINE = 100;
// The kernel times steps out. Temporal only needs some limit.
const FOR_EVER = '3650d';

type Running = { readonly scope: CancellationScope; stopped: boolean };

/** A run's tasks and hooks, as activities. */
export class Work {
  readonly #lease: number;
  readonly #report: (task: number, report: Report) => void;
  readonly #waiting = new Map<number, Launch>();
  readonly #running = new Map<number, Running>();
  readonly #notices: Notice[] = [];
  readonly #calling = new Set<Notice>();

  constructor(lease: number, report: (task: number, report: Report) => void) {
    this.#lease = lease;
    this.#report = report;
  }

  /** How many activities may yet report on a task. */
  get running(): number {
    return this.#running.size;
  }

  /** No task is at work. One that was stopped may still be winding down. */
  get idle(): boolean {
    for (const { stopped } of this.#running.values()) if (!stopped) return false;
    return true;
  }

  get calling(): boolean {
    return this.#calling.size > 0;
  }

  get canLaunch(): boolean {
    const tasks = this.#waiting.size > 0 && this.#running.size < MAX_TASKS;
    return tasks || (this.#notices.length > 0 && this.#calling.size < MAX_HOOKS);
  }

  /** What the next execution takes over. A hook that is being called is called again. */
  get left(): { readonly start: Launch[]; readonly notices: Notice[] } {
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

  launch(head: Head): void {
    const most = Math.min(MAX_TASKS, this.#running.size + AT_A_STRETCH);
    for (const launch of this.#waiting.values()) {
      if (this.#running.size >= most) break;
      this.#waiting.delete(launch.task);
      void this.#perform({ launch, head });
    }
    for (const notice of this.#notices.splice(0, MAX_HOOKS - this.#calling.size)) void this.#call(notice);
  }

  async #perform(call: TaskCall): Promise<void> {
    const { task, step, state, effect, timeout = Infinity } = call.launch;
    const running = { scope: new CancellationScope(), stopped: false };
    this.#running.set(task, running);
    const report = await running.scope
      .run(() =>
        scheduleActivity<Report>(`step.${step}`, [call], {
          summary: state.slice(0, 80),
          // Temporal says whether an activity was picked up only by this timeout, or by cancelling it.
          scheduleToStartTimeout: Math.max(SHORTEST_IN_LINE, Math.min(timeout, LONGEST_IN_LINE)),
          startToCloseTimeout: FOR_EVER,
          heartbeatTimeout: this.#lease,
          retry: { maximumAttempts: 1 },
          cancellationType: effect ? 'WAIT_CANCELLATION_COMPLETED' : 'TRY_CANCEL',
        }),
      )
      .catch(toReport);
    if (this.#running.delete(task) && (effect || !running.stopped)) this.#report(task, report);
  }

  async #call(notice: Notice): Promise<void> {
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
function toReport(error: unknown): Report {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  const inLine = cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START';
  return inLine || isCancellation(error) ? { type: 'unbegun' } : { type: 'lost', crashed: true };
}
