import { type Data, isList, isRecord, own } from '../../../src/core/data.ts';
import type { Kind, Shape } from '../../../src/core/shape.ts';
import { numberText } from '../../numbers.ts';
import { type Arm, armsOf } from './labels.ts';
import { timeText } from './times.ts';

/** One control. A choice holds its option as JSON, and so does `any`, which can stand in any place. */
export type Leaf = {
  readonly kind: Exclude<Kind, 'object' | 'list' | 'union'>;
  readonly text: string;
  /** The value that it was filled with. It is sent as it is, until the control is touched. */
  readonly given?: Data;
  /** It stands for a value that could not be filled in, so it is refused until it is touched. */
  readonly isOwed?: true;
};

/** All that a form shows, and so all that it sends. It is JSON, so that it can be kept as a draft. */
export type FormValue =
  | Leaf
  | { readonly kind: 'object'; readonly fields: Readonly<Record<string, FormValue>> }
  | { readonly kind: 'list'; readonly items: readonly FormValue[] }
  | { readonly kind: 'union'; readonly arm: string; readonly value: FormValue }
  /** An object, a list or a union that has no value. */
  | { readonly kind: 'none'; readonly given?: null; readonly isOwed?: true };

export type Path = readonly (string | number)[];

/** A place in a form. The controls are drawn from these and the value is read from them, so the two agree. */
export type Slot = { readonly shape: Shape; readonly entered: FormValue; readonly required: boolean };

/** The form for a value. What its controls could not show in full is shown as JSON. */
export function toForm(shape: Shape, value: Data = shape.keywords.default, required = true): FormValue {
  const { kind } = shape;
  const isGroup = kind === 'object' || kind === 'list' || kind === 'union';
  if (value === undefined) {
    if (!isGroup) return blankLeaf(shape, kind, required);
    return mayBeNone(shape, required) ? { kind: 'none' } : emptyOf(shape);
  }
  if (value === null && shape.isNullable && kind !== 'any')
    return isGroup ? { kind: 'none', given: null } : { kind, text: '', given: null };
  // An approver sees a value as its schema parsed it, and may type the text that a number was made of.
  if (kind === 'text' && typeof value === 'number') return { kind, text: String(value), given: value };
  if (!fits(shape, value)) return asJson(value);
  if (kind === 'list')
    return { kind, items: isList(value) ? value.map((item) => toForm(shape.item(), item)) : [] };
  if (kind === 'object') {
    const given = isRecord(value) ? value : {};
    const part = (name: string): FormValue =>
      toForm(shape.field(name), own(given, name), isRequired(shape, name));
    return { kind, fields: Object.fromEntries(shape.declared.map((name) => [name, part(name)])) };
  }
  if (kind !== 'union') return { kind, text: textOf(kind, value), given: value };
  const arms = armsOf(shape).filter((arm) => fits(arm.shape, value));
  const arm = arms.find((each) => isComplete(each.shape, value)) ?? arms[0];
  return arm ? { kind, arm: arm.name, value: toForm(arm.shape, value) } : asJson(value);
}

/** The form for a value that its schema has parsed, and will parse again. What the schema converts starts empty. */
export function parsedToForm(shape: Shape, value: Data, required = true): FormValue {
  const { kind } = shape;
  if (value === undefined) return toForm(shape, value, required);
  if (shape.converts) {
    const isGroup = kind === 'object' || kind === 'list' || kind === 'union';
    if (!isGroup) return { kind, text: '', isOwed: true };
    return kind === 'object' ? emptyOf(shape) : { kind: 'none', isOwed: true };
  }
  if (kind === 'list' && isList(value))
    return { kind, items: value.map((item) => parsedToForm(shape.item(), item)) };
  if (kind !== 'object' || !isRecord(value) || !shape.fields) return toForm(shape, value, required);
  const part = (name: string): FormValue =>
    parsedToForm(shape.field(name), own(value, name), isRequired(shape, name));
  return { kind, fields: Object.fromEntries(shape.declared.map((name) => [name, part(name)])) };
}

export function asJson(value: Data): Leaf {
  return { kind: 'any', text: JSON.stringify(value, null, 2) ?? '' };
}

/** An object with nothing filled in, or a list with no items. */
export function emptyOf(shape: Shape): FormValue {
  return toForm(shape, shape.kind === 'list' ? [] : {});
}

function mayBeNone({ kind, isNullable }: Shape, required: boolean): boolean {
  return kind === 'union' || ((kind === 'object' || kind === 'list') && (!required || isNullable));
}

