import { stepsIn } from '../core/chart.ts';
import { type Data, equal, isRecord, own } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import { parse, type Schema } from '../core/schema.ts';
import type { Step, Traits } from '../core/step.ts';
import { shapeOf, transforms, transformsIn, withParsedFields } from '../core/transforms.ts';
import type { Workflow } from '../core/workflow.ts';
import { statesAfter } from '../workflow/reach.ts';
import { isPresent, recordOf } from './approved-values.ts';
import type { Narrow } from './grant-index.ts';
import { approvalSchema, candidatesFor, findUnused } from './portions.ts';
import type { Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';
import { coversEffect, isGranted } from './use-grant.ts';

/*
 * An approval's `value` has been through its schema, so an effect with the same transform must not apply it again.
 * A value alone does not show whether it is 500 dollars or 500 cents. An effect may go by the value, because it
 * is held to what was approved. No other step is, so if one may meet that transform too, the effect is refused.
 */

/** How to parse a step's input. With no `schema` it is taken as it is. */
type Reading = { readonly schema: Schema | undefined; readonly refusal?: Failure };

export function readingOf(tx: Transaction, invocation: Invocation, traits: Traits): Reading {
  const { input: schema, effect } = traits;
  if (!effect || !schema || tx.run.grants.length === 0 || !transforms(schema)) return { schema };
  const { input, step } = invocation;
  const plain = parse(schema, input);
  if (plain.ok && isGranted(tx, { ...invocation, input: plain.value })) return { schema };

  // `keeping` needs a transformed field to be as approved, or else the whole.
  const shape = isRecord(input) ? shapeOf(schema) : undefined;
  const fields = Object.entries(shape ?? {}).flatMap(([field, inner]) => (transforms(inner) ? [field] : []));
  const narrow: Narrow = (group) => (shape ? group.sharing(input, fields) : group.agreeingWith(input));
  for (const candidate of candidatesFor(tx, invocation, coversEffect, narrow)) {
    const readAs = (value: Data): Kept | undefined =>
      keeping(schema, approvalSchema(tx, candidate), value, input);
    const found = findUnused(
      candidate,
      (value) => sharesValue(value, input) && fits(tx, invocation, readAs(value)),
    );
    const kept = found && readAs(candidate.values[found.index]);
    if (!kept) continue;
    const other = otherUser(tx.workflow, traits, kept.skipped);
    if (other === undefined) return { schema: kept.schema };
    const message =
      `"${step}" did not run: it was given the approved value, and its schema would transform that again, as would ${other}. ` +
      'Give what follows the approval a schema without the transform.';
    return { schema, refusal: { code: 'not_approved', message } };
  }
  return { schema };
}

/** A schema that leaves the approved parts of an input as they are, and the parts of the original that it skips. */
type Kept = { readonly schema: Schema | undefined; readonly skipped: readonly Schema[] };

function keeping(schema: Schema, shown: Schema | undefined, approved: Data, input: Data): Kept | undefined {
  const shape = shapeOf(schema);
  if (!shape || !isRecord(input))
    return shown === schema && equal(approved, input) ? { schema: undefined, skipped: [schema] } : undefined;
  const kept = Object.entries(shape).filter(
    ([field, inner]) =>
      transforms(inner) &&
      inner === own(shapeOf(shown) ?? {}, field) &&
      isPresent(approved, field) &&
      equal(recordOf(approved)[field], own(input, field)),
  );
  if (kept.length === 0) return undefined;
  const fields = kept.map(([field]) => field);
  return { schema: withParsedFields(schema, fields), skipped: kept.map(([, inner]) => inner) };
}

/** A quick test, because an item may be compared with every grant. */
function sharesValue(approved: Data, input: Data): boolean {
  if (!isRecord(approved) || !isRecord(input)) return equal(approved, input);
  return Object.keys(approved).some((field) => equal(approved[field], own(input, field)));
}

function fits(tx: Transaction, effect: Invocation, kept: Kept | undefined): boolean {
  const parsed = kept && parse(kept.schema, effect.input);
  return !!parsed?.ok && isGranted(tx, { ...effect, input: parsed.value });
}

/** Names something that may follow an approval with one of these schemas' transforms, and apply it unchecked. */
function otherUser(root: Workflow, effect: Traits, schemas: readonly Schema[]): string | undefined {
  const shared = schemas.flatMap((each) => [...transformsIn(each)]);
  const applies = (schema: Schema | undefined): boolean =>
    !!schema && shared.some((each) => transformsIn(schema).has(each));
  const isUnchecked = (traits: Traits): boolean =>
    applies(traits.output) ||
    (traits !== effect &&
      !(traits.effect?.irreversible && !traits.effect.unattended) &&
      applies(traits.input));
  const asks = (step: Step): boolean =>
    stepsIn(step).some(({ traits }) => traits.approval && applies(traits.input));
  const children = [...root.invokes.values()]
    .flatMap(({ step }) => stepsIn(step))
    .flatMap(({ traits }) => traits.child ?? []);
  for (const { chart, invokes, output } of [root, ...children]) {
    const asking = [...invokes.values()].filter(({ step }) => asks(step));
    if (asking.length > 0 && applies(output)) return "the workflow's output";
    const user = asking
      .flatMap(({ state }) => statesAfter(chart, state))
      .flatMap((state) => state.invokes.flatMap(({ key }) => invokes.get(key) ?? []))
      .find(({ step }) => stepsIn(step).some(({ traits }) => isUnchecked(traits)));
    if (user) return `"${user.name}"`;
  }
  return undefined;
}
