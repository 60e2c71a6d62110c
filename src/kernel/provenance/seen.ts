import { isRecord } from '../../core/data.ts';
import { digest } from '../../core/digest.ts';
import { isAnyOf } from '../../core/model-name.ts';
import type { Failure } from '../../core/failure.ts';
import type { Traits } from '../../core/step.ts';
import { invocationsAround } from '../lookup.ts';
import type { Invocation } from '../state.ts';
import type { Transaction } from '../transaction.ts';
import type { Tainted } from './copies.ts';
import {
  authorsOf,
  fieldTaint,
  markSeen,
  type Origin,
  type Part,
  partsOf,
  type SeenValue,
  type SeenPaths,
  type Taint,
  union,
  unseenLeaves,
  unseenParts,
} from './taint.ts';

/* How a value comes to be seen, and what happens when one leaves the run without that. */

const MAX_SEEN_VALUES = 100;
const MAX_UNSEEN = 100;

/**
 * Marks as seen the leaves of a gate's input that it `read`, but for those that `models` wrote themselves.
 * Returns the paths of the model-written leaves that are still unseen.
 */
export function see(
  tx: Transaction,
  gate: Invocation,
  read: (path: string) => boolean,
  models: readonly string[],
): string[] {
  const seenPaths = new Map<string, string[]>();
  const computed: SeenValue[] = [];
  const missed: string[] = [];
  for (const part of partsOf(gate.input, gate.taint)) {
    const { origin, path, at } = part;
    const isOwnWork = isAnyOf(origin.models, models);
    const paths: string[] = [];
    for (const leaf of unseenLeaves(part)) {
      if (!isOwnWork && read(at + leaf)) paths.push(path + leaf);
      else missed.push(at + leaf);
    }
    if (paths.length === 0) continue;
    const known = seenPaths.get(origin.id) ?? [];
    for (const each of paths) known.push(each);
    seenPaths.set(origin.id, known);
    if (origin.sources && computed.length < MAX_SEEN_VALUES)
      computed.push({
        key: keyOf(part),
        sources: origin.sources,
        paths: paths.map((each) => each.slice(path.length)),
      });
  }
  markCopiesSeen(tx, gate, seenPaths);
  if (computed.length > 0) {
    const { seenValues = [] } = tx.frames.get(gate.frame);
    tx.frames.update(gate.frame, { seenValues: [...seenValues, ...computed].slice(-MAX_SEEN_VALUES) });
  }
  return missed;
}

function keyOf({ name, value }: Part): string {
  return digest([name, value]);
}

/** Marks every copy in the gate's own chart, its children and the charts around it. Other items keep theirs. */
export function markCopiesSeen(tx: Transaction, gate: Invocation, seenPaths: SeenPaths): void {
  if (seenPaths.size === 0) return;
  const marked = new Map<Origin, Origin>();
  const visited = new Set<number>();
  const mark = (id: number): void => {
    if (visited.has(id)) return;
    visited.add(id);
    const invocation = tx.invocations.find(id);
    const input = markSeen(invocation?.taint, seenPaths, marked);
    if (input !== invocation?.taint) tx.invocations.update(id, { taint: input });
    const frame = tx.frames.find(id);
    if (!frame) return;
    const context = markSeen(frame.taint, seenPaths, marked);
    if (context !== frame.taint) tx.frames.update(id, { taint: context });
    for (const each of Object.values(frame.invoked)) mark(each);
  };
  for (const { id } of invocationsAround(tx, gate)) mark(id);
  mark(0);
}

/** The taint with each part marked as seen that a gate of this chart saw when it was computed before. */
export function markRecomputedSeen(tx: Transaction, frame: number, { value, taint }: Tainted): Taint {
  const seenValues = taint && tx.frames.get(frame).seenValues;
  if (!seenValues) return taint;
  const seenPaths = new Map<string, readonly string[]>();
  for (const part of unseenParts(value, taint)) {
    const { id, sources } = part.origin;
    const alike = sources
      ? seenValues.filter((each) => sources.every((source) => each.sources.includes(source)))
      : [];
    if (alike.length === 0) continue;
    const key = keyOf(part);
    const paths = alike.flatMap((each) =>
      each.key === key ? each.paths.map((path) => part.path + path) : [],
    );
    if (paths.length > 0) seenPaths.set(id, union(seenPaths.get(id) ?? [], paths));
  }
  return markSeen(taint, seenPaths);
}

/** The fields of a value with their tainted parts. A value that is no record is one field, with an empty name. */
function byField({ value, taint }: Tainted, select: typeof partsOf): [field: string, parts: Part[]][] {
  if (!taint) return [];
  const fields: [string, Part[]][] = isRecord(value)
    ? Object.keys(value).map((key) => [key, select(value[key], fieldTaint(taint, key))])
    : [['', select(value, taint)]];
  return fields.filter(([, parts]) => parts.length > 0);
}

export function modelWrittenFields({ input, taint }: Invocation): string[] {
  return byField({ value: input, taint }, partsOf).map(([field]) => field);
}

/** Records the unseen fields of a value that leaves the run: an effect's input, or with `state` null the output. */
export function recordUnseen(tx: Transaction, state: string | null, leaving: Tainted): void {
  for (const [field, parts] of byField(leaving, unseenParts)) {
    const { unseen } = tx.run;
    if (!unseen) return;
    const known = unseen.find((each) => each.state === state && each.field === field);
    const from = union(known?.from ?? [], authorsOf(parts.map(({ origin }) => origin)).from);
    if (!known && unseen.length < MAX_UNSEEN) tx.run.unseen = [...unseen, { state, field, from }];
    else if (known && from.length > known.from.length)
      tx.run.unseen = unseen.map((each) => (each === known ? { state, field, from } : each));
  }
}

/** Why an effect with `requireSeen` may not start, if it may not. */
export function refuseUnseen(
  tx: Transaction,
  { step, input, taint }: Invocation,
  { effect }: Traits,
): Failure | undefined {
  const required = effect?.requireSeen;
  if (!required) return undefined;
  const fix = 'Put a check, a judge on another model or a person before it.';
  // With no taints to go by, the older rule decides.
  if (!tx.tracksProvenance) {
    const message = `"${step}" did not run: it requires seen values, and no evidence has come after a model step. ${fix}`;
    return tx.run.uncovered.length > 0 ? { code: 'not_seen', message } : undefined;
  }
  const unseen = byField({ value: input, taint }, unseenParts)
    .filter(([field]) => required === true || field === '' || required.includes(field))
    .map(([field, parts]) => ({ field, from: authorsOf(parts.map(({ origin }) => origin)).from }));
  if (unseen.length === 0) return undefined;
  const what = unseen
    .slice(0, 5)
    .map(({ field, from }) => `${field || 'its input'} (from ${from.join(', ')})`);
  return {
    code: 'not_seen',
    message: `"${step}" did not run: no gate has seen ${what.join(', ')}. ${fix}`,
    details: { unseen },
  };
}
