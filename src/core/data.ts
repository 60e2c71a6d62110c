import { KeelsonError } from './errors.ts';

/** What can be stored: JSON, `Date` and `undefined`. */
export type Data =
  | string
  | number
  | boolean
  | null
  | undefined
  | Date
  | readonly Data[]
  | { readonly [key: string]: Data };

export type DataRecord = { readonly [key: string]: Data };

const MAX_DEPTH = 200;
/** A list or record of no more scalars than this is checked again faster than it is remembered. */
const FEW_SCALARS = 3;

// Frozen alone is not proof: a user may have frozen an object that holds a Map.
const checked = new WeakSet<object>();

export function isRecord(value: unknown): value is DataRecord {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || prototype === Object.prototype || Object.getPrototypeOf(prototype) === null;
}

export function isList(value: unknown): value is readonly Data[] {
  return Array.isArray(value);
}

/** Freezes `value` in place, or throws `not_durable` naming the part, under `name`, that is not data. */
export function freeze(value: unknown, name: string): Data {
  return visit(value, { path: [name], copy: false, objects: 0, members: 0 });
}

/** As `freeze`, but on a copy, for values that their caller still owns. */
export function toData(value: unknown, name: string): Data {
  return visit(value, { path: [name], copy: true, objects: 0, members: 0 });
}

/** `objects` and `members` count what has been met so far. */
type Walk = { readonly path: (string | number)[]; readonly copy: boolean; objects: number; members: number };

function visit(value: unknown, walk: Walk): Data {
  const { path } = walk;
  if (typeof value === 'string' || typeof value === 'boolean' || value === undefined || value === null) {
    return value;
  }
  if (typeof value === 'number' && Number.isFinite(value)) return value;
  if (typeof value !== 'object') throw notDurable(value, path);
  walk.objects++;
  // Everything in `checked` came out of this function.
  if (checked.has(value)) return value as Data;
  if (path.length > MAX_DEPTH) {
    const where = formatPath(path.slice(0, 4));
    throw new KeelsonError('not_durable', `${where}… refers to itself or is over ${MAX_DEPTH} levels deep.`);
  }
  const { objects, members } = walk;
  const result = Object.freeze(visitParts(value, walk));
  if (walk.objects > objects || walk.members - members > FEW_SCALARS || value instanceof Date)
    checked.add(result);
  // It has just been checked. A copy would be stored a second time, since patches go by identity.
  else if (walk.copy && Object.isFrozen(value)) return value as Data;
  return result;
}

function visitParts(value: object, walk: Walk): Data & object {
  const { path, copy } = walk;
  if (value instanceof Date && !Number.isNaN(value.getTime()))
    return freezeDate(copy ? new Date(value) : value);
  if (isList(value)) {
    const list = copy ? Array.from(value) : undefined;
    walk.members += value.length;
    for (let index = 0; index < value.length; index++) {
      if (typeof value[index] === 'string') continue;
      path.push(index);
      const item = visit(value[index], walk);
      if (list) list[index] = item;
      path.pop();
    }
    return list ?? value;
  }
  if (!isRecord(value)) throw notDurable(value, path);
  // Spreading first makes a key named __proto__ an own key, so assigning to it is safe.
  const record = copy ? { ...value } : undefined;
  for (const key of Object.keys(value)) {
    walk.members++;
    path.push(key);
    const item = visit(value[key], walk);
    if (record) record[key] = item;
    path.pop();
  }
  return record ?? value;
}

const LOCKED_SETTERS = Object.fromEntries(
  Object.getOwnPropertyNames(Date.prototype)
    .filter((name) => name.startsWith('set'))
    .map((name) => [name, { value: () => refuseChange(name) }]),
);

function refuseChange(setter: string): never {
  throw new TypeError(`${setter} cannot change a Date that a run has stored. Change a copy: new Date(date).`);
}

/** `Object.freeze` alone does not stop a Date's setters. */
export function freezeDate(date: Date): Date {
  return Object.isExtensible(date) ? Object.freeze(Object.defineProperties(date, LOCKED_SETTERS)) : date;
}

/** The value with a copy of each Date in it, for code that may change one. Without a Date, the same value. */
export function withOwnDates(value: Data): Data {
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Date) return new Date(value);
  let copy: object | undefined;
  for (const key of isList(value) ? value.keys() : Object.keys(value)) {
    const part: Data = Reflect.get(value, key);
    const own = withOwnDates(part);
    if (own !== part) Reflect.set((copy ??= isList(value) ? [...value] : { ...value }), key, own);
  }
  // A copy of data, with Dates in the place of Dates.
  return copy ? (Object.freeze(copy) as Data) : value;
}

