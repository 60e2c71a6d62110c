import { KeelsonError } from '../core/errors.ts';
import { placeLabel } from '../core/run.ts';
import { suggest } from '../core/suggest.ts';
import { count } from '../core/text.ts';
import type { Invocation } from './invocations.ts';

/* Finding the invocation that a person means by a state and a number. */

/** The invocations at a state, such as `paying`, or at one item of it, such as `paying[2]`. Throws if there are none. */
export function invocationsAt(all: readonly Invocation[], place: string): Invocation[] {
  const started = all.filter(({ kind }) => kind !== '');
  const there = started.filter((each) => each.state === place || placeLabel(each) === place);
  if (there.length > 0) return there;
  const known = [...new Set(started.map(({ state }) => state))];
  throw new KeelsonError(
    'invalid_request',
    `The run has no step in a state "${place}". ${suggest(place, known)}`,
  );
}

/** A fan-out's state stands for the whole fan-out, not for its items. */
export function visitsTo(all: readonly Invocation[], place: string): Invocation[] {
  const there = invocationsAt(all, place);
  const depth = there.reduce((least, each) => Math.min(least, each.depth), Infinity);
  return there.filter((each) => each.depth === depth);
}

/** The `nth` of these, from 1. Without it, the last that failed, or else the last. */
export function pickVisit(there: readonly Invocation[], nth: number | undefined, place: string): Invocation {
  const hasFailed = ({ entries }: Invocation): boolean => entries.some(({ type }) => type === 'step.failed');
  const chosen = nth === undefined ? (there.findLast(hasFailed) ?? there.at(-1)) : there[nth - 1];
  if (chosen) return chosen;
  throw new KeelsonError(
    'invalid_request',
    `There is no visit ${nth}: the run has ${count(there.length, 'invocation')} in ${place}, counted from 1.`,
  );
}
