import type { StepEntry, StepPlace } from '../../src/core/log.ts';
import type { StepEvent } from '../../src/core/progress.ts';
import { traitsOfKind } from '../../src/history/invocations.ts';
import { holderOf } from './held.ts';

/** The outputs of marked steps, which a page must not go on showing once the run has refused or replaced them. */
export class Finished {
  readonly #send: (event: StepEvent) => void;
  /** By step id. Those in `#standing` are on show, and the others were there when a gate refused something. */
  readonly #outputs = new Map<string, StepEvent>();
  readonly #standing = new Set<string>();
  readonly #gates = new Set<number>();

  constructor(send: (event: StepEvent) => void) {
    this.#send = send;
  }

  /** Takes each event of a step at work. */
  note(event: StepEvent): void {
    this.#forget(event.id);
    if (event.status !== 'final') return;
    this.#outputs.set(event.id, event);
    this.#standing.add(event.id);
  }

  apply(entry: StepEntry & StepPlace): void {
    const isEdit =
      (entry.type === 'approval.decided' && Boolean(entry.edited?.length)) ||
      (entry.type === 'approval.signed' && entry.replacedBy !== undefined);
    if (entry.type === 'step.started' && traitsOfKind(entry.kind).gate) this.#gates.add(entry.invocation);
    if (entry.type === 'step.failed' && this.#gates.has(entry.invocation))
      for (const output of this.#near(entry)) this.#withdraw(output);
    else if (isEdit) for (const output of this.#near(entry)) this.#discard(output);
    else if (entry.type === 'step.started' && traitsOfKind(entry.kind).fanOut) {
      // Its last visit may have had more items.
      for (const output of this.#near(entry))
        if (output.state === entry.state || output.state.startsWith(`${entry.state}/`)) this.#discard(output);
    }
  }

  /** The outcome speaks of the run's output, so only what that holds may stand beside it. */
  end(runOutput: unknown): void {
    if (this.#outputs.size === 0) return;
    const holds = holderOf(runOutput);
    for (const output of this.#outputs.values()) {
      if (!holds(output.value)) this.#withdraw(output);
      else if (!this.#standing.has(output.id)) this.#send(output);
    }
  }

  /** All but those of a fan-out's other items. */
  #near({ item: place = [] }: StepPlace): StepEvent[] {
    return [...this.#outputs.values()].filter(({ item = [] }) =>
      item.every((index, depth) => index === (place[depth] ?? index)),
    );
  }

  #withdraw(output: StepEvent): void {
    if (this.#standing.delete(output.id)) this.#send({ ...output, status: 'withdrawn', value: undefined });
  }

  #discard(output: StepEvent): void {
    this.#withdraw(output);
    this.#forget(output.id);
  }

  #forget(id: string): void {
    this.#outputs.delete(id);
    this.#standing.delete(id);
  }
}
