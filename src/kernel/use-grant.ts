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
    if (found) return withOtherGrants(tx, effect, found, grant.asked ?? values[found.index], isBound);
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

/**
 * Where one person approved the amount and another the account, the effect needs both grants, and uses both up.
 * Gives `main` and the grants for the fields that it leaves open, or else says which of those differ.
 */
function withOtherGrants(
  tx: Transaction,
  effect: Invocation,
  main: Portion,
  asked: Data,
  isBound: IsBound,
): Portion[] | string {
  const { input } = effect;
  const portions = [main];
  if (!isRecord(input) || !isRecord(asked)) return portions;
  const approved = new Set<string>();
  const changed = new Set<string>();
  const openFieldsOf = (candidate: Candidate): string[] => {
    const binds = boundBy(tx, effect, candidate);
    return Object.keys({ ...input, ...recordOf(candidate.values[0]) }).filter(
      (field) => !isBound(field) && !isPresent(asked, field) && !approved.has(field) && binds(field),
    );
  };
  // A draft disagrees with `main`: it is an earlier version, or another payment. It is not used up, but a field
  // that drafts have must still be as in one of them.
  const asInDraft = new Set<string>();
  const unlikeDraft = new Set<string>();

  for (const candidate of otherApprovals(tx, effect, main.grant, openFieldsOf)) {
    const open = openFieldsOf(candidate);
    if (open.length === 0) continue;
    const { grant, values } = candidate;
    const changesIn = (value: Data): string[] =>
      open.filter((field) => !equal(own(recordOf(value), field), own(input, field)));
    const isUnchanged = (value: Data): boolean => changesIn(value).length === 0;

    const match = findUnused(
      candidate,
      (value, index) => agree(value, asked) && isUnchanged(value) && !grant.replaced?.includes(index),
    );
    if (match) {
      portions.push(match);
      addAll(approved, open);
      continue;
    }
    const sameRequest = findUnused(candidate, (value) => agree(value, asked));
    if (sameRequest) addAll(changed, changesIn(values[sameRequest.index]));
    else if (findUnused(candidate, isUnchanged)) addAll(asInDraft, open);
    else {
      const draft = findUnused(candidate, isRecord);
      if (draft) addAll(unlikeDraft, changesIn(values[draft.index]));
    }
  }
  for (const field of unlikeDraft) if (!asInDraft.has(field)) changed.add(field);
  const unapproved = [...changed].filter((field) => !approved.has(field));
  return unapproved.length > 0 ? differs(unapproved) : portions;
}

/** The grants for an effect from other approvals than that of `main`. Those with no open field may be left out. */
function otherApprovals(
  tx: Transaction,
  effect: Invocation,
  main: Grant,
  openFieldsOf: (candidate: Candidate) => readonly string[],
): Generator<Candidate> {
  const isOther = (grant: Grant): boolean => !isFrom(grant, main.by?.route);
  const mayHaveOpenField = (grant: Grant): boolean =>
    isList(grant.value) || openFieldsOf({ grant, values: [grant.value], first: 0 }).length > 0;
  const narrow: Narrow = ({ sample, all }) => (isOther(sample) && mayHaveOpenField(sample) ? all : NO_GRANTS);
  return candidatesFor(tx, effect, (grant, around) => isOther(grant) && coversEffect(grant, around), narrow);
}

function addAll(set: Set<string>, fields: readonly string[]): void {
  for (const field of fields) set.add(field);
}
