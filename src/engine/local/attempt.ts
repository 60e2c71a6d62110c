import type { LiveText } from '../../core/log.ts';
import type { Task } from '../../kernel/state.ts';
import type { Line } from '../perform.ts';

/** One execution of one task in this process. */
export class Attempt implements Line {
  readonly task: Task;
  readonly onText: (text: LiveText) => void;
  /** Its function has returned. */
  finished = false;
  /** The task was interrupted, so that its result must not count. */
  disowned = false;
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

  /** Gives its room to the next task. */
  release(): void {
    const release = this.#release;
    this.#release = undefined;
    release?.();
  }

  /** The room is free at once, because a step may ignore its signal. */
  abort(): void {
    this.release();
    if (!this.finished) (this.#controller ??= new AbortController()).abort();
  }
}