function notDurable(value: unknown, path: readonly (string | number)[]): KeelsonError {
  const [what, instead] = describe(value);
  return new KeelsonError(
    'not_durable',
    `${formatPath(path)} is ${what}, which cannot be stored. ${instead}`,
  );
}

function describe(value: unknown): [what: string, instead: string] {
  if (value instanceof Map) return ['a Map', 'Use a plain object.'];
  if (value instanceof Set) return ['a Set', 'Use an array.'];
  if (value instanceof Date) return ['an invalid Date', 'Use null for no date.'];
  if (value instanceof Error) return ['an Error', 'Keep its message instead.'];
  if (value instanceof Promise) return ['a Promise', 'Await it in a step.'];
  if (ArrayBuffer.isView(value)) return ['binary data', 'Use a base64 string, or the path of a file.'];
  if (typeof value === 'number') return [String(value), 'Use a finite number, or null.'];
  if (typeof value === 'bigint') return ['a bigint', 'Use a string.'];
  if (typeof value === 'function') return ['a function', 'Pass functions and clients through deps.'];
  if (typeof value !== 'object' || value === null) return [`a ${typeof value}`, 'Use a string.'];
  if ('sessionId' in value && 'getSnapshot' in value) {
    return ['an actor from spawn()', 'Use invoke, or fanOut for a list.'];
  }
  return [`an instance of ${value.constructor?.name ?? 'a class'}`, 'Use plain objects, arrays and Dates.'];
}

/** `['order', 'lines', 0]` as `order.lines[0]`. */
export function formatPath(path: readonly PropertyKey[]): string {
  return path
    .map((part, index) => (typeof part === 'number' ? `[${part}]` : `${index ? '.' : ''}${String(part)}`))
    .join('');
}

/** Equality by value. A key that is absent equals one that is `undefined`. */
export function equal(a: Data, b: Data): boolean {
  if (a === b) return true;
  if (a instanceof Date) return b instanceof Date && a.getTime() === b.getTime();
  if (isList(a)) return isList(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isRecord(a) || !isRecord(b)) return false;
  return (
    Object.keys(a).every((key) => equal(a[key], own(b, key))) &&
    Object.keys(b).every((key) => Object.hasOwn(a, key) || b[key] === undefined)
  );
}

/** The fields of `after` that have another value than in `before`. None, unless both are objects. */
export function editedFields(before: Data, after: Data): string[] {
  if (before === after || !isRecord(before) || !isRecord(after)) return [];
  return Object.keys(after).filter((key) => !equal(own(before, key), after[key]));
}

/** Reads a key that came from outside, which may be named `constructor`. */
export function own<T>(record: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Assigns, where the key may be `__proto__`. */
export function put<Value>(record: Record<string, Value>, key: string, value: Value): void {
  if (key !== '__proto__') record[key] = value;
  else Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true });
}

/**
 * Returns `fresh` with every part that equals the same part of `known` replaced by it. A schema copies
 * what it parses; giving the copies back their identity lets the store write a reference instead.
 */
export function share(fresh: unknown, known: unknown): unknown {
  if (fresh === known || typeof fresh !== 'object' || typeof known !== 'object') return fresh;
  if (fresh instanceof Date) return known instanceof Date && +fresh === +known ? known : fresh;
  if (isList(fresh) && isList(known)) {
    const items = fresh.map((item, index) => share(item, known[index]));
    const same = items.length === known.length && items.every((item, index) => item === known[index]);
    return same ? known : items;
  }
  if (!isRecord(fresh) || !isRecord(known)) return fresh;
  const keys = Object.keys(fresh);
  const record: Record<string, unknown> = { ...fresh };
  let same = keys.length === Object.keys(known).length;
  for (const key of keys) {
    record[key] = share(fresh[key], own(known, key));
    same &&= Object.hasOwn(known, key) && record[key] === known[key];
  }
  return same ? known : record;
}

/** Reads an untyped field of a library's object or function, such as the arguments of an XState action. */
export function field(value: unknown, name: string): unknown {
  return (typeof value === 'object' && value !== null) || typeof value === 'function'
    ? Reflect.get(value, name)
    : undefined;
}
