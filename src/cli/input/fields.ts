import { isUtf8 } from 'node:buffer';
import { ambiguityOf, DECIMAL } from '../../../server/numbers.ts';
import { isRecord } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import { decodeText } from '../../core/text.ts';
import { parseJson } from './json.ts';
import type { Shape } from '../../core/shape.ts';
import { noSuchField, refuseStrays, straysIn } from '../../core/strays.ts';

export type Source = { readonly name: string; readonly bytes: Buffer };

type FieldTools = {
  /** Reads what follows an `@`. */
  readonly read: (path: string) => Promise<Source>;
  readonly warn: (message: string) => void;
  readonly refusesAmbiguous?: boolean;
};

/** Lays `key=value` and `key=@file` over `base`, each as the type that `shape` wants for it. */
export async function withFields(
  base: unknown,
  fields: readonly string[],
  shape: Shape,
  tools: FieldTools,
): Promise<unknown> {
  let value = base;
  const seen = new Set<string>();
  for (const field of fields) {
    const [, key, given = ''] = /^([^=]+)=([^]*)$/.exec(field) ?? [];
    if (!key) throw badField(field, 'write it as key=value, or key=@file.');
    const { path, wanted, parent } = locate(key, shape);
    if (given === wanted.placeholder) throw badField(key, `put its value in place of ${given}.`);
    const isItem = wanted.allows('array') && !wanted.takesText(given);
    const part = await fieldValue(key, given, { wanted, isItem, parent }, tools);
    refuseStrays(straysIn(part, wanted, path), '-F');
    const again = seen.has(key);
    if (again && !isItem) throw badField(key, 'it is given twice, but is not a list.');
    seen.add(key);
    value = update(value, path, key, (before) =>
      again && Array.isArray(before) && Array.isArray(part) ? [...before, ...part] : part,
    );
  }
  return value;
}

/** Names of fields, and places in lists. */
type Path = readonly (string | number)[];

function locate(key: string, shape: Shape): { path: Path; wanted: Shape; parent: Shape } {
  const names = shape.fields?.includes(key) ? [key] : key.replace(/\[(\d+)\]/g, '.$1').split('.');
  const path: (string | number)[] = [];
  let [parent, wanted] = [shape, shape];
  for (const name of names) {
    const isIndex = wanted.allows('array') && /^\d+$/.test(name);
    const known = wanted.fields;
    if (!isIndex && known && !known.includes(name)) throw badField(key, noSuchField(name, known));
    path.push(isIndex ? Number(name) : name);
    [parent, wanted] = [wanted, isIndex ? wanted.item(Number(name)) : wanted.field(name)];
  }
  return { path, wanted, parent };
}

type Target = { readonly wanted: Shape; readonly isItem: boolean; readonly parent: Shape };

async function fieldValue(key: string, given: string, target: Target, tools: FieldTools): Promise<unknown> {
  const { wanted, isItem, parent } = target;
  const shape = isItem ? wanted.item() : wanted;
  const one = (value: unknown): unknown => (isItem ? [value] : value);
  const fromText = (text: string, name: string): unknown => {
    const isWhole = isItem && (Array.isArray(tryJson(text)) || (text === 'null' && wanted.allows('null')));
    return isWhole ? JSON.parse(text) : one(typed(text, shape, name, tools));
  };
  if (!given.startsWith('@') || given.startsWith('@@')) return fromText(given.replace(/^@/, ''), `-F ${key}`);

  const { name, bytes } = await tools.read(given.slice(1));
  if (shape.isBase64) return one(bytes.toString('base64'));
  if (!isBinary(bytes)) {
    const text = decodeText(bytes, name);
    return shape.isUnknown && !isItem ? text : fromText(text, name);
  }
  const better = parent.fields?.find((other) => parent.field(other).isBase64);
  if (better) {
    throw badField(key, `${name} is not text. If it is, save it as UTF-8; if not, give it as ${better}.`);
  }
  tools.warn(`${name} is not text, so ${key} holds it as base64.`);
  return one(bytes.toString('base64'));
}

/** Whether `-F key=@file` sends base64. One sign alone may be badly saved text, which `decodeText` refuses. */
function isBinary(bytes: Buffer): boolean {
  const start = bytes.toString('latin1', 0, 5);
  if (start === '%PDF-') return true;
  if (/^(\xff\xfe|\xfe\xff)/.test(start)) return false;
  const hasControls = bytes.some((byte) => (byte > 0 && byte < 9) || (byte > 13 && byte < 27));
  return [bytes.includes(0), hasControls, !isUtf8(bytes)].filter(Boolean).length > 1;
}

/** Text that is not of the wanted type stays text, and the schema then says what it wanted. */
function typed(text: string, shape: Shape, name: string, tools: FieldTools): unknown {
  if (shape.takesText(text)) return text;
  const word = text.trim();
  if (shape.allows('number', 'integer')) {
    reportAmbiguity(word, name, tools);
    if (DECIMAL.test(word)) return exactNumber(word, name);
  }
  if (shape.allows('object', 'array') && /^[[{]/.test(word)) return parseJson(text, name);
  const value = tryJson(word);
  // With no schema to ask, 1.10 or a long id would lose digits as a number.
  if (value === undefined || typeof value === 'string') return text;
  return typeof value === 'number' && String(value) !== word ? text : value;
}

/** 9,800 stays text, which the schema may read or refuse. 9.800 would pass as 9.8. */
function reportAmbiguity(word: string, name: string, { warn, refusesAmbiguous }: FieldTools): void {
  const ambiguity = ambiguityOf(word);
  if (!ambiguity) return;
  if (!DECIMAL.test(word)) return warn(`${name}: ${ambiguity}`);
  if (refusesAmbiguous) throw new KeelsonError('invalid_input', `${name}: ${ambiguity}`);
  warn(`${name} is taken as ${Number(word)}. ${ambiguity}`);
}

function exactNumber(word: string, name: string): number {
  const number = Number(word);
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER || /e/i.test(word)) return number;
  throw new KeelsonError('invalid_input', `${name}: ${word} has too many digits for a number. Use a string.`);
}

function tryJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function update(
  value: unknown,
  [name, ...rest]: Path,
  key: string,
  change: (before: unknown) => unknown,
): unknown {
  if (name === undefined) return change(value);
  if (typeof name === 'number') {
    const list = value ?? [];
    if (!Array.isArray(list)) throw badField(key, 'it sets an item of something that is not a list.');
    if (name > list.length) throw badField(key, `items count from 0, and the next one is ${list.length}.`);
    return list.toSpliced(name, 1, update(list[name], rest, key, change));
  }
  const record = value ?? {};
  if (!isRecord(record)) throw badField(key, 'it sets a field of something that is not an object.');
  const before = Object.hasOwn(record, name) ? record[name] : undefined;
  return { ...record, [name]: update(before, rest, key, change) };
}

function badField(key: string, problem: string): KeelsonError {
  return new KeelsonError('invalid_input', `-F ${key}: ${problem}`);
}
