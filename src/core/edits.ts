import { type Data, type DataRecord, equal, isList, isRecord, own } from './data.ts';
import { parseIsoTime } from './dates.ts';
import { digest } from './digest.ts';
import { KeelsonError } from './errors.ts';
import { invalid, type Invalid, parse, type Parsed, type Schema } from './schema.ts';
import type { Traits } from './step.ts';
import { outputSide, shapeOf, withParsedFields } from './transforms.ts';

/*
 * A person is shown an approval's input as its schema parsed it, and edits it in those terms. So an edit is
 * validated and never transformed: where dollars become cents, confirming 4000 must not pay 400000.
 */

/** The value under approval, with the person's changes to its editable fields. Throws if they are not valid. */
export function applyEdits({ input: schema, approval }: Traits, asked: Data, given: unknown): Data {
  if (given === undefined || unchanged(asked, given)) return asked;
  const editable = approval?.editable ?? [];
  const allowed =
    editable.length > 0 ? `Only ${editable.join(', ')} can be changed.` : 'Nothing can be changed.';
  if (!isRecord(asked) || !isRecord(given))
    throw refused(invalid([{ path: '', message: `Expected an object. ${allowed}` }]));

  const changed = Object.keys(given).filter((field) => !unchanged(own(asked, field), given[field]));
  const locked = changed.filter((field) => !editable.includes(field));
  if (locked.length > 0)
    throw refused(invalid(locked.map((path) => ({ path, message: `Not editable. ${allowed}` }))));

  const typed = { ...asked, ...Object.fromEntries(changed.map((field) => [field, given[field]])) };
  const edits = changed.map(
    (field) => [field, confirmedValue(schema, typed, field, own(asked, field))] as const,
  );
  const issues = edits.flatMap(([, edit]) => (edit.ok ? [] : edit.issues));
  if (issues.length > 0) throw refused(invalid(issues));
  const value = {
    ...asked,
    ...Object.fromEntries(edits.map(([field, edit]) => [field, edit.ok && edit.value])),
  };

  const shape = shapeOf(schema);
  const refined = schema && shape && parse(withParsedFields(schema, Object.keys(shape)), value);
  if (refined && !refined.ok) throw refused(refined);
  return Object.freeze(value);
}

function confirmedValue(whole: Schema | undefined, typed: DataRecord, field: string, shown: Data): Parsed {
  const schema = own(shapeOf(whole) ?? {}, field);
  const refuse = (message: string): Invalid => invalid([{ path: field, message }]);
  const through = (value: Data, by = schema): Parsed => {
    const parsed = parse(by ?? whole, by ? value : { ...typed, [field]: value });
    if (parsed.ok)
      return by || !isRecord(parsed.value) ? parsed : { ok: true, value: own(parsed.value, field) };
    const prefixed = (path: string): string => field + (/^\[|^$/.test(path) ? '' : '.') + path;
    return by ? invalid(parsed.issues.map((issue) => ({ ...issue, path: prefixed(issue.path) }))) : parsed;
  };

  const edit = typed[field];
  const once = through(edit);
  const twice = once.ok ? through(once.value) : once;
  if (once.ok && twice.ok && equal(once.value, twice.value)) {
    // The schema only tidies, as `trim` does. Rounding or capping would replace what the person confirmed.
    return changesNumber(edit, once.value)
      ? refuse(`Its schema would change this to ${JSON.stringify(once.value)}. Give that, or another value.`)
      : once;
  }
  const shownSchema = schema && outputSide(schema);
  if (!once.ok && !shownSchema) return once;
  const example = shown ?? (once.ok ? once.value : undefined);
  const value = asTypeOf(example, edit);
  if (shownSchema) return through(value, shownSchema);
  return typeOf(value) === typeOf(example)
    ? parse(undefined, value)
    : refuse(`Give it as it is shown: ${typeOf(example)}.`);
}

function changesNumber(before: Data, after: Data): boolean {
  if (typeof before === 'number') return typeof after === 'number' && before !== after;
  if (isList(before) && isList(after)) return before.some((each, index) => changesNumber(each, after[index]));
  return (
    isRecord(before) &&
    isRecord(after) &&
    Object.keys(before).some((key) => changesNumber(before[key], own(after, key)))
  );
}

/** Forms follow what a schema takes, so they give text where it makes a number or a Date of text. */
function asTypeOf(example: Data, edit: Data): Data {
  if (typeof edit !== 'string') return edit;
  if (example instanceof Date) return parseIsoTime(edit) ?? edit;
  return typeof example === 'number' && String(Number(edit)) === edit.trim() ? Number(edit) : edit;
}

function typeOf(value: Data): string {
  if (value instanceof Date) return 'a date';
  return isList(value)
    ? 'a list'
    : isRecord(value)
      ? 'an object'
      : value === null
        ? 'null'
        : `a ${typeof value}`;
}

/** Over HTTP a Date comes back as its text. */
function unchanged(asked: Data, given: unknown): boolean {
  const parsed = parse(undefined, given);
  return parsed.ok && (equal(asked, parsed.value) || digest(asked) === digest(parsed.value));
}

function refused({ message, issues }: Invalid): KeelsonError {
  return new KeelsonError('invalid_input', `The value is not valid: ${message}`, { details: { issues } });
}
