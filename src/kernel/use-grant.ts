import { type Data, equal, isRecord, own } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import { hasField } from '../core/fields.ts';
import {
  agree,
  difference,
  differs,
  isApproved,
  type IsBound,
  isPresent,
  recordOf,
} from './approved-values.ts';
import { findStep } from './lookup.ts';
import {
  approvalSchema,
  type Candidate,
  candidatesFor,
  consume,
  findUnused,
  isFrom,
  type Portion,
} from './portions.ts';
import type { Grant, Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

/** Consumes the grants for an irreversible effect, or says why it has none. */
export function useGrant(tx: Transaction, effect: Invocation): Failure | undefined {
  const found = findGrants(tx, effect);
  if (typeof found === 'string')
    return { code: 'not_approved', message: `"${effect.step}" is irreversible and did not run: ${found}.` };
  for (const portion of found) consume(tx, portion);
  return undefined;
}

export function isGranted(tx: Transaction, effect: Invocation): boolean {
  return typeof findGrants(tx, effect) !== 'string';
}

export function coversEffect(grant: Grant, around: readonly Invocation[]): boolean {
  return around.some(({ step, frame }) => step === grant.covers && frame >= grant.frame);
}

function findGrants(tx: Transaction, effect: Invocation): Portion[] | string {
  const { input } = effect;
  const schema = findStep(tx.workflow, effect)?.traits.input;
  const boundBy =
    (candidate: Candidate): IsBound =>
    (field) =>
      wasShown(tx, candidate, field) && (hasField(schema, field) || isPresent(input, field));
  let mismatch: string | undefined;
  for (const candidate of candidatesFor(tx, effect, coversEffect)) {
    const { grant, values } = candidate;
    const isBound = boundBy(candidate);
    const found = findUnused(
      candidate,
      (value, index) => isApproved(value, input, isBound) && !grant.replaced?.includes(index),
    );
    if (found)
      return withOtherFields(tx, effect, found, grant.asked ?? values[found.index], isBound, boundBy);
    mismatch ??=
      values.length === 1
        ? (difference(values[0], input, isBound) ?? (grant.replaced && 'a person replaced this value'))
        : 'no unused element of the approved list equals this one';
  }
  return (
    mismatch ??
    `no approval that covers "${effect.step}" was given, or it is used up or was taken back by a rejection`
  );
}

/** Whether the approval had a place for a field. If a deploy has moved it, and it did not name its fields, it had. */
function wasShown(tx: Transaction, candidate: Candidate, field: string): boolean {
  const { fields, by } = candidate.grant;
  if (fields || !by) return fields?.includes(field) ?? false;
  const schema = approvalSchema(tx, candidate);
  return !schema || hasField(schema, field);
}

/** Where one person approved the amount and another the account, the effect needs both, and uses both up. */
function withOtherFields(
  tx: Transaction,
  effect: Invocation,
  main: Portion,
  asked: Data,
  isBound: IsBound,
  boundBy: (candidate: Candidate) => IsBound,
): Portion[] | string {
  const { input } = effect;
  const portions = [main];
  if (!isRecord(input) || !isRecord(asked)) return portions;
  const settled = new Set<string>();
  const changed = new Set<string>();
  // An approval that differs from the main one is of an earlier draft, or of another payment. Its fields still bind.
  const inSomeDraft = new Set<string>();
  const changedSinceDraft = new Set<string>();
  const isOtherApproval = (grant: Grant, around: readonly Invocation[]): boolean =>
    !isFrom(grant, main.grant.by?.route) && coversEffect(grant, around);
  for (const candidate of candidatesFor(tx, effect, isOtherApproval)) {
    const isBoundToo = boundBy(candidate);
    const free = Object.keys({ ...input, ...recordOf(candidate.values[0]) }).filter(
      (field) => !isBound(field) && !isPresent(asked, field) && !settled.has(field) && isBoundToo(field),
    );
    if (free.length === 0) continue;
    const changesIn = (value: Data): string[] =>
      free.filter((field) => !equal(own(recordOf(value), field), own(input, field)));
    const noteChanges = (fields: Set<string>, portion: Portion | undefined): void => {
      if (portion) for (const field of changesIn(candidate.values[portion.index])) fields.add(field);
    };
    const found = findUnused(
      candidate,
      (value, index) =>
        agree(value, asked) && changesIn(value).length === 0 && !candidate.grant.replaced?.includes(index),
    );
    const other = found ?? findUnused(candidate, (value) => agree(value, asked));
    if (found) {
      portions.push(found);
      for (const field of free) settled.add(field);
    } else if (other) noteChanges(changed, other);
    else if (findUnused(candidate, (value) => changesIn(value).length === 0))
      for (const field of free) inSomeDraft.add(field);
    else noteChanges(changedSinceDraft, findUnused(candidate, isRecord));
  }
  for (const field of changedSinceDraft) if (!inSomeDraft.has(field)) changed.add(field);
  const unsettled = [...changed].filter((field) => !settled.has(field));
  return unsettled.length > 0 ? differs(unsettled) : portions;
}
