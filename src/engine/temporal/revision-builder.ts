import { randomUUID } from 'node:crypto';
import type { KeelsonError } from '../../core/errors.ts';
import type { Entry } from '../../core/log.ts';
import type { Approval } from '../../core/run.ts';
import type { Workflow } from '../../core/workflow.ts';
import { advance } from '../../kernel/advance.ts';
import type { Input } from '../../kernel/input.ts';
import type { Invocation, RunState, Task } from '../../kernel/state.ts';
import { wakeAt } from '../../kernel/time.ts';
import { isUnwantedEffect } from '../../kernel/unstarted.ts';
import { isWork, view } from '../../kernel/view.ts';
import { diff } from '../../patch/index.ts';
import type { ResolvedTask } from '../execute.ts';
import type { TraceParent } from '../telemetry.ts';
import type { Document } from './document.ts';
import type { Host } from './host.ts';
import { bytesOf, compress } from './payloads.ts';
import {
  type Commit,
  type Launch,
  MAX_BYTES,
  MAX_PAYLOAD,
  type Notice,
  QUEUED,
  type Wake,
} from './protocol.ts';
import { listingDelayOf, listingOf } from './visibility.ts';

/** What an activity needs to execute a task. Histories record it, so its field names are fixed. */
export type TaskPayload = {
  readonly run: Pick<RunState, 'id' | 'workflow' | 'chart' | 'offline' | 'seq'> & ResolvedTask['run'];
  readonly invocation: Invocation;
  readonly task: Task;
  readonly trace?: TraceParent;
};

export type Base = { readonly doc: Document; readonly revision: number; readonly size: number };

/** `fits` says whether it is within Temporal's payload limits. */
export type BuiltRevision = { readonly commit: Commit; readonly doc: Document; readonly fits: boolean };

const MAX_INLINE_BYTES = 8000;
const INLINE_BUDGET = 64_000;
// Measuring a state takes time, so one that is near the limit may grow by this much between measurements.
const SLACK = 100_000;

/** Undefined if the task should no longer run. */
export function taskPayload(
  { run, trace }: Pick<Document, 'run' | 'trace'>,
  id: number,
): TaskPayload | undefined {
  const task = run.tasks[id];
  const invocation = task && isWork(task) && run.invocations[task.owner];
  if (!invocation) return undefined;
  const { workflow, chart, offline, seq, tenant, startedBy, labels, computedLabels } = run;
  const bare = { ...invocation, memory: undefined };
  const whose = { tenant, startedBy, labels, computedLabels };
  return { run: { id: run.id, workflow, chart, offline, seq, ...whose }, invocation: bare, task, trace };
}

/** Builds a run's next revision by applying inputs through the kernel. */
export class RevisionBuilder {
  run: RunState | undefined;
  trace: TraceParent | undefined;
  readonly log: Entry[] = [];
  readonly actions: (() => unknown)[] = [];
  readonly host: Host;
  readonly workflow: Workflow;
  readonly #base: Base | undefined;
  readonly #start = new Set<number>();
  readonly #stop: number[] = [];
  #approvals: readonly Approval[];

  constructor(host: Host, workflow: Workflow, base?: Base) {
    this.host = host;
    this.workflow = workflow;
    this.#base = base;
    this.run = base?.doc.run;
    this.trace = base?.doc.trace;
    this.#approvals = base?.doc.approvals ?? [];
  }

  /** The run was not done before this revision, and is now. */
  get ended(): boolean {
    return this.run?.ended !== undefined && this.run.ended !== this.#base?.doc.run.ended;
  }

  get wake(): Wake {
    const at = this.run ? wakeAt(this.run) : null;
    return at === null ? null : { at, after: at - this.host.now() };
  }

