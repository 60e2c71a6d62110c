import { type Data, type DataRecord, equal, isRecord, own } from '../../../src/core/data.ts';
import type { Approval } from '../../../src/core/run.ts';
import { type FormValue, fromForm, partOf, toForm } from '../form/form-value.ts';
import type { Shape } from '../form/shape.ts';

/** The part of an approval's shape that a person may change. A field that has a value cannot be left out. */
export function editableShape(
  whole: Shape,
  { input, editable }: Pick<Approval, 'input' | 'editable'>,
): Shape & { kind: 'object' } {
  const asked = isRecord(input) ? input : {};
  const fields = (whole.kind === 'object' ? whole.fields : [])
    .filter(({ name }) => editable.includes(name))
    .map((field) => ({ ...field, required: own(asked, field.name) !== undefined }));
  return { kind: 'object', fields, schema: {}, nullable: false };
}

/** Only the fields that were touched: a control may not give back exactly what it was given. */
export function editsIn(shape: Shape, input: Data, entered: FormValue): DataRecord {
  const untouched = toForm(shape, input);
  const { value } = fromForm(shape, entered);
  const fields = Object.entries(isRecord(value) ? value : {});
  const isEdited = (name: string): boolean => !equal(partOf(entered, name), partOf(untouched, name));
  return Object.fromEntries(fields.filter(([name]) => isEdited(name)));
}
