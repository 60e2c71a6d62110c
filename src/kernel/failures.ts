import { equal } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import type { Failure } from '../core/failure.ts';
import { invocationsAround, scopeOf } from './lookup.ts';
import type { Invocation, StoredFailure } from './state.ts';
import type { Transaction } from './transaction.ts';
import { placeOf } from './view.ts';

/** Below this length a scan is cheaper than building an index. */
const INDEXED_FROM = 32;

// By list of failures, a superset of the keys of its members. Without this, each item of a
// fan-out that succeeds would be compared with each that has failed.
const indexes = new WeakMap<readonly StoredFailure[], Set<string>>();

/** Records a failure that did not stop the run. A later success clears it only if it is `clearable`. */
export function recordFailure(
  tx: Transaction,
  invocation: Invocation,
  failure: Failure,
  { gate, clearable }: { readonly gate: boolean; readonly clearable: boolean },
): void {
  const { step, input, route } = invocation;
  const stored: StoredFailure = {
    ...failure,
    ...placeOf(invocation),
    step,
    cleared: false,
    // The frame of an abandoned effect may be gone.
    lineage: tx.frames.find(invocation.frame)?.lineage ?? [0],
    after: tx.run.counter,
    gate,
    ...(clearable && { attempt: { scope: scopeOf(route.slice(0, -1)), input } }),
  };
  const index = indexes.get(tx.run.failures);
  if (index) for (const key of indexKeys(stored)) index.add(key);
  replace(tx, [...tx.run.failures, stored]);
}

/** A step's success clears its earlier failures on equal input. A gate's clears only those of its own state. */
export function clearAttempts(tx: Transaction, invocation: Invocation): void {
  const { step, input, route, item, state } = invocation;
  if (tx.run.failures.length === 0) return;
  if (item && isAbsent(tx, () => `input ${digest(input)}`)) return;
  const scope = scopeOf(route.slice(0, -1));
  // Only a person overrules a person, and this success may be an `auto` rule's.
  const yields = (failure: StoredFailure): boolean =>
    !failure.gate || (failure.state === state && failure.code !== 'approval_rejected');
  clear(
    tx,
    (each) =>
      each.step === step &&
      each.attempt?.scope === scope &&
      equal(each.attempt.input, input) &&
      (!tx.tracksProvenance || (yields(each) && !isOfSibling(tx, invocation, each))),
  );
}

/** Two equal items of one fan-out are two pieces of work, and the success of one does not make up for the other. */
function isOfSibling(tx: Transaction, invocation: Invocation, { item = [], after }: StoredFailure): boolean {
  return invocationsAround(tx, invocation).some(({ parent, item: own = [] }) => {
    const depth = own.length - 1;
    const isInFanOut = !!parent && parent.id <= after && equal(own.slice(0, depth), item.slice(0, depth));
    return isInFanOut && depth < item.length && own[depth] !== item[depth];
  });
}

/** Whether a gate began after something had happened in its own chart, or in that chart's children. */
export function cameAfter(
  gate: Invocation,
  { after, lineage }: Pick<StoredFailure, 'after' | 'lineage'>,
): boolean {
  return after < gate.id && lineage.includes(gate.frame);
}

/** Evidence clears the earlier failures of the same gate, in the same child or item. */
export function clearGates(tx: Transaction, gate: Invocation): void {
  const { item = [], state, step, frame, input } = gate;
  if (item.length > 0 && isAbsent(tx, () => `gate ${item[0]}`)) return;
  // Under the older rule, any later evidence does.
  if (!tx.tracksProvenance)
    return clear(tx, (each) => each.gate && cameAfter(gate, each) && isWithinItem(each, item));
  // A child that is run again on the same value is the same child.
  const isSameChild = ({ lineage, attempt }: StoredFailure): boolean =>
    lineage.at(-1) === frame || (!!attempt && equal(attempt.input, input));
  clear(
    tx,
    (each) =>
      each.gate &&
      each.state === state &&
      each.step === step &&
      equal(each.item ?? [], item) &&
      each.after < gate.id &&
      isSameChild(each),
  );
}

function isWithinItem(failure: StoredFailure, item: readonly number[]): boolean {
  return item.every((index, depth) => index === failure.item?.[depth]);
}

/** The uncleared failures among the first `count`. An item's request leaves out those of other items. */
export function listedFailures(tx: Transaction, { item }: Invocation, count = 0): StoredFailure[] {
  const concerns = ({ item: other = [] }: StoredFailure): boolean =>
    !item || other.every((index, depth) => index === (item[depth] ?? index));
  return tx.run.failures.filter((each, index) => index < count && !each.cleared && concerns(each));
}

/** A person who approves in view of a failed gate overrules it, unless it is another person's rejection. */
export function clearListed(tx: Transaction, approval: Invocation, count: number | undefined): void {
  if (!count) return;
  const listed = new Set(listedFailures(tx, approval, count));
  clear(tx, (each) => each.gate && each.code !== 'approval_rejected' && listed.has(each));
}

/** A state tagged `recovered` clears the failures of its own chart and that chart's children. */
export function clearWithin(tx: Transaction, frame: number): void {
  if (!isAbsent(tx, () => `frame ${frame}`)) clear(tx, ({ lineage }) => lineage.includes(frame));
}

function clear(tx: Transaction, applies: (failure: StoredFailure) => boolean): void {
  const { failures } = tx.run;
  const due = (failure: StoredFailure): boolean => !failure.cleared && applies(failure);
  if (!failures.some(due)) return;
  replace(
    tx,
    failures.map((each) => (due(each) ? { ...each, cleared: true, attempt: undefined } : each)),
  );
}

function replace({ run }: Transaction, failures: readonly StoredFailure[]): void {
  const index = indexes.get(run.failures);
  if (index) indexes.set(failures, index);
  run.failures = failures;
}

/** Whether it is certain that no failure has this index key. */
function isAbsent({ run: { failures } }: Transaction, key: () => string): boolean {
  if (failures.length < INDEXED_FROM) return false;
  const index = indexes.get(failures) ?? new Set(failures.flatMap(indexKeys));
  indexes.set(failures, index);
  return !index.has(key());
}

function indexKeys({ cleared, attempt, gate, item, lineage }: StoredFailure): string[] {
  if (cleared) return [];
  const keys = lineage.map((frame) => `frame ${frame}`);
  if (attempt) keys.push(`input ${digest(attempt.input)}`);
  if (gate && item) keys.push(`gate ${item[0]}`);
  return keys;
}
