import { type Data, equal, isList } from '../core/data.ts';
import type { Schema } from '../core/schema.ts';
import { elementSchema } from '../core/transforms.ts';
import { elements } from './approved-values.ts';
import { type Narrow, replaceGrant, selectGrants } from './grant-index.ts';
import { findStep, invocationsAround } from './lookup.ts';
import type { Grant, Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

/* A grant for a list is used one element at a time. Any other grant is a list of one. */

/** A grant, or one element of an approved list. */
export type Portion = { readonly grant: Grant; readonly index: number; readonly count: number };

/** A grant as it applies to one invocation. */
export type Candidate = {
  readonly grant: Grant;
  /** The approved value, or for an item of a fan-out the elements of the approved list. */
  readonly values: readonly Data[];
  /** The index to try first: items nearly always come in the approved order. */
  readonly first: number;
};

/**
 * The grants of an invocation's chart and of the charts around it that `applies` takes, newest first.
 * `narrow` may leave out those that could make no difference to the caller.
 */
export function* candidatesFor(
  tx: Transaction,
  invocation: Invocation,
  applies: (grant: Grant, around: readonly Invocation[]) => boolean,
  narrow: Narrow = ({ all }) => all,
): Generator<Candidate> {
  const { lineage } = tx.frames.get(invocation.frame);
  const grants = selectGrants(tx, lineage, narrow);
  const around = invocationsAround(tx, invocation);
  for (let index = grants.length - 1; index >= 0; index--) {
    const grant = grants[index];
    if (!grant || !applies(grant, around) || !lineage.includes(grant.frame)) continue;
    const item = around.findLast(({ parent, frame }) => parent && frame >= grant.frame)?.parent;
    const values = item && isList(grant.value) ? elements(grant.value, invocation.input) : [grant.value];
    yield { grant, values, first: Number(item?.slot ?? 0) };
  }
}

/** Whether the approval at this route gave the grant. */
export function isFrom({ by }: Grant, route: readonly string[] | undefined): boolean {
  return equal(by?.route, route);
}

/** The schema by which the person was shown a candidate's values. */
export function approvalSchema(tx: Transaction, { grant, values }: Candidate): Schema | undefined {
  const schema = grant.by && findStep(tx.workflow, grant.by)?.traits.input;
  return values[0] === grant.value ? schema : elementSchema(schema);
}

export function findUnused(
  { grant, values, first }: Candidate,
  matches: (value: Data, index: number) => boolean,
): Portion | undefined {
  const fits = (index: number): boolean =>
    index >= grant.usedBelow &&
    index < values.length &&
    matches(values[index], index) &&
    !grant.used.includes(index);
  const index = fits(first) ? first : values.findIndex((_, each) => fits(each));
  return index >= 0 ? { grant, index, count: values.length } : undefined;
}

export function consume(tx: Transaction, { grant, index, count }: Portion): void {
  const spent = new Set([...grant.used, index]);
  let { usedBelow } = grant;
  while (spent.delete(usedBelow)) usedBelow++;
  replaceGrant(tx, grant, usedBelow < count ? { ...grant, usedBelow, used: [...spent] } : undefined);
}
