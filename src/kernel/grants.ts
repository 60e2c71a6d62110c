import { type Data, equal, isList, isRecord, own } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import { hasField } from '../core/fields.ts';
import type { Schema } from '../core/schema.ts';
import type { Traits } from '../core/step.ts';
import { elementSchema, shapeOf, transforms, withParsedFields } from '../core/transforms.ts';
import {
  agree,
  difference,
  differs,
  elements,
  type IsBound,
  isPresent,
  recordOf,
} from './approved-values.ts';
import { findStep, invocationsAround } from './lookup.ts';
import type { Grant, Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

/** An approval allows each effect that it covers to run once. */
export function addGrants(
  tx: Transaction,
  approval: Invocation,
  names: readonly string[],
  value: Data,
): void {
  const { frame, route, within, item, input } = approval;
  const by = { route, within, ...(item && { item }) };
  const grant = { frame, value, usedBelow: 0, used: [], by, ...(!equal(value, input) && { asked: input }) };
  const grants = [...new Set(names)].map((covers) => ({ ...grant, covers }));
  if (grants.length > 0) tx.run.grants = [...tx.run.grants, ...grants];
}

/** A grant, or one element of an approved list. */
type Portion = { readonly grant: Grant; readonly index: number; readonly count: number };

/** What is approved and unused of the effects that an approval covers: in its own chart or item, or with its very value. */
export function earlierGrants(tx: Transaction, approval: Invocation, { approval: asks }: Traits): Portion[] {
  const { frame, route, item, input, parent } = approval;
  if (tx.run.grants.length === 0 || !asks?.covers.length) return [];
  const { lineage } = tx.frames.get(frame);
  const around = invocationsAround(tx, approval).map(({ step }) => step);
  return tx.run.grants.flatMap((grant) => {
    const isOuter = grant.frame !== frame;
    const isCovered = asks.covers.includes(grant.covers) || (isOuter && around.includes(grant.covers));
    if (!isCovered || !lineage.includes(grant.frame)) return [];
    const whole = { grant, index: 0, count: 1 };
    if (!isOuter && !parent) return whole;
    if (equal(grant.by?.route, route)) return equal(grant.by?.item, item) ? whole : [];
    // Another fan-out may have had its items in another order, so the value says which is the same.
    const values = item && isList(grant.value) ? elements(grant.value, input) : [grant.value];
    const candidate = { grant, values, first: item?.at(-1) ?? 0 };
    return findUnused(candidate, (value) => difference(value, input) === undefined) ?? [];
  });
}

/** A rejection takes back what was approved before. An item's takes only its own element out of an approved list. */
export function voidGrants(tx: Transaction, approval: Invocation, traits: Traits): void {
  for (const portion of earlierGrants(tx, approval, traits)) consume(tx, portion);
}

/** Consumes the grants for an irreversible effect, or says why it has none. */
export function useGrant(tx: Transaction, effect: Invocation): Failure | undefined {
  const found = findGrants(tx, effect);
  if (typeof found === 'string')
    return { code: 'not_approved', message: `"${effect.step}" is irreversible and did not run: ${found}.` };
  for (const portion of found) consume(tx, portion);
  return undefined;
}

function findGrants(tx: Transaction, effect: Invocation): Portion[] | string {
  const { input } = effect;
  const schema = findStep(tx.workflow, effect)?.traits.input;
  const boundBy = (candidate: Candidate): IsBound => {
    const shown = approvalSchema(tx, candidate);
    return (field) => hasField(shown, field) && (hasField(schema, field) || isPresent(input, field));
  };
  const edited: Grant[] = [];
  let mismatch: string | undefined;
  for (const candidate of grantsFor(tx, effect)) {
    const { grant, values } = candidate;
    const isBound = boundBy(candidate);
    const isThis = (value: Data): boolean => difference(value, input, isBound) === undefined;
    // An earlier approval does not bring back a value that a later person replaced.
    const found = edited.every((later) => areSiblings(later, grant)) && findUnused(candidate, isThis);
    if (found)
      return withOtherFields(tx, effect, found, grant.asked ?? values[found.index], isBound, boundBy);

    if (grant.asked !== undefined && isThis(grant.asked)) edited.push(grant);
    mismatch ??=
      values.length === 1
        ? difference(values[0], input, isBound)
        : 'no unused element of the approved list equals this one';
  }
  return (
    mismatch ??
    `no approval that covers "${effect.step}" was given, or it is used up or was taken back by a rejection`
  );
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
  for (const candidate of grantsFor(tx, effect)) {
    if (equal(candidate.grant.by?.route, main.grant.by?.route)) continue;
    const isBoundToo = boundBy(candidate);
    const free = Object.keys({ ...input, ...recordOf(candidate.values[0]) }).filter(
      (field) => !isBound(field) && !isPresent(asked, field) && !settled.has(field) && isBoundToo(field),
    );
    if (free.length === 0) continue;
    const changesIn = (value: Data): string[] =>
      free.filter((field) => !equal(own(recordOf(value), field), own(input, field)));
    const found = findUnused(candidate, (value) => agree(value, asked) && changesIn(value).length === 0);
    if (found) {
      portions.push(found);
      for (const field of free) settled.add(field);
      continue;
    }
    const other = findUnused(candidate, (value) => agree(value, asked));
    if (other) for (const field of changesIn(candidate.values[other.index])) changed.add(field);
  }
  const unsettled = [...changed].filter((field) => !settled.has(field));
  return unsettled.length > 0 ? differs(unsettled) : portions;
}

function areSiblings({ by: one }: Grant, { by: other }: Grant): boolean {
  return equal(one?.route, other?.route) && !equal(one?.item, other?.item);
}

/**
 * The schema to parse an effect's input with. Where it shares a transform with its approval, and is given the
 * value that was approved, that value has been through the transform already.
 */
export function schemaAfterApproval(
  tx: Transaction,
  effect: Invocation,
  schema: Schema | undefined,
): Schema | undefined {
  const { input } = effect;
  if (!schema || tx.run.grants.length === 0 || !transforms(schema)) return schema;
  for (const candidate of grantsFor(tx, effect)) {
    const shown = approvalSchema(tx, candidate);
    const shape = shapeOf(schema);
    if (!shape || !isRecord(input)) {
      if (shown === schema && findUnused(candidate, (value) => equal(value, input))) return undefined;
      continue;
    }
    const shared = Object.keys(shape).filter((field) => shape[field] === own(shapeOf(shown) ?? {}, field));
    const confirmed = (value: Data): string[] =>
      shared.filter(
        (field) => isRecord(value) && isPresent(value, field) && equal(value[field], own(input, field)),
      );
    const isThis = (value: Data): boolean =>
      confirmed(value).some((field) => shape[field] && transforms(shape[field]));
    const found = findUnused(candidate, isThis);
    if (found) return withParsedFields(schema, confirmed(candidate.values[found.index]));
  }
  return schema;
}

type Candidate = {
  readonly grant: Grant;
  /** The approved value, or for an item of a fan-out the elements of the approved list. */
  readonly values: readonly Data[];
  /** The index to try first: items nearly always come in the approved order. */
  readonly first: number;
};

/** The grants that cover an effect, newest first. */
function* grantsFor(tx: Transaction, effect: Invocation): Generator<Candidate> {
  const { lineage } = tx.frames.get(effect.frame);
  const around = invocationsAround(tx, effect);
  for (const grant of tx.run.grants.toReversed()) {
    const named = around.some(({ step, frame }) => step === grant.covers && frame >= grant.frame);
    if (!named || !lineage.includes(grant.frame)) continue;
    const item = around.findLast(({ parent, frame }) => parent && frame >= grant.frame)?.parent;
    const values = item && isList(grant.value) ? elements(grant.value, effect.input) : [grant.value];
    yield { grant, values, first: Number(item?.slot ?? 0) };
  }
}

function approvalSchema(tx: Transaction, { grant, values }: Candidate): Schema | undefined {
  const schema = grant.by && findStep(tx.workflow, grant.by)?.traits.input;
  return values[0] === grant.value ? schema : elementSchema(schema);
}

function findUnused(
  { grant, values, first }: Candidate,
  matches: (value: Data) => boolean,
): Portion | undefined {
  const fits = (index: number): boolean =>
    index >= grant.usedBelow &&
    index < values.length &&
    matches(values[index]) &&
    !grant.used.includes(index);
  const index = fits(first) ? first : values.findIndex((_, each) => fits(each));
  return index >= 0 ? { grant, index, count: values.length } : undefined;
}

function consume(tx: Transaction, { grant, index, count }: Portion): void {
  const spent = new Set([...grant.used, index]);
  let { usedBelow } = grant;
  while (spent.delete(usedBelow)) usedBelow++;
  tx.run.grants = tx.run.grants.flatMap((each) =>
    each !== grant ? each : usedBelow < count ? { ...grant, usedBelow, used: [...spent] } : [],
  );
}
