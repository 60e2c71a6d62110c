import { isKeelsonError, type KeelsonError } from '../../core/errors.ts';
import type { Result } from '../../core/step.ts';
import type { Attempt } from './attempt.ts';
import type { Stored } from './document.ts';
import type { Edit } from './edit.ts';
import type { Request } from './slot.ts';

/** The results that one run's tasks gave in one millisecond. In a wide fan-out that can be most of them. */
export class Offer implements Request {
  readonly kept = true;
  readonly #results: { readonly attempt: Attempt; readonly task: number; readonly result: Result }[] = [];
  readonly #refused: (attempt: Attempt) => void;

  /** If any result is refused, `refused` is called with each attempt, after those that were taken have ended. */
  constructor(refused: (attempt: Attempt) => void) {
    this.#refused = refused;
  }

  add(attempt: Attempt, result: Result): this {
    this.#results.push({ attempt, task: attempt.task.id, result });
    return this;
  }

  apply(edit: Edit, at: number): KeelsonError | undefined {
    const results = this.#results.filter(({ attempt }) => !attempt.disowned);
    if (results.length > 1 && !edit.take({ type: 'results', results }, at)) return undefined;
    // One refusal, as of a result whose task an earlier commit ended, must not cost the others theirs.
    const refusals = results.map(({ task, result }) => edit.take({ type: 'result', task, result }, at));
    return refusals.find(isKeelsonError);
  }

  done(outcome: Stored | KeelsonError): void {
    if (isKeelsonError(outcome)) for (const { attempt } of this.#results) this.#refused(attempt);
  }
}
