import { Context } from '@temporalio/activity';
import type { LiveText } from '../../core/log.ts';
import type { Result } from '../../core/step.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Task } from '../../kernel/state.ts';
import { diff, patch } from '../../patch/index.ts';
import { toConcurrency } from '../options.ts';
import { perform } from '../perform.ts';
import { Queue } from '../queue.ts';
import { type Assignment, assignment } from './edit.ts';
import type { Host } from './host.ts';
import { bytesOf } from './packing.ts';
import { MAX_BYTES, NEWS_SIGNAL, type Report, type TaskCall } from './protocol.ts';

export const BEATS_PER_LEASE = 5;

const DECLINE_MS = 2000;
const UNBEGUN = { type: 'unbegun' } as const;
const SHUT_DOWN = { type: 'lost', crashed: false } as const;

/** The execution that the current activity belongs to. */
export function currentExecution(): { readonly workflowId: string; readonly execution: string } {
  const { workflowId = '', runId = '' } = Context.current().info.workflowExecution ?? {};
  return { workflowId, execution: runId };
}

/** Tells Temporal that the current activity is alive, for as long as `work` takes. */
export async function beating<Value>(work: () => Promise<Value>): Promise<Value> {
  const { heartbeat, info } = Context.current();
  const beat = setInterval(heartbeat, (info.heartbeatTimeoutMs ?? 10_000) / BEATS_PER_LEASE);
  try {
    return await work();
  } finally {
    clearInterval(beat);
  }
}

/** Carries out tasks, each as one attempt of one activity. */
export class Tasks {
  readonly #host: Host;
  readonly #queue: Queue<() => void>;
  /** How to cut each attempt short. */
  readonly #cuts = new Map<() => void, Task>();

  constructor(host: Host) {
    this.#host = host;
    this.#queue = new Queue(toConcurrency(host.options));
  }

  /** It never throws: the workflow would take that for a crash. */
  readonly activity = (call: TaskCall): Promise<Report> =>
    beating(async () => {
      const job = await this.#prepare(call).catch((error: unknown) => {
        this.#host.report('A task is waiting for a worker that can carry it out', error);
      });
      if (job) return this.#attempt(job);
      // It is offered again at once, perhaps to this worker.
      await this.#host.pause(Math.max(0, Math.min(DECLINE_MS, (call.launch.timeout ?? Infinity) / 2)));
      return UNBEGUN;
    });

  /** Aborts the attempts under way, and reports them as lost to a shutdown. */
  cut(effectsToo: boolean): void {
    for (const [cut, { effect }] of this.#cuts) if (effectsToo || !effect) cut();
  }

  async #prepare({ launch, head }: TaskCall): Promise<(Assignment & { workflow: Workflow }) | undefined> {
    const { catalog, history, options } = this.#host;
    const { workflowId, execution } = currentExecution();
    const doc = launch.job === undefined ? await history.at(workflowId, { ...head, execution }) : undefined;
    // `Edit` wrote it from an `Assignment`.
    const job = launch.job
      ? (patch(undefined, launch.job) as Assignment)
      : doc && assignment(doc, launch.task);
    if (!job) return undefined;
    const workflow = catalog.get(job.run.workflow);
    if (job.task.command.type === 'model') options.model.ready?.();
    return workflow.chart.hash === job.run.chart ? { ...job, workflow } : undefined;
  }

  async #attempt(job: Assignment & { workflow: Workflow }): Promise<Report> {
    const host = this.#host;
    const { task, invocation } = job;
    const context = Context.current();
    const controller = new AbortController();
    let cut = (): void => {};
    const wasCut = new Promise<undefined>((resolve) => {
      cut = () => {
        resolve(undefined);
        controller.abort();
      };
    });
    const cancelled = (): void => {
      // If Temporal has only lost touch, a once-only effect is left to finish: that may spare a person the settling.
      if (!task.effect) cut();
      else if (context.cancellationDetails?.cancelRequested) void this.#abortOnceOver(job, controller, cut);
      else if (task.effect !== 'once') controller.abort();
    };
    if (host.closing.signal.aborted || context.cancellationSignal.aborted) return UNBEGUN;
    context.cancellationSignal.addEventListener('abort', cancelled);
    this.#cuts.set(cut, task);
    const { room, leave } = this.#enter(task);
    // The room is free at once, because a step may ignore its signal.
    controller.signal.addEventListener('abort', leave);
    const aborted = new Promise((resolve) => controller.signal.addEventListener('abort', resolve));
    try {
      await Promise.race([room, aborted]);
      const late = (invocation.deadline ?? Infinity) <= host.now();
      if (late || controller.signal.aborted || context.cancellationSignal.aborted) return UNBEGUN;
      const began = Date.now();
      const result = await Promise.race([this.#perform(job, controller.signal), wasCut]);
      if (!result) return SHUT_DOWN;
      const text = diff(undefined, result);
      const bytes = bytesOf(text);
      if (bytes > MAX_BYTES) return { type: 'oversized', bytes };
      const report = { type: 'result', result: text, at: host.now() } as const;
      const slow = Date.now() - began > (context.info.heartbeatTimeoutMs ?? 0) / 2;
      if (task.effect === 'once' && slow && result.type === 'value') await this.#signal(task, report);
      return report;
    } finally {
      leave();
      this.#cuts.delete(cut);
    }
  }

  async #perform(
    { workflow, run, invocation, task, trace }: Assignment & { workflow: Workflow },
    signal: AbortSignal,
  ): Promise<Result> {
    const { options, listeners, telemetry } = this.#host;
    const onText = (text: LiveText): void => {
      for (const listener of listeners.get(run.id) ?? []) listener.hear({ text, after: run.seq });
    };
    const job = { workflow, runId: run.id, invocation, task };
    const work = (): Promise<Result> => perform(job, options, { signal, onText });
    const span = telemetry.open(run, trace);
    try {
      return await (span ? span.around(job, work) : work());
    } finally {
      span?.close();
    }
  }

  /** An effect is also cancelled just in case that it has not begun. Only the run says whether to abort it. */
  async #abortOnceOver(
    { run, task }: Assignment,
    controller: AbortController,
    cut: () => void,
  ): Promise<void> {
    const host = this.#host;
    while (this.#cuts.has(cut) && !host.closing.signal.aborted) {
      const latest = await host.history.latest(host.target(run.id)).catch(() => undefined);
      if (latest && !assignment(latest.doc, task.id)) return controller.abort();
      await host.pause(host.settings.lease / BEATS_PER_LEASE);
    }
  }

  /** Temporal drops the result of an activity that it has given up on, so this one goes a second way too. */
  async #signal(task: Task, report: Report): Promise<void> {
    const { workflowId } = currentExecution();
    await this.#host.server
      .call(({ workflow }) =>
        workflow.getHandle(workflowId).signal(NEWS_SIGNAL, { ...report, task: task.id }),
      )
      .catch(() => {});
  }

  /** Waits in line for the limits on model calls, and for a task that is to run alone. */
  #enter(task: Task): { readonly room: Promise<void>; readonly leave: () => void } {
    const queue = this.#queue;
    let place: 'line' | 'room' | 'gone' = 'line';
    let admit = (): void => {};
    const room = new Promise<void>((resolve) => {
      admit = () => {
        place = 'room';
        resolve();
      };
    });
    const deal = (): void => {
      for (let next = queue.peek(); next && queue.take(next); next = queue.peek()) next();
    };
    queue.set(admit, [task]);
    deal();
    const leave = (): void => {
      if (place === 'room') queue.release(task);
      else queue.set(admit, []);
      place = 'gone';
      deal();
    };
    return { room, leave };
  }
}
