import { Context } from '@temporalio/activity';
import type { LiveText } from '../../core/log.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Reported } from '../../kernel/input.ts';
import type { Task } from '../../kernel/state.ts';
import { needsGrace } from '../../kernel/view.ts';
import { diff, patch } from '../../patch/index.ts';
import { executeTask } from '../execute.ts';
import { toConcurrency } from '../options.ts';
import { Queue } from '../queue.ts';
import { CancellationWatcher, checkInterval, currentExecution, withHeartbeat } from './heartbeats.ts';
import type { Host } from './host.ts';
import { Launcher } from './launch.ts';
import { bytesOf } from './payloads.ts';
import { MAX_BYTES, MESSAGE_SIGNAL, type TaskCall, type TaskReport } from './protocol.ts';
import { type TaskPayload, taskPayload } from './revision-builder.ts';

const DECLINE_MS = 2000;
const NOT_STARTED = { type: 'unbegun' } as const;
const SHUT_DOWN = { type: 'lost', crashed: false } as const;

type Prepared = TaskPayload & { readonly workflow: Workflow };

/** Executes tasks, each as a single attempt of one activity. */
export class TaskRunner {
  readonly #host: Host;
  readonly #queue: Queue<() => void>;
  readonly #launcher: Launcher;
  readonly #cancellations: CancellationWatcher;
  /** The function that interrupts each attempt in flight. */
  readonly #interrupts = new Map<() => void, Task>();

  constructor(host: Host) {
    this.#host = host;
    this.#launcher = new Launcher(host);
    this.#cancellations = new CancellationWatcher(host);
    this.#queue = new Queue(toConcurrency(host.options));
  }

