import { areInParallel } from '../core/chart.ts';
import { type Data, editedFields, equal, isRecord, own } from '../core/data.ts';
import { fieldsOf } from '../core/fields.ts';
import type { Traits } from '../core/step.ts';
import { agree, isApproved, isPresent, recordOf } from './approved-values.ts';
import { appendGrants, type Narrow, NO_GRANTS, replaceGrant } from './grant-index.ts';
import { workflowAt } from './lookup.ts';
import { type Candidate, candidatesFor, consume, findUnused, isFrom, type Portion } from './portions.ts';
import type { Grant, Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

/* What an approval's answer does to the run's grants. `use-grant.ts` matches them with an effect. */

/** An approval allows each effect that it covers to run once. */
export function addGrants(tx: Transaction, approval: Invocation, traits: Traits, value: Data): void {
  const names = traits.approval?.covers ?? [];
  if (names.length === 0) return;
  const { frame, route, within, item, input } = approval;
  const asked = equal(value, input) ? undefined : input;
  if (asked !== undefined) markReplaced(tx, approval, names);
  const replaced = undoesEdit(tx, approval, names, value) ? [0] : undefined;
  const by = { route, within, item };
  const fields = fieldsOf(traits.input, true);
  // One literal gives all grants one shape in V8. Each item of a fan-out reads through them.
  const grantFor = (covers: string): Grant => ({
    frame,
    covers,
    value,
    usedBelow: 0,
    used: [],
    by,
    fields,
    asked,
    replaced,
  });
  appendGrants(tx, [...new Set(names)].map(grantFor));
}

/** No earlier approval allows the value that a person has just replaced. */
function markReplaced(tx: Transaction, approval: Invocation, names: readonly string[]): void {
  const isAsked = isSameRequest(tx, approval, names);
  // What the same state asked before is another payment, even if it is an equal one.
  const isOther = (grant: Grant): boolean => !isFrom(grant, approval.route);
  const narrow: Narrow = (group) =>
    isOther(group.sample) ? group.agreeingWith(paidPart(tx, approval, names)) : NO_GRANTS;
  for (const candidate of ofSameEffects(tx, approval, names, isOther, narrow)) {
    const { grant } = candidate;
    const { replaced = [] } = grant;
    const found = findUnused(candidate, (value, index) => isAsked(value) && !replaced.includes(index));
    if (found) replaceGrant(tx, grant, { ...grant, replaced: [...replaced, found.index] });
  }
}

/** Compares a value with what an approval asks, but for the fields that its effects lack, such as who is asked. */
function isSameRequest(
  tx: Transaction,
  approval: Invocation,
  names: readonly string[],
): (value: Data) => boolean {
  let paid: Data;
  return (value) => isApproved(value, (paid ??= paidPart(tx, approval, names)));
}

function paidPart(tx: Transaction, { route, input }: Invocation, names: readonly string[]): Data {
  const fields = [...workflowAt(tx.workflow, route.slice(0, -1)).invokes.values()]
    .filter(({ name }) => names.includes(name))
    .map(({ step: { traits } }) => fieldsOf((traits.fanOut?.each.traits ?? traits).input, true));
  if (!isRecord(input) || fields.length === 0) return input;
  const isPaid = (field: string): boolean => fields.some((each) => each?.includes(field) ?? true);
  return Object.fromEntries(Object.entries(input).filter(([field]) => isPaid(field)));
}

function isOfOtherItem(grant: Grant, { route, item }: Invocation): boolean {
  const other = grant.by?.item;
  return isFrom(grant, route) && (other?.at(-1) !== item?.at(-1) || !equal(other, item));
}

/** Whether this approval, as one in a parallel region may, keeps a value that a person replaced at another. */
function undoesEdit(tx: Transaction, approval: Invocation, names: readonly string[], value: Data): boolean {
  const isAsked = isSameRequest(tx, approval, names);
  const isUndone = ({ asked, value: edited }: Grant): boolean =>
    isRecord(asked) &&
    isAsked(asked) &&
    editedFields(asked, recordOf(edited)).some(
      (field) => isPresent(value, field) && equal(own(recordOf(value), field), own(asked, field)),
    );
  const applies = (grant: Grant): boolean => isUndone(grant) && !isFrom(grant, approval.route);
  const narrow: Narrow = ({ sample, all }) =>
    sample.asked === undefined || isFrom(sample, approval.route) ? NO_GRANTS : all;
  return !ofSameEffects(tx, approval, names, applies, narrow).next().done;
}

/** The grants for the effects that an approval covers, or for a child that it is in. */
function ofSameEffects(
  tx: Transaction,
  approval: Invocation,
  names: readonly string[],
  applies: (grant: Grant) => boolean,
  narrow: Narrow,
): Generator<Candidate> {
  return candidatesFor(
    tx,
    approval,
    (grant, around) =>
      applies(grant) &&
      (names.includes(grant.covers) ||
        (grant.frame !== approval.frame && around.some(({ step }) => step === grant.covers))),
    narrow,
  );
}

/** What is approved and unused of the effects that an approval covers: in its own chart or item, or with its very value. */
export function* earlierGrants(
  tx: Transaction,
  approval: Invocation,
  { approval: asks }: Traits,
): Generator<Portion> {
  const { frame, route, parent, item } = approval;
  if (tx.run.grants.length === 0 || !asks?.covers.length) return;
  const isAsked = isSameRequest(tx, approval, asks.covers);
  const isOwn = (grant: Grant): boolean => !isOfOtherItem(grant, approval);
  const isOfOwnChart = (grant: Grant): boolean => grant.frame === frame && !parent;
  const narrow: Narrow = (group) => {
    if (isFrom(group.sample, route)) return group.ofItem(item);
    return isOfOwnChart(group.sample) ? group.all : group.agreeingWith(paidPart(tx, approval, asks.covers));
  };
  for (const candidate of ofSameEffects(tx, approval, asks.covers, isOwn, narrow)) {
    const { grant } = candidate;
    const whole = { grant, index: 0, count: 1 };
    if (isOfOwnChart(grant)) {
      if (!isOtherRegionsOwn(tx, approval, grant, asks.covers)) yield whole;
      continue;
    }
    // Another fan-out may have had its items in another order, so the value says which is the same.
    const portion = isFrom(grant, route) ? whole : findUnused(candidate, isAsked);
    if (portion) yield portion;
  }
}

/** Parallel regions may each have a payment of their own. They are asked about the same one if the values agree. */
function isOtherRegionsOwn(
  tx: Transaction,
  approval: Invocation,
  grant: Grant,
  names: readonly string[],
): boolean {
  const { route } = approval;
  const { by, value, asked = value } = grant;
  if (!by) return false;
  const { chart, invokes } = workflowAt(tx.workflow, route.slice(0, -1));
  const [here, there] = [route, by.route].map((each) => invokes.get(each.at(-1) ?? '')?.state);
  if (here === undefined || there === undefined || !areInParallel(chart, here, there)) return false;
  const paid = paidPart(tx, approval, names);
  return ![value, asked].some((each) => (isRecord(paid) ? agree(each, paid) : equal(each, paid)));
}

/** A rejection takes back what was approved before. An item's takes only its own element out of an approved list. */
export function voidGrants(tx: Transaction, approval: Invocation, traits: Traits): void {
  const portions = [...earlierGrants(tx, approval, traits)];
  for (const portion of portions) consume(tx, portion);
}
