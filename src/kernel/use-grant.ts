import { type Data, equal, isList, isRecord, own } from '../core/data.ts';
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
import { type Narrow, NO_GRANTS } from './grant-index.ts';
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
  const found = findGrants(tx, effect) ?? whyNone(tx, effect);
  if (typeof found === 'string')
    return { code: 'not_approved', message: `"${effect.step}" is irreversible and did not run: ${found}.` };
  for (const portion of found) consume(tx, portion);
  return undefined;
}

export function isGranted(tx: Transaction, effect: Invocation): boolean {
  return Array.isArray(findGrants(tx, effect));
}

export function coversEffect(grant: Grant, around: readonly Invocation[]): boolean {
  return around.some(({ step, frame }) => step === grant.covers && frame >= grant.frame);
}

/** Undefined if no grant is for this value. A string says why the one that is does not suffice. */
function findGrants(tx: Transaction, effect: Invocation): Portion[] | string | undefined {
  const { input } = effect;
  for (const candidate of candidatesFor(tx, effect, coversEffect, (group) => group.agreeingWith(input))) {
    const { grant, values } = candidate;
    const isBound = boundBy(tx, effect, candidate);
    const found = findUnused(
      candidate,
      (value, index) => isApproved(value, input, isBound) && !grant.replaced?.includes(index),
    );
    if (found) return withOtherFields(tx, effect, found, grant.asked ?? values[found.index], isBound);
  }
  return undefined;
}

function whyNone(tx: Transaction, effect: Invocation): string {
  for (const candidate of candidatesFor(tx, effect, coversEffect)) {
    const { grant, values } = candidate;
    if (values.length !== 1) return 'no unused element of the approved list equals this one';
    const mismatch = difference(values[0], effect.input, boundBy(tx, effect, candidate));
    if (mismatch !== undefined) return mismatch;
    if (grant.replaced) return 'a person replaced this value';
  }
  return `no approval that covers "${effect.step}" was given, or it is used up or was taken back by a rejection`;
}

function boundBy(tx: Transaction, effect: Invocation, candidate: Candidate): IsBound {
  const schema = findStep(tx.workflow, effect)?.traits.input;
  return (field) =>
    wasShown(tx, candidate, field) && (hasField(schema, field) || isPresent(effect.input, field));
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
  const freeIn = (candidate: Candidate): string[] => {
    const isBoundToo = boundBy(tx, effect, candidate);
    return Object.keys({ ...input, ...recordOf(candidate.values[0]) }).filter(
      (field) => !isBound(field) && !isPresent(asked, field) && !settled.has(field) && isBoundToo(field),
    );
  };
  const narrow: Narrow = ({ sample: grant, all }) => {
    if (isFrom(grant, main.grant.by?.route)) return NO_GRANTS;
    return isList(grant.value) || freeIn({ grant, values: [grant.value], first: 0 }).length > 0
      ? all
      : NO_GRANTS;
  };
  for (const candidate of candidatesFor(tx, effect, isOtherApproval, narrow)) {
    const free = freeIn(candidate);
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
