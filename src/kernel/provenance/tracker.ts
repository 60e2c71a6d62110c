import { type Data, type DataRecord, isRecord, own } from '../../core/data.ts';
import { copyOf } from '../../workflow/copy.ts';
import { copiedByName, fieldsIn, type Tainted, type TaintedRecord } from './copies.ts';
import { ownKeys } from './keys.ts';
import { sourceOf } from './source.ts';
import { fieldTaint, type NewId, recordTaint, type Taint, unseenParts } from './taint.ts';
import { traceCall } from './trace.ts';

/** What XState gives a chart's functions. Only these fields hold data. */
export type Args = { readonly context?: unknown; readonly event?: unknown; readonly input?: unknown };

export type ChartFunction = (args: Args, params?: unknown) => unknown;

/** The arguments and the source of the `enqueueActions` around an action, whose closure may hold any of them. */
export type Closure = { readonly args: Tainted; readonly code: unknown };

/** What goes into a macrostep. */
export type TaintInput = { readonly context: Taint; readonly event: Taint; readonly newId: NewId };

/** Follows taints through one macrostep, while XState calls the chart's functions in order. */
export class Tracker {
  context: Taint;
  /** Of the machine's output. */
  output: Taint;
  readonly #newId: NewId;
  readonly #first: Taint;
  readonly #events = new Map<unknown, Taint>();
  /** The outputs of final states, which XState wraps in events of its own. */
  readonly #stateOutputs = new Map<unknown, Taint>();
  #params: { readonly value: unknown; readonly taint: Taint } | undefined;

  constructor({ context, event, newId }: TaintInput, delivered?: object) {
    this.context = context;
    this.#first = event;
    this.#newId = newId;
    if (delivered) this.#events.set(delivered, event);
  }

  eventTaint(event: unknown): Taint {
    if (this.#events.has(event) || !isRecord(event)) return this.#events.get(event);
    if (event.type === 'xstate.init') return this.#first;
    const isDone = typeof event.type === 'string' && event.type.startsWith('xstate.done.state.');
    return isDone
      ? recordTaint(event, (key) => (key === 'output' ? this.#stateOutputs.get(event.output) : undefined))
      : undefined;
  }

  /** The taint of what `code` gave for these arguments. `code` may also be the value itself. */
  trace(code: unknown, args: Args, params: unknown, result: unknown, closure?: Closure): Taint {
    // Whatever is not data is refused when it is stored.
    const value = result as Data;
    if (closure) {
      const given = this.closure(code, args, params, closure).args;
      const unseen = unseenParts(given.value, given.taint);
      const source = sourceOf(closure.code);
      return copiedByName(fieldsIn(given), unseen, value, this.#newId, ownKeys(source, given), source);
    }
    if (typeof code !== 'function') return undefined;
    const copy = copyOf(code);
    if (copy) {
      const source = copy.from.reduce(fieldTaint, this.#tainted(args, params).taint);
      const taintOf = (key: string): Taint =>
        copy.fields.includes(key) ? fieldTaint(source, key) : undefined;
      return source && isRecord(value) ? recordTaint(value, taintOf) : undefined;
    }
    const run = ({ context, event, input, params: changed }: DataRecord): unknown =>
      code(event === undefined ? { ...args, input } : { ...args, context, event }, changed);
    return traceCall({ args: this.#tainted(args, params), result: value, run }, sourceOf(code), this.#newId);
  }

  closure(code: unknown, args: Args, params: unknown, outer?: Closure): Closure {
    const { value, taint } = this.#tainted(args, params);
    const all = { ...value, outer: outer?.args.value };
    const taintOf = (key: string): Taint => (key === 'outer' ? outer?.args.taint : fieldTaint(taint, key));
    return { code, args: { value: all, taint: recordTaint(all, taintOf) } };
  }

  assigned(update: unknown, taint: Taint): void {
    if (!isRecord(update)) return;
    const before = this.context && 'fields' in this.context ? this.context.fields : {};
    if (!taint && Object.keys(update).every((key) => !own(before, key))) return;
    const keys = { ...before, ...update };
    this.context = recordTaint(keys, (key) =>
      Object.hasOwn(update, key) ? fieldTaint(taint, key) : before[key],
    );
  }

  raised(event: unknown, taint: Taint): void {
    this.#events.set(event, taint);
  }

  completed(output: unknown, taint: Taint): void {
    if (taint) this.#stateOutputs.set(output, taint);
  }

  /** XState works out an action's `params` just before it resolves the action. */
  resolvedParams(value: unknown, taint: Taint): void {
    this.#params = { value, taint };
  }

  #tainted({ context, event, input }: Args, params: unknown): TaintedRecord {
    // A context function has `input` and no event.
    const value = (event === undefined ? { input } : { context, event, params }) as DataRecord;
    const taints: Record<string, Taint> = {
      input: fieldTaint(this.#first, 'input'),
      context: this.context,
      event: this.eventTaint(event),
      params: this.#params && Object.is(params, this.#params.value) ? this.#params.taint : undefined,
    };
    return { value, taint: recordTaint(value, (key) => taints[key]) };
  }
}

let current: Tracker | undefined;

/** The tracker of the macrostep under way. There is none while nothing in it is tainted. */
export function activeTracker(): Tracker | undefined {
  return current;
}

/** XState has no way to hand a value to every function that it calls, and a macrostep is synchronous. */
export function tracking<Result>(tracker: Tracker | undefined, macrostep: () => Result): Result {
  const outer = current;
  current = tracker;
  try {
    return macrostep();
  } finally {
    current = outer;
  }
}
