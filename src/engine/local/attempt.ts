import { isKeelsonError, type KeelsonError } from '../../core/errors.ts';
import type { LiveText } from '../../core/log.ts';
import type { Reported } from '../../kernel/input.ts';
import type { Task } from '../../kernel/state.ts';
import type { TaskIO } from '../execute.ts';
import type { WriteRequest } from './cached-run.ts';
import type { Stored } from './document.ts';
import type { RevisionBuilder } from './revision-builder.ts';

/** One execution of one task in this process. */
export class Attempt implements TaskIO {
  readonly task: Task;
  readonly onText: (text: LiveText) => void;
  /** Its function has returned. */
  finished = false;
  /** The task was interrupted, so its result must be ignored. */
  discarded = false;
  #release: (() => void) | undefined;
  #controller: AbortController | undefined;

  constructor(task: Task, release: () => void, onText: (text: LiveText) => void) {
    this.task = task;
    this.#release = release;
    this.onText = onText;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  /** Releases its concurrency slot. Safe to call twice. */
  release(): void {
    const release = this.#release;
    this.#release = undefined;
    release?.();
  }

  /** Releases at once, because a step may ignore its signal. */
  abort(): void {
    this.release();
    if (!this.finished) (this.#controller ??= new AbortController()).abort();
  }
}

/** The results that one run's tasks returned in the same millisecond, applied as one input to keep fan-outs cheap. */
export class ResultBatch implements WriteRequest {
  readonly retryOnOutage = true;
  readonly #results: { readonly attempt: Attempt; readonly task: number; readonly result: Reported }[] = [];
  readonly #onRefused: (attempt: Attempt) => void;

  /** If any result is refused, `onRefused` is called for every attempt. The accepted ones have been removed by then. */
  constructor(onRefused: (attempt: Attempt) => void) {
    this.#onRefused = onRefused;
  }

  add(attempt: Attempt, result: Reported): this {
    this.#results.push({ attempt, task: attempt.task.id, result });
    return this;
  }

  apply(builder: RevisionBuilder, at: number): KeelsonError | undefined {
    const results = this.#results.filter(({ attempt }) => !attempt.discarded);
    if (results.length > 1 && !builder.apply({ type: 'results', results }, at)) return undefined;
    // Fall back to one at a time, so that one refusal (say, for a task that has ended) does not lose the rest.
    const refusals = results.map(({ task, result }) => builder.apply({ type: 'result', task, result }, at));
    return refusals.find(isKeelsonError);
  }

  done(outcome: Stored | KeelsonError): void {
    if (isKeelsonError(outcome)) for (const { attempt } of this.#results) this.#onRefused(attempt);
  }
}
