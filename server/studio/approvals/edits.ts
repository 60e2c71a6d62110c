import { type Data, type DataRecord, equal, isRecord, own } from '../../../src/core/data.ts';
import type { Approval } from '../../../src/core/run.ts';
import type { Issue } from '../../../src/core/schema.ts';
import type { Shape } from '../../../src/core/shape.ts';
import { fieldSlot, type Slot, toForm } from '../form/form-value.ts';
import { isWithin } from '../form/problems.ts';
import { fromForm } from '../form/read.ts';

/** The part of an approval that a person may change. A field that has a value cannot be left out. */
export function editablePart(
  whole: Shape,
  { input, editable }: Pick<Approval, 'input' | 'editable'>,
): { readonly shape: Shape; readonly value: DataRecord } {
  const asked = isRecord(input) ? input : {};
  const given = editable.filter((name) => own(asked, name) !== undefined);
  return {
    shape: whole.narrowedTo(asked).pick(editable, given),
    value: Object.fromEntries(given.map((name) => [name, asked[name]])),
  };
}

/** The fields that were touched and now differ from `initial`, and why any others that were touched cannot be read. */
export function editsIn(
  slot: Slot,
  initial: DataRecord,
): { readonly edits: DataRecord; readonly issues: readonly Issue[] } {
  const untouched = { ...slot, entered: toForm(slot.shape, initial) };
  const touched = slot.shape.declared.filter(
    (name) => !equal(fieldSlot(slot, name).entered, fieldSlot(untouched, name).entered),
  );
  const { value, issues } = fromForm(slot);
  const isEdit = ([name, part]: [string, Data]): boolean =>
    touched.includes(name) &&
    !equal(part, own(initial, name)) &&
    !issues.some((issue) => isWithin(issue, [name]));
  return {
    edits: Object.fromEntries(Object.entries(isRecord(value) ? value : {}).filter(isEdit)),
    issues: issues.filter((issue) => touched.some((name) => isWithin(issue, [name]))),
  };
}

export function withEdits(value: Data, edits: DataRecord): Data {
  return isRecord(value) ? { ...value, ...edits } : value;
}
