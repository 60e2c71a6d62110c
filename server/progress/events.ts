import { stepAt } from '../../src/core/invokes.ts';
import type { Entry, LiveText } from '../../src/core/log.ts';
import type { ProgressEvent, RunProgress, StepEvent, StepSource } from '../../src/core/progress.ts';
import { placeLabel, type Run } from '../../src/core/run.ts';
import type { Step } from '../../src/core/step.ts';
import type { Workflow } from '../../src/core/workflow.ts';
import type { RouteEngine } from '../tenant.ts';
import { loadedWorkflow } from '../workflows.ts';
import { DraftReader } from './draft.ts';
import { Finished } from './finished.ts';

/**
 * A run as its end user sees it. Every event is built field by field, so nothing new in a log can reach it.
 * Each connection begins with the latest value of each step, and so needs no memory of an earlier one.
 */
export async function* progressEvents(
  engine: RouteEngine,
  first: Run,
  signal: AbortSignal,
): AsyncIterable<ProgressEvent> {
  const steps = new StreamedSteps(loadedWorkflow(engine, first.workflow));
  let run = first;
  let shown = '';
  for await (const item of engine.watch(run.id, { signal })) {
    if (item.type === 'text') {
      steps.read(item);
      if (shown !== '') yield* steps.flush();
      continue;
    }
    steps.apply(item);
    if (item.seq > run.seq) run = await engine.get(run.id);
    // The run may be ahead of the entries, and must not be shown as done before its last value.
    if (item.seq < run.seq) continue;
    if (run.status === 'done') steps.end(run.output);
    yield* steps.flush();
    const data = progressOf(run);
    if (JSON.stringify(data) !== shown) yield { event: 'run', data };
    shown = JSON.stringify(data);
    if (data.status === 'done') return;
  }
}

function progressOf({ status, state, outcome, waitingFor }: Run): RunProgress {
  return { status, state, outcome, waitingFor: [...new Set(waitingFor.map(({ type }) => type))] };
}

type Active = {
  readonly source: StepSource;
  readonly first: Step | undefined;
  /** The step at work: that of the state, or a fallback. Undefined where the log does not say which. */
  step: Step | undefined;
  hasDraft: boolean;
  /** Its latest model call. */
  task: number;
  reader?: DraftReader;
};

class StreamedSteps {
  readonly #workflow: Workflow | undefined;
  readonly #active = new Map<number, Active>();
  readonly #finished = new Finished((event) => this.#send(event));
  /** By step, what has yet to be sent. A new value replaces all before it. */
  readonly #unsent = new Map<string, ProgressEvent[]>();

  constructor(workflow: Workflow | undefined) {
    this.#workflow = workflow;
  }

  apply(entry: Entry): void {
    if (entry.type === 'run.ended' || entry.type === 'run.upgraded') {
      for (const active of this.#active.values()) {
        if (entry.type === 'run.ended') this.#show(active, 'withdrawn');
        // A fallback may now go on, or give way to its step again.
        if (active.step !== active.first) active.step = undefined;
      }
    }
    if (!('invocation' in entry)) return;
    this.#finished.apply(entry);
    if (entry.type === 'step.started' && (entry.kind === 'llm' || entry.kind === 'agent')) {
      const { state, item, step: name } = entry;
      const source = { id: `${name}@${placeLabel(entry)}`, step: name, state, item };
      const step = stepAt(this.#workflow, entry);
      if (!this.#active.has(entry.invocation))
        this.#active.set(entry.invocation, { source, first: step, step, hasDraft: false, task: -1 });
    }
    const active = this.#active.get(entry.invocation);
    if (!active) return;
    switch (entry.type) {
      case 'model.called':
        return this.#beginCall(active, entry.task);
      case 'step.fallback':
        this.#show(active, 'withdrawn');
        active.step = active.step?.traits.fallback;
        return this.#show(active, 'draft');
      case 'step.note':
        return entry.note === 'repair' ? this.#show(active, 'draft') : undefined;
      case 'step.started':
      case 'step.retrying':
      case 'step.interrupted':
      case 'model.failed':
        return this.#show(active, 'draft');
      case 'step.finished':
        this.#active.delete(entry.invocation);
        return this.#show(active, 'final', entry.output);
      case 'step.failed':
        this.#show(active, 'withdrawn');
        // If this stops the run, a retry resumes the same invocation, and not in its fallback.
        active.step = active.first;
        return;
      case 'step.stopped':
        this.#active.delete(entry.invocation);
        return this.#show(active, 'withdrawn');
      default:
    }
  }

  read({ invocation, task, text }: LiveText): void {
    const active = this.#active.get(invocation);
    if (!active || task < active.task) return;
    this.#beginCall(active, task);
    const changes = active.reader?.read(text) ?? [];
    if (changes.length === 0) return;
    const { id } = active.source;
    const unsent = this.#unsent.get(id) ?? [];
    unsent.push({ event: 'draft', data: { id, changes } });
    this.#unsent.set(id, unsent);
  }

  end(output: unknown): void {
    this.#finished.end(output);
  }

  flush(): ProgressEvent[] {
    const events = [...this.#unsent.values()].flat();
    this.#unsent.clear();
    return events;
  }

  #beginCall(active: Active, task: number): void {
    if (task <= active.task) return;
    this.#show(active, 'draft');
    const drafted = active.step?.traits.stream?.draft;
    active.task = task;
    active.reader = drafted && new DraftReader(drafted);
  }

  #show(active: Active, status: StepEvent['status'], value?: unknown): void {
    active.reader = undefined;
    // A fallback's output is its step's, whether or not the fallback is marked.
    const isMarked = (active.first?.traits.stream ?? active.step?.traits.stream) !== undefined;
    if (!isMarked || (status === 'withdrawn' && !active.hasDraft)) return;
    active.hasDraft = status === 'draft';
    const event = { ...active.source, status, value };
    this.#finished.note(event);
    this.#send(event);
  }

  #send(data: StepEvent): void {
    this.#unsent.set(data.id, [{ event: 'step', data }]);
  }
}
