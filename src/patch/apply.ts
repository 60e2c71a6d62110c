import { type Data, type DataRecord, freezeDate, isList, own, put } from '../core/data.ts';
import { KeelsonError, messageOf } from '../core/errors.ts';
import { isGrowing, withEntry } from '../core/growing.ts';
import { hasKeys, isOperation, isShareable } from './format.ts';

/** Applies what `diff` wrote. The result is frozen and shares its unchanged parts with `before`. */
export function patch(before: Data, text: string): Data {
  try {
    return new Reader(before).read(JSON.parse(text), before);
  } catch (cause) {
    // JSON.parse quotes the text, which is the user's data.
    const reason = cause instanceof SyntaxError ? 'it is not JSON' : messageOf(cause);
    throw new KeelsonError(
      'run_corrupt',
      `A stored change to this run cannot be read: ${reason}. Restore the database from a backup.`,
      { cause },
    );
  }
}

class Reader {
  readonly #before: Data;
  readonly #shared: Data[] = [];

  constructor(before: Data) {
    this.#before = before;
  }

  read(part: Data, base: Data): Data {
    if (isList(part)) return isOperation(part) ? this.#operate(part, base) : this.#list(part, base);
    if (hasKeys(part)) return this.#record(part, base);
    if (typeof part === 'number' && !Number.isFinite(part)) throw new Error('a number is out of range');
    return this.#count(part);
  }

  #count(value: Data): Data {
    if (isShareable(value)) this.#shared.push(value);
    return value;
  }

  #operate(part: readonly Data[], base: Data): Data {
    const [tag, first] = part;
    switch (tag) {
      case 'u':
        return undefined;
      case 'z':
        return -0;
      case 'd':
        return readDate(first);
      case '=':
        if (!isShareable(base)) throw new Error('it keeps a value that is not there');
        return base;
      case 'o':
        return this.#edit(part, base);
      case 'l':
        return this.#list(part.slice(1), base);
      case '+': {
        const rest = this.read(first, undefined);
        if (typeof base !== 'string' || typeof rest !== 'string') throw new Error('it extends no string');
        return this.#count(base + rest);
      }
      case '@':
        return this.#count(this.#follow(part.slice(1)));
      case 'b':
        if (!isList(first) || part.length !== 3) throw new Error('a base is malformed');
        return this.read(part[2], this.#follow(first));
      case '#': {
        const value = isCount(first) ? this.#shared[first] : undefined;
        if (value === undefined) throw new Error('it repeats a value that it never gave');
        return value;
      }
      default:
        throw new Error('it holds an unknown operation');
    }
  }

  #record(parts: DataRecord, base: Data): Data {
    const old = hasKeys(base) ? base : undefined;
    // It came out of JSON.parse, and is ours to fill.
    const record: Record<string, Data> = parts;
    for (const key of Object.keys(parts)) {
      const value = this.read(parts[key], old && own(old, key));
      if (value !== parts[key]) put(record, key, value);
    }
    return this.#count(Object.freeze(record));
  }

  #edit(operation: readonly Data[], base: Data): Data {
    if (!hasKeys(base)) throw new Error('it changes a record that is not there');
    const grown = isGrowing(base) && this.#grow(operation, base);
    if (grown) return this.#count(grown);
    const record = { ...base };
    for (let at = 1; at < operation.length; at += 2) {
      const key = operation[at];
      const part = operation[at + 1];
      if (typeof key !== 'string' || part === undefined) throw new Error('a change is malformed');
      if (!isList(part) || part[0] !== 'x') put(record, key, this.read(part, own(base, key)));
      else if (Object.hasOwn(record, key)) delete record[key];
      else throw new Error('it removes a missing key');
    }
    return this.#count(Object.freeze(record));
  }

  /** Undefined unless the edit only adds keys. */
  #grow([, ...changes]: readonly Data[], base: DataRecord): DataRecord | undefined {
    const keys = changes.filter((_, at) => at % 2 === 0);
    const isNew = (key: Data): key is string => typeof key === 'string' && !Object.hasOwn(base, key);
    if (changes.length % 2 !== 0 || !keys.every(isNew)) return undefined;
    return keys.reduce(
      (record, key, at) => withEntry(record, key, this.read(changes[2 * at + 1], undefined)),
      base,
    );
  }

  #list(parts: readonly Data[], base: Data): Data {
    const old = isList(base) ? base : [];
    const list: Data[] = [];
    let cursor = 0;
    for (const part of parts) {
      if (!isList(part) || part[0] !== '*') {
        list.push(this.read(part, old[cursor++]));
        continue;
      }
      const [, from, count] = part;
      if (!isCount(from) || !isCount(count) || from + count > old.length) {
        throw new Error('it keeps elements that are not there');
      }
      for (cursor = from; cursor < from + count; cursor++) list.push(old[cursor]);
    }
    return this.#count(Object.freeze(list));
  }

  #follow(path: readonly Data[]): Data {
    let value = this.#before;
    for (const key of path) {
      if (isList(value)) value = isCount(key) ? value[key] : undefined;
      else value = hasKeys(value) && typeof key === 'string' ? own(value, key) : undefined;
    }
    if (!isShareable(value)) throw new Error('it refers to a value that is not there');
    return value;
  }
}

function isCount(value: Data): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0;
}

function readDate(time: Data): Date {
  const date = new Date(typeof time === 'number' ? time : Number.NaN);
  if (Number.isNaN(date.getTime())) throw new Error('a date is invalid');
  return freezeDate(date);
}
