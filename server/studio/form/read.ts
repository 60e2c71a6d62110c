import { type Data, formatPath, isRecord } from '../../../src/core/data.ts';
import type { Issue } from '../../../src/core/schema.ts';
import type { Shape } from '../../../src/core/shape.ts';
import {
  armSlot,
  asJson,
  fieldSlot,
  type FormValue,
  itemSlots,
  type Leaf,
  type Path,
  type Slot,
  toForm,
} from './form-value.ts';
import { type Reading, readJson, readNumber } from './numbers.ts';
import { readDay, readTime } from './times.ts';

/** `isBlank` marks a control that must be filled in, as opposed to one whose text cannot be read. */
type FormIssue = Issue & { readonly isBlank?: boolean };

/** The value in a form, and what keeps it from being one. The server's schema has the last word. */
export function fromForm(root: Slot): { readonly value: Data; readonly issues: readonly FormIssue[] } {
  const issues: FormIssue[] = [];
  const read = (slot: Slot, path: Path): Data => {
    const { shape, entered } = slot;
    if (entered.kind === 'list') return itemSlots(slot).map((item, index) => read(item, [...path, index]));
    if (entered.kind === 'object') {
      const fields = shape.declared.map(
        (name) => [name, read(fieldSlot(slot, name), [...path, name])] as const,
      );
      return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
    }
    const arm = armSlot(slot);
    if (arm) return read(arm, path);
    const isBlank = !('text' in entered) || entered.text === '';
    const reading = isBlank ? readBlank(slot) : readLeaf(shape, entered);
    if ('value' in reading) return reading.value;
    issues.push({ path: formatPath(path), message: reading.problem, isBlank });
    return undefined;
  };
  return { value: read(root, []), issues };
}

/** A form as JSON, or JSON as a form. If that would lose anything, it stays as it is, and `issues` says why. */
export function switchEditor(slot: Slot): { readonly entered: FormValue; readonly issues: readonly Issue[] } {
  const { value, issues } = fromForm(slot);
  const unread = issues.filter(({ isBlank }) => !isBlank);
  if (unread.length > 0) return { entered: slot.entered, issues: unread };
  if (slot.entered.kind !== 'any') return { entered: asJson(value), issues: [] };
  const entered = toForm(slot.shape, value);
  if (entered.kind !== 'any') return { entered, issues: [] };
  const strays = Object.keys(isRecord(value) ? value : {}).filter(
    (name) => !slot.shape.declared.includes(name),
  );
  const message = `The form has no place for ${strays.join(', ') || 'this value'}, so it stays JSON.`;
  return { entered: slot.entered, issues: [{ path: '', message }] };
}

/** What a control with nothing in it stands for. */
export function readBlank({ shape, entered, required }: Slot): Reading {
  if ('isOwed' in entered) return { problem: 'Fill this in.' };
  if ('given' in entered && (entered.given === null || entered.given === '')) return { value: entered.given };
  if (!required) return { value: undefined };
  if (shape.isNullable) return { value: null };
  const { minLength, format } = shape.keywords;
  if (entered.kind === 'text' && !minLength && !format && !shape.converts) return { value: '' };
  if (entered.kind === 'file') return { problem: 'Choose a file.' };
  return { problem: 'text' in entered && entered.kind !== 'choice' ? 'Fill this in.' : 'Choose one.' };
}

function readLeaf(shape: Shape, { kind, text, given }: Leaf): Reading {
  if (kind === 'choice') {
    const value = shape.options.find((option) => JSON.stringify(option) === text);
    return value === undefined ? { problem: 'This is no longer offered. Choose another.' } : { value };
  }
  if (given !== undefined) return { value: given };
  if (kind === 'number') return readNumber(text);
  if (kind === 'date') return readDay(text);
  if (kind === 'time') return inPrecisionOf(shape, readTime(text));
  return kind === 'any' ? readJson(text) : { value: text };
}

/** A schema may want a time without its milliseconds or its seconds. Only zeros are left out. */
function inPrecisionOf({ keywords: { pattern } }: Shape, reading: Reading): Reading {
  if (!('value' in reading) || typeof reading.value !== 'string' || typeof pattern !== 'string')
    return reading;
  const iso = reading.value;
  const forms = [iso, iso.replace('.000Z', 'Z'), iso.replace(':00.000Z', 'Z')];
  return { value: forms.find((form) => new RegExp(pattern).test(form)) ?? iso };
}