function blankLeaf(shape: Shape, kind: Leaf['kind'], required: boolean): Leaf {
  const [only, other] = kind === 'choice' && required && !shape.isNullable ? shape.options : [];
  return { kind, text: only !== undefined && other === undefined ? JSON.stringify(only) : '' };
}

function textOf(kind: Leaf['kind'], value: Data): string {
  if (kind === 'any') return asJson(value).text;
  if (kind === 'number') return numberText(Number(value));
  if (kind === 'choice' || typeof value !== 'string') return JSON.stringify(value);
  return (kind === 'time' && timeText(value)) || value;
}

/** Whether this shape's own control can show the value. Its parts answer for themselves. */
function fits(shape: Shape, value: Data): boolean {
  switch (shape.kind) {
    case 'object': {
      const { declared } = shape;
      return isRecord(value) && Object.keys(value).every((name) => declared.includes(name));
    }
    case 'list':
      return isList(value);
    case 'choice':
      return shape.options.includes(value);
    case 'number':
      return typeof value === 'number';
    case 'time':
      return typeof value === 'string' && timeText(value) !== undefined;
    case 'date':
      return typeof value === 'string' && /^[\d-]+$/.test(value);
    case 'file':
      return typeof value === 'string' && value !== '' && !/[^\w+/=]/.test(value);
    case 'text':
      return typeof value === 'string';
    case 'union':
    case 'any':
      return true;
  }
}

/** Whether the form of this arm would add nothing to the value, and agrees with its tags. */
function isComplete(shape: Shape, value: Data): boolean {
  if (shape.kind === 'time') return typeof value === 'string' && value.includes('T');
  if (isList(value) && shape.kind === 'list')
    return value.every((item) => takesWhole(shape.item(), item, true));
  if (!isRecord(value) || shape.kind !== 'object') return true;
  return shape.declared.every((name) =>
    takesWhole(shape.field(name), own(value, name), isRequired(shape, name)),
  );
}

function takesWhole(shape: Shape, value: Data, required: boolean): boolean {
  if (value === undefined) return !required;
  if (value === null && shape.isNullable) return true;
  const arms = shape.kind === 'union' ? shape.alternatives : [shape];
  return arms.some((arm) => fits(arm, value) && isComplete(arm, value));
}

/** A field with a default starts out showing it. Left out, it would get that back, so it cannot be. */
function isRequired(parent: Shape, name: string): boolean {
  return parent.required.includes(name) || parent.field(name).keywords.default !== undefined;
}

/** What was entered, unless the schema has since changed to want something else, as it may under `keelson dev`. */
export function slotOf(shape: Shape, entered: FormValue | undefined, required = true): Slot {
  const isCurrent =
    entered?.kind === 'none'
      ? (entered.isOwed ?? mayBeNone(shape, required))
      : entered?.kind === 'any' || entered?.kind === shape.kind;
  return { shape, required, entered: entered && isCurrent ? entered : toForm(shape, undefined, required) };
}

export function fieldSlot({ shape, entered }: Slot, name: string): Slot {
  const part = entered.kind === 'object' ? own(entered.fields, name) : undefined;
  return slotOf(shape.field(name), part, isRequired(shape, name));
}

export function itemSlots({ shape, entered }: Slot): Slot[] {
  const item = shape.item();
  return entered.kind === 'list' ? entered.items.map((each) => slotOf(item, each)) : [];
}

/** The arm of a union that is chosen, if one is. */
export function armSlot({ shape, entered }: Slot): (Slot & Arm) | undefined {
  if (entered.kind !== 'union') return undefined;
  const arm = armsOf(shape).find(({ name }) => name === entered.arm);
  return arm && { ...arm, ...slotOf(arm.shape, entered.value) };
}

/** A union with another arm chosen. What was typed in a field that both arms have is kept. */
export function withArm(slot: Slot, arm: Arm | undefined): FormValue {
  if (!arm) return { kind: 'none' };
  const [before, fresh] = [armSlot(slot)?.entered, toForm(arm.shape)];
  if (before?.kind !== 'object' || fresh.kind !== 'object')
    return { kind: 'union', arm: arm.name, value: fresh };
  const kept = Object.entries(before.fields).filter(([, { kind }]) => kind !== 'choice');
  const fields = { ...fresh.fields, ...Object.fromEntries(kept) };
  return { kind: 'union', arm: arm.name, value: { kind: 'object', fields } };
}
