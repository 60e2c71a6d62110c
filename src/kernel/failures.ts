import { equal } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import type { Failure } from '../core/failure.ts';
import { scopeOf } from './lookup.ts';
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

/** A step's success clears its earlier failures on equal input. */
export function clearAttempts(tx: Transaction, { step, input, route, item }: Invocation): void {
  if (tx.run.failures.length === 0) return;
  if (item && isAbsent(tx, () => `input ${digest(input)}`)) return;
  const scope = scopeOf(route.slice(0, -1));
  clear(
    tx,
    ({ step: name, attempt }) => name === step && attempt?.scope === scope && equal(attempt.input, input),
  );
}

/** Evidence clears the failed gates that it `saw`. One item's says nothing about the gate that another failed. */
export function clearGates(
  tx: Transaction,
  { item = [] }: Invocation,
  saw: (failure: StoredFailure) => boolean,
): void {
  if (item.length > 0 && isAbsent(tx, () => `gate ${item[0]}`)) return;
  clear(tx, (each) => each.gate && saw(each) && item.every((index, depth) => index === each.item?.[depth]));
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
