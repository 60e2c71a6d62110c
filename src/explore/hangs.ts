import { createContext, Script } from 'node:vm';
import { formatDuration } from '../core/duration.ts';
import { KeelsonError } from '../core/errors.ts';
import { tracking } from '../kernel/provenance/tracker.ts';
import type { Pausable } from './pausable.ts';

/* The search runs users' guards and patterns on values of our making, so it must be able to interrupt them. */

// Far above the time between two pauses of a search, and well within a worker's default lease.
const LIMIT_MS = 2000;
const MAX_SCALE = 100;

const CALL = new Script('work()');
let sandbox: object | undefined;

/** Undefined if `work` had to be interrupted. Only a script's timeout can stop a loop or a regular expression. */
export function within<Value>(ms: number, work: () => Value): { readonly value: Value } | undefined {
  const context = Object.assign((sandbox ??= createContext()), { work });
  try {
    // An interruption skips `finally` blocks, so the kernel's one global is restored from out here.
    return { value: tracking(undefined, () => CALL.runInContext(context, { timeout: Math.ceil(ms) })) };
  } catch (error) {
    if (Reflect.get(Object(error), 'code') === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return undefined;
    throw error;
  } finally {
    Object.assign(context, { work: undefined });
  }
}

/** What the search is applying: a move's label, and the states that it is applied in. */
type CurrentMove = { readonly label: string; readonly state: string };

let current: CurrentMove | undefined;

/** Runs `move`, and has a hang in it reported there. */
export function duringMove<Value>(where: CurrentMove, move: () => Value): Value {
  current = where;
  const value = move();
  current = undefined;
  return value;
}

/** The workflow's own code did not return. */
export class Hang extends KeelsonError {
  readonly state: string;
  /** The work may only have been slow: it was in no move, or the process had the processor for little of that time. */
  readonly doubtful: boolean;

  constructor(ms: number, where: CurrentMove | undefined, starved: boolean) {
    super(
      'invalid_workflow',
      `A guard, an action or a schema did not return within ${formatDuration(ms)}${where ? `, on "${where.label}"` : ''}. ` +
        'Look for an endless loop, or a pattern with a nested quantifier, such as /^(\\w+)*$/.',
    );
    this.state = where?.state ?? '';
    this.doubtful = starved || !where;
  }
}

/** Runs `work`, or throws a `Hang`. */
export function orHang<Value>(work: () => Value, ms = LIMIT_MS): Value {
  current = undefined;
  const before = process.cpuUsage();
  const result = within(ms, work);
  if (result) return result.value;
  throw new Hang(ms, current, process.cpuUsage(before).user / 1000 < ms / 4);
}

/**
 * Throws a `Hang` if the work does not get from one pause to the next. `scale` allows a larger search longer.
 * Interrupted work cannot be resumed, so after a doubtful hang it begins again, once.
 */
export function* interruptible<Result>(begin: () => Pausable<Result>, scale: number): Pausable<Result> {
  const ms = LIMIT_MS * Math.min(Math.max(scale, 1), MAX_SCALE);
  try {
    return yield* slices(begin(), ms);
  } catch (error) {
    if (!(error instanceof Hang && error.doubtful)) throw error;
    yield;
    return yield* slices(begin(), 2 * ms);
  }
}

function* slices<Result>(work: Pausable<Result>, ms: number): Pausable<Result> {
  for (;;) {
    const result = orHang(() => work.next(), ms);
    if (result.done) return result.value;
    yield;
  }
}
