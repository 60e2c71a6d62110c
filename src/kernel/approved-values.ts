import { type Data, type DataRecord, equal, isList, isRecord, own } from '../core/data.ts';

/* Compares what a person approved with what an effect is given. */

/** Whether a field must be absent from both values or from neither. */
export type IsBound = (field: string) => boolean;

/** Why `input` is not what was approved, if it is not. */
export function difference(approved: Data, input: Data, isBound?: IsBound): string | undefined {
  if (!isRecord(approved) || !isRecord(input)) {
    return equal(approved, input) ? undefined : 'its input is not the approved value';
  }
  const isShared = (field: string): boolean => isPresent(approved, field) && isPresent(input, field);
  const fields = Object.keys({ ...input, ...approved });
  if (!fields.some(isShared)) return 'its input shares no field with the approved value';
  const changed = fields.filter(
    (field) => !equal(own(approved, field), own(input, field)) && (isShared(field) || isBound?.(field)),
  );
  return changed.length === 0 ? undefined : differs(changed);
}

/** Whether there is no difference. It stops at the first, because an item may be compared with every grant. */
export function isApproved(approved: Data, input: Data, isBound?: IsBound): boolean {
  return (!isRecord(input) || agree(approved, input)) && difference(approved, input, isBound) === undefined;
}

export function differs(fields: readonly string[]): string {
  return `${fields.join(', ')} differs from the approved value`;
}

/** Whether two approved values may be parts of one: no field that both have differs. */
export function agree(one: Data, other: DataRecord): boolean {
  return (
    isRecord(one) &&
    Object.keys(one).every(
      (field) => !isPresent(one, field) || !isPresent(other, field) || equal(one[field], other[field]),
    )
  );
}

export function isPresent(value: Data, field: string): boolean {
  return isRecord(value) && own(value, field) !== undefined;
}

export function recordOf(value: Data): DataRecord {
  return isRecord(value) ? value : {};
}

// So that each item of a fan-out does not read the whole approved list.
const flattened = new WeakMap<readonly Data[], readonly Data[]>();

/** Nested fan-outs are approved as nested arrays. */
export function elements(approved: readonly Data[], input: Data): readonly Data[] {
  if (isList(input)) return approved;
  const flat =
    flattened.get(approved) ??
    approved.flatMap((element) => (isList(element) ? elements(element, input) : [element]));
  flattened.set(approved, flat);
  return flat;
}
