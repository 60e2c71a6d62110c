import { type Data, equal, isList, isRecord, own } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import { hasField } from '../core/fields.ts';
import type { Schema } from '../core/schema.ts';
import type { Traits } from '../core/step.ts';
import { elementSchema, shapeOf, transforms, withParsedFields } from '../core/transforms.ts';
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
  const { frame, route, within, item } = approval;
  const by = { route, within, ...(item && { item }) };
  const grants = [...new Set(names)].map((covers) => ({ frame, covers, value, usedBelow: 0, used: [], by }));
  if (grants.length > 0) tx.run.grants = [...tx.run.grants, ...grants];
}

/** The unused grants, of its own chart or item, for the effects that an approval covers. */
export function earlierGrants(tx: Transaction, approval: Invocation, { approval: asks }: Traits): Grant[] {
  const { frame, route, item, input, parent } = approval;
  return tx.run.grants.filter((grant) => {
    if (grant.frame !== frame || !asks?.covers.includes(grant.covers)) return false;
    if (!parent) return true;
    if (equal(grant.by?.route, route)) return equal(grant.by?.item, item);
    // Another fan-out may have had its items in another order, so the value says which is the same.
    const values = isList(grant.value) ? elements(grant.value, input) : [grant.value];
    return values.some((value, index) => isUnused(grant, index) && difference(value, input) === undefined);
  });
}

/** A rejection takes back what was approved before. An item's takes only its own element out of an approved list. */
export function voidGrants(tx: Transaction, approval: Invocation, traits: Traits): void {
  for (const grant of earlierGrants(tx, approval, traits)) {
    const values = approval.parent && isList(grant.value) ? elements(grant.value, approval.input) : undefined;
    const index =
      values?.findIndex(
        (value, at) => isUnused(grant, at) && difference(value, approval.input) === undefined,
      ) ?? -1;
    if (values && index >= 0) consume(tx, grant, index, values.length);
    else tx.run.grants = tx.run.grants.filter((each) => each !== grant);
  }
}

/** Consumes a grant for an irreversible effect, or says why there is none. */
export function useGrant(tx: Transaction, effect: Invocation): Failure | undefined {
  const schema = findStep(tx.workflow, effect)?.traits.input;
  let mismatch: string | undefined;
  for (const { grant, values, first } of grantsFor(tx, effect)) {
    const shown = approvalSchema(tx, grant, values[0] !== grant.value);
    const isBound = (field: string): boolean =>
      hasField(shown, field) && (hasField(schema, field) || isPresent(effect.input, field));
    const index = findUnused(
      grant,
      values,
      first,
      (value) => difference(value, effect.input, isBound) === undefined,
    );
    if (index >= 0) return consume(tx, grant, index, values.length);

    mismatch ??=
      values.length === 1
        ? difference(values[0], effect.input, isBound)
        : 'no unused element of the approved list equals this one';
  }
  const why =
    mismatch ??
    `no approval that covers "${effect.step}" was given, or it is used up or was taken back by a rejection`;
  return { code: 'not_approved', message: `"${effect.step}" is irreversible and did not run: ${why}.` };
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
  for (const { grant, values, first } of grantsFor(tx, effect)) {
    const shown = approvalSchema(tx, grant, values[0] !== grant.value);
    const shape = shapeOf(schema);
    if (!shape || !isRecord(input)) {
      if (shown === schema && findUnused(grant, values, first, (value) => equal(value, input)) >= 0)
        return undefined;
      continue;
    }
    const shared = Object.keys(shape).filter((field) => shape[field] === own(shapeOf(shown) ?? {}, field));
    const confirmed = (value: Data): string[] =>
      shared.filter(
        (field) => isRecord(value) && isPresent(value, field) && equal(value[field], own(input, field)),
      );
    const isThis = (value: Data): boolean =>
      confirmed(value).some((field) => shape[field] && transforms(shape[field]));
    const index = findUnused(grant, values, first, isThis);
    if (index >= 0) return withParsedFields(schema, confirmed(values[index]));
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

function approvalSchema(tx: Transaction, { by }: Grant, ofElements: boolean): Schema | undefined {
  const schema = by && findStep(tx.workflow, by)?.traits.input;
  return ofElements ? elementSchema(schema) : schema;
}

function isUnused({ usedBelow, used }: Grant, index: number): boolean {
  return index >= usedBelow && !used.includes(index);
}

function findUnused(
  grant: Grant,
  values: readonly Data[],
  first: number,
  matches: (value: Data) => boolean,
): number {
  const fits = (index: number): boolean =>
    index >= grant.usedBelow && index < values.length && matches(values[index]) && isUnused(grant, index);
  return fits(first) ? first : values.findIndex((_, index) => fits(index));
}

function consume(tx: Transaction, grant: Grant, index: number, count: number): undefined {
  const spent = new Set([...grant.used, index]);
  let { usedBelow } = grant;
  while (spent.delete(usedBelow)) usedBelow++;
  tx.run.grants = tx.run.grants.flatMap((each) =>
    each !== grant ? each : usedBelow < count ? { ...grant, usedBelow, used: [...spent] } : [],
  );
  return undefined;
}

// So that each item of a fan-out does not read the whole approved list.
const flattened = new WeakMap<readonly Data[], readonly Data[]>();

/** Nested fan-outs are approved as nested arrays. */
function elements(approved: readonly Data[], input: Data): readonly Data[] {
  if (isList(input)) return approved;
  const flat =
    flattened.get(approved) ??
    approved.flatMap((element) => (isList(element) ? elements(element, input) : [element]));
  flattened.set(approved, flat);
  return flat;
}

function isPresent(value: Data, field: string): boolean {
  return isRecord(value) && own(value, field) !== undefined;
}

/** Why `input` is not what was approved, if it is not. A field that `isBound` must also be absent from both or neither. */
function difference(approved: Data, input: Data, isBound?: (field: string) => boolean): string | undefined {
  if (!isRecord(approved) || !isRecord(input)) {
    return equal(approved, input) ? undefined : 'its input is not the approved value';
  }
  const isShared = (field: string): boolean => isPresent(approved, field) && isPresent(input, field);
  const fields = Object.keys({ ...input, ...approved });
  if (!fields.some(isShared)) return 'its input shares no field with the approved value';
  const changed = fields.filter(
    (field) => !equal(own(approved, field), own(input, field)) && (isShared(field) || isBound?.(field)),
  );
  return changed.length === 0 ? undefined : `${changed.join(', ')} differs from the approved value`;
}