  apply(input: Input, now = this.host.now()): KeelsonError | undefined {
    // Tasks that this revision adds cannot have started. Any earlier one may have: only Temporal knows.
    const started =
      this.#start.size > 0 ? Object.keys(this.#base?.doc.run.tasks ?? {}).map(Number) : undefined;
    const { prices } = this.host.options;
    const env = { now, appliedAt: this.host.now(), prices, models: this.host.models, started, queues: true };
    const change = advance(this.workflow, this.run, input, env);
    if ('refused' in change) return change.refused;
    const { run, log, actions, start, stop, opened, closed, signed } = change;
    this.run = run;
    for (const entry of log) this.log.push(entry);
    for (const action of actions) this.actions.push(action);
    for (const task of stop) if (!this.#start.delete(task)) this.#stop.push(task);
    for (const { id } of start) this.#start.add(id);
    if (opened.length > 0 || closed.length > 0) {
      const gone = new Set(closed);
      this.#approvals = [...this.#approvals.filter(({ id }) => !gone.has(id)), ...opened];
    }
    for (const approval of signed)
      this.#approvals = this.#approvals.map((each) => (each.id === approval.id ? approval : each));
    return undefined;
  }

  /** Launches for those of the tasks that should still run. */
  launches(tasks: Iterable<number>, inlineBudget = INLINE_BUDGET): Launch[] {
    const { run, trace } = this;
    const launches: Launch[] = [];
    for (const id of tasks) {
      const payload = run && taskPayload({ run, trace }, id);
      if (!payload) continue;
      const { step, state, deadline } = payload.invocation;
      if (payload.task.queued) {
        launches.push({ task: id, step, state, ...(payload.task.effect && { effect: true }), job: QUEUED });
        continue;
      }
      const text = inlineBudget > 0 ? diff(undefined, payload) : '';
      inlineBudget -= text.length;
      launches.push({
        task: id,
        step,
        state,
        ...(payload.task.effect && { effect: true }),
        ...(deadline !== undefined && { timeout: deadline - this.host.now() }),
        ...(text && text.length <= MAX_INLINE_BYTES && { job: text }),
      });
    }
    return launches;
  }

  /** Undefined if nothing has changed. */
  build(): BuiltRevision | undefined {
    const { run, log, trace } = this;
    const base = this.#base;
    if (!run || run === base?.doc.run) return undefined;
    const doc: Document = { run, log, approvals: this.#approvals, ...(trace && { trace }) };
    const patch = compress(diff(base?.doc, doc));
    const estimate = (base?.size ?? 0) + patch.size;
    const measured = estimate > MAX_BYTES + SLACK ? compress(diff(undefined, doc)).size : undefined;
    const commit: Commit = {
      revision: (base?.revision ?? 0) + 1,
      mark: randomUUID(),
      patch: patch.text,
      since: run.seq - log.length,
      size: measured ?? estimate,
      start: this.launches(this.#start),
      stop: [
        ...this.#stop,
        ...Object.values(run.tasks).flatMap((task) => (isUnwantedEffect(run, task) ? task.id : [])),
      ],
      notices: this.#notices(),
      wake: this.wake,
      listing: listingOf(doc),
      listingDelay: listingDelayOf(this.workflow),
      over: run.ended !== undefined && !view(run).retryable,
    };
    // A run that is stopped for good needs no further execution, so only its patch has to fit.
    const final = run.stopped !== undefined && run.stopped.pending === undefined;
    const fits = (final || (measured ?? 0) <= MAX_BYTES) && bytesOf(commit) <= MAX_PAYLOAD;
    return { commit, doc, fits };
  }

  #notices(): Notice[] {
    const { onApproval, onEnd } = this.host.options;
    // A process that does no work may lack hooks that the workers have.
    const hooksUnknown = this.host.mode !== 'all';
    const before = this.#base?.doc.approvals ?? [];
    const known = new Set(before === this.#approvals ? [] : before.map(({ id }) => id));
    const asked = before === this.#approvals || !(onApproval || hooksUnknown) ? [] : this.#approvals;
    const notices = asked.filter(({ id }) => !known.has(id)).map(({ id }): Notice => ({ approval: id }));
    return this.ended && (onEnd || hooksUnknown) ? [...notices, {}] : notices;
  }
}