  /** Never throws, because the workflow would treat that as a crash. */
  readonly activity = (call: TaskCall): Promise<TaskReport> =>
    withHeartbeat(async () => {
      const payload = await this.#prepare(call).catch((error: unknown) => {
        this.#host.report('A task is waiting for a worker that can carry it out', error);
      });
      if (payload) return this.#cancellations.during(() => this.#runAttempt(payload));
      // The workflow reschedules it at once, perhaps on this worker, so wait to avoid a busy loop.
      await this.#host.sleep(Math.max(0, Math.min(DECLINE_MS, (call.launch.timeout ?? Infinity) / 2)));
      return NOT_STARTED;
    }, call.launch.effect);

  /** Aborts the attempts in flight, and reports them as lost to a shutdown. */
  interrupt(effectsToo: boolean): void {
    for (const [interrupt, task] of this.#interrupts) if (effectsToo || !needsGrace(task)) interrupt();
  }

  async #prepare({ launch, head }: TaskCall): Promise<Prepared | undefined> {
    const { catalog, history } = this.#host;
    const { workflowId, execution } = currentExecution();
    const doc = launch.job ? undefined : await history.at(workflowId, { ...head, execution });
    // `RevisionBuilder` wrote it from a `TaskPayload`.
    const payload = launch.job
      ? (patch(undefined, launch.job) as TaskPayload)
      : doc && taskPayload(doc, launch.task);
    if (!payload) return undefined;
    const workflow = catalog.get(payload.run.workflow);
    const blocker = this.#host.blocker(payload.task);
    if (blocker) throw blocker;
    return workflow.chart.hash === payload.run.chart ? { ...payload, workflow } : undefined;
  }

  async #runAttempt(payload: Prepared): Promise<TaskReport> {
    const host = this.#host;
    const { task } = payload;
    const context = Context.current();
    const controller = new AbortController();
    let interrupt = (): void => {};
    const interrupted = new Promise<undefined>((resolve) => {
      interrupt = () => {
        resolve(undefined);
        controller.abort();
      };
    });
    const cancelled = (): void => {
      // After a mere heartbeat timeout a once-only effect may finish: its result can save a person from settling it.
      if (!task.effect) interrupt();
      else if (context.cancellationDetails?.cancelRequested)
        void this.#abortIfDropped(payload, controller, interrupt);
      else if (task.effect !== 'once') controller.abort();
    };
    if (host.closing.signal.aborted || context.cancellationSignal.aborted) return NOT_STARTED;
    context.cancellationSignal.addEventListener('abort', cancelled);
    this.#interrupts.set(interrupt, task);
    const { acquired, release } = this.#acquire(task);
    // Release at once, because a step may ignore its signal.
    controller.signal.addEventListener('abort', release);
    const aborted = new Promise((resolve) => controller.signal.addEventListener('abort', resolve));
    try {
      await Promise.race([acquired, aborted]);
      const unwanted = (): boolean => controller.signal.aborted || context.cancellationSignal.aborted;
      const launched = task.queued && !unwanted() ? await this.#launcher.launch(payload, unwanted) : payload;
      if (!launched || unwanted() || (launched.invocation.deadline ?? Infinity) <= host.now())
        return NOT_STARTED;
      const began = Date.now();
      const result = await Promise.race([
        this.#execute({ ...payload, ...launched }, controller.signal),
        interrupted,
      ]);
      if (!result) return SHUT_DOWN;
      const text = diff(undefined, result);
      const bytes = bytesOf(text);
      if (bytes > MAX_BYTES) return { type: 'oversized', bytes };
      const report = { type: 'result', result: text, at: host.now() } as const;
      const slow = Date.now() - began > (context.info.heartbeatTimeoutMs ?? 0) / 2;
      if (task.effect === 'once' && slow && result.type === 'value') await this.#signal(task, report);
      return report;
    } finally {
      release();
      this.#interrupts.delete(interrupt);
    }
  }

  async #execute(
    { workflow, run, invocation, task, trace }: Prepared,
    signal: AbortSignal,
  ): Promise<Reported> {
    const { subscriptions, telemetry } = this.#host;
    const onText = (text: LiveText): void => {
      for (const each of subscriptions.get(run.id) ?? []) each.pushText({ text, after: run.seq });
    };
    const resolved = { workflow, runId: run.id, run, invocation, task };
    const work = (): Promise<Reported> => executeTask(resolved, this.#host, { signal, onText });
    const span = telemetry.open(run, trace);
    try {
      return await (span ? span.around(resolved, work) : work());
    } finally {
      span?.close();
    }
  }

  /** An effect is also cancelled just to keep it from starting, so abort only once the run drops the task. */
  async #abortIfDropped(
    { run, task }: TaskPayload,
    controller: AbortController,
    interrupt: () => void,
  ): Promise<void> {
    const host = this.#host;
    while (this.#interrupts.has(interrupt) && !host.closing.signal.aborted) {
      const latest = await host.history.latest(host.target(run.id)).catch(() => undefined);
      if (latest && !taskPayload(latest.doc, task.id)) return controller.abort();
      await host.sleep(checkInterval(host.settings.lease));
    }
  }

  /** Temporal drops the result of an activity that timed out, so a slow effect's result is also sent as a signal. */
  async #signal(task: Task, report: TaskReport): Promise<void> {
    const { workflowId } = currentExecution();
    await this.#host.server
      .call(({ workflow }) =>
        workflow.getHandle(workflowId).signal(MESSAGE_SIGNAL, { ...report, task: task.id }),
      )
      .catch(() => {});
  }

  /** Queues the task under the model concurrency limits and the kernel's crash isolation. */
  #acquire(task: Task): { readonly acquired: Promise<void>; readonly release: () => void } {
    const queue = this.#queue;
    let stage: 'queued' | 'running' | 'released' = 'queued';
    let admit = (): void => {};
    const acquired = new Promise<void>((resolve) => {
      admit = () => {
        stage = 'running';
        resolve();
      };
    });
    const dispatch = (): void => {
      for (let next = queue.peek(); next && queue.take(next); next = queue.peek()) next();
    };
    queue.set(admit, [task]);
    dispatch();
    const release = (): void => {
      if (stage === 'running') queue.release(task);
      else queue.set(admit, []);
      stage = 'released';
      dispatch();
    };
    return { acquired, release };
  }
}
