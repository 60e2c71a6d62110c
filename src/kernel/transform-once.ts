import { type Data, type DataRecord, equal, isRecord, own } from '../core/data.ts';
import { parse, type Schema } from '../core/schema.ts';
import { shapeOf, transforms, withParsedFields } from '../core/transforms.ts';
import { isPresent, recordOf } from './approved-values.ts';
import { approvalSchema, candidatesFor, findUnused } from './portions.ts';
import type { Grant, Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

type Shape = Readonly<Record<string, Schema>>;

/**
 * The schema to parse a step's input with. Where the step shares a transform with an approval, and is given
 * the value that was approved, that value has been through the transform already.
 */
export function schemaAfterApproval(
  tx: Transaction,
  invocation: Invocation,
  schema: Schema | undefined,
): Schema | undefined {
  if (!schema || !transforms(schema)) return schema;
  const { lineage } = tx.frames.get(invocation.frame);
  const grants = [...lineage.flatMap((id) => tx.frames.get(id).passedOn ?? []), ...tx.run.grants];
  if (grants.length === 0) return schema;
  const { input } = invocation;
  const shape = shapeOf(schema);
  const parsed = shape && isRecord(input) ? parseEach(shape, input) : parseOrNothing(schema, input);
  for (const candidate of candidatesFor(tx, invocation, () => true, grants)) {
    const shown = approvalSchema(tx, candidate);
    if (!shape || !isRecord(input)) {
      const found =
        shown === schema && findUnused(candidate, (value) => equal(value, input) || equal(value, parsed));
      if (!found) continue;
      if (equal(candidate.values[found.index], parsed)) return schema;
      remember(tx, candidate.grant);
      return undefined;
    }
    const shared = Object.keys(shape).filter((field) => shape[field] === own(shapeOf(shown) ?? {}, field));
    const isKept = (value: Data, field: string): boolean => equal(own(recordOf(value), field), input[field]);
    // A chart may pass on what it gave the approval instead. So the other fields must match too, or
    // 1,000 dollars would pass for another invoice's 1,000 cents.
    const isThis = (value: Data): boolean => {
      const both = Object.keys(shape).filter((field) => isPresent(value, field) && isPresent(input, field));
      return (
        both.some((field) => shared.includes(field) && shape[field] && transforms(shape[field])) &&
        both.every((field) => isKept(value, field) || equal(recordOf(value)[field], recordOf(parsed)[field]))
      );
    };
    const found = findUnused(candidate, isThis);
    if (!found) continue;
    const approved = candidate.values[found.index];
    const kept = shared.filter((field) => isPresent(approved, field) && isKept(approved, field));
    if (kept.some((field) => !equal(input[field], recordOf(parsed)[field]))) remember(tx, candidate.grant);
    return withParsedFields(schema, kept);
  }
  return schema;
}

/** A chart that has passed an approved value on may do so again, when the grant is used up. */
function remember(tx: Transaction, grant: Grant): void {
  const { passedOn = [] } = tx.frames.get(grant.frame);
  if (passedOn.some(({ value }) => value === grant.value)) return;
  const others = passedOn.filter(({ by }) => !equal(by, grant.by));
  tx.frames.update(grant.frame, { passedOn: [...others, { ...grant, usedBelow: 0, used: [] }] });
}

function parseEach(shape: Shape, input: DataRecord): DataRecord {
  return Object.fromEntries(
    Object.entries(shape).map(([field, inner]) => [field, parseOrNothing(inner, own(input, field))]),
  );
}

function parseOrNothing(schema: Schema, value: Data): Data {
  const parsed = parse(schema, value);
  return parsed.ok ? parsed.value : undefined;
}
