import { type Data, equal, formatPath, isList, isRecord, own } from '../../../src/core/data.ts';
import type { Issue } from '../../../src/core/schema.ts';
import type { Shape } from './shape.ts';

/** What a form's controls hold: text as it was typed, in the structure of the value. A choice is its index. */
export type FormValue = string | readonly FormValue[] | { readonly [name: string]: FormValue };

export type Path = readonly (string | number)[];

export function partOf(entered: FormValue, name: string): FormValue {
  return typeof entered === 'string' || isFormList(entered) ? '' : (own(entered, name) ?? '');
}

export function itemsOf(entered: FormValue): readonly FormValue[] {
  return isFormList(entered) ? entered : [];
}

function isFormList(entered: FormValue): entered is readonly FormValue[] {
  return Array.isArray(entered);
}

export function toForm(shape: Shape, value: Data = shape.schema.default): FormValue {
  if (shape.kind === 'object') {
    const parts = isRecord(value) ? value : {};
    return Object.fromEntries(
      shape.fields.map((field) => [field.name, toForm(field.shape, own(parts, field.name))]),
    );
  }
  if (shape.kind === 'list') return isList(value) ? value.map((item) => toForm(shape.item, item)) : [];
  if (shape.kind === 'choice') {
    const index = shape.options.findIndex((option) => equal(option, value));
    return index < 0 ? '' : String(index);
  }
  if (value === undefined || (value === null && shape.kind !== 'json')) return '';
  if (shape.kind === 'json' || typeof value !== 'string') return JSON.stringify(value, null, 2);
  return shape.kind === 'time' ? localTime(value) : value;
}

/** As a datetime-local control wants it. */
function localTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19) ?? '';
}

function isBlank(entered: FormValue): boolean {
  if (typeof entered === 'string') return entered === '';
  return isFormList(entered) ? entered.length === 0 : Object.values(entered).every(isBlank);
}

/** The value in a form, and what keeps it from being one. The server's schema has the last word. */
export function fromForm(
  root: Shape,
  whole: FormValue,
): { readonly value: Data; readonly issues: readonly Issue[] } {
  const issues: Issue[] = [];
  const read = (shape: Shape, entered: FormValue, path: Path, required: boolean): Data => {
    const refuse = (message: string): undefined => void issues.push({ path: formatPath(path), message });
    if (!required && shape.kind === 'object' && equal(entered, toForm(shape))) return undefined;
    if (isBlank(entered)) {
      // Left out, a list that was emptied would get its default back.
      if (!required) return shape.kind === 'list' && shape.schema.default ? [] : undefined;
      if (shape.nullable) return null;
    }
    if (shape.kind === 'list')
      return itemsOf(entered).map((item, index) => read(shape.item, item, [...path, index], true));
    if (shape.kind === 'object') {
      const fields = shape.fields.map(
        (field) =>
          [
            field.name,
            read(field.shape, partOf(entered, field.name), [...path, field.name], field.required),
          ] as const,
      );
      return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
    }
    return readText(shape, typeof entered === 'string' ? entered : '', refuse);
  };
  return { value: read(root, whole, [], root.kind !== 'json'), issues };
}

function readText(shape: Shape, text: string, refuse: (message: string) => undefined): Data {
  if (text === '') {
    const { minLength, format } = shape.schema;
    if ((shape.kind === 'line' || shape.kind === 'text') && !minLength && !format) return text;
    return refuse(
      shape.kind === 'choice' ? 'Choose one.' : shape.kind === 'file' ? 'Choose a file.' : 'Fill this in.',
    );
  }
  switch (shape.kind) {
    case 'choice':
      return shape.options[Number(text)];
    case 'time':
      return new Date(text).toJSON() ?? refuse('Enter a date and a time.');
    case 'number':
      // "1,250" is a different sum in different countries, so it is never guessed at.
      if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text.trim()))
        return refuse('Enter a number, such as 1250 or 12.5.');
      return Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER
        ? Number(text)
        : refuse('This number has too many digits.');
    case 'json':
      try {
        return JSON.parse(text);
      } catch {
        return refuse('This is not valid JSON. Text needs "quotes".');
      }
    default:
      return text;
  }
}

/** The issues that belong beside the control at `path`: its own, and those of parts that have no control. */
export function issuesAt(issues: readonly Issue[], shape: Shape, path: Path): string[] {
  const here = formatPath(path);
  const hasControl = (rest: string): boolean =>
    shape.kind === 'list' ||
    (shape.kind === 'object' && shape.fields.some(({ name }) => below(rest, name) !== undefined));
  return issues.flatMap((issue) => {
    const rest = below(issue.path, here);
    if (rest === '') return issue.message;
    return rest === undefined || hasControl(rest) ? [] : `${rest}: ${issue.message}`;
  });
}

/** What is left of `path` after `outer`, if it lies within that. */
function below(path: string, outer: string): string | undefined {
  if (outer === '') return path;
  const rest = path.slice(outer.length);
  return path.startsWith(outer) && /^($|[.[])/.test(rest) ? rest.replace(/^\./, '') : undefined;
}
