import { type Data, type DataRecord, freeze, isList, isRecord, own, put } from '../core/data.ts';
import { addedKeys } from '../core/growing.ts';
import { compareKeys, overlap } from './compare.ts';
import { hasKeys, isOperation, isShareable } from './format.ts';
import { continues, type Location, LocationIndex, pathTo, WIDE } from './locations.ts';

/** How often a list is searched in vain for an element that may have moved. */
const SEARCHES = 8;
/** A list or record with no more members than this is hardly longer than a reference to it. */
const FEW = 3;
/** A patch that has written more lists and records than this looks up those with few members too. */
const SMALL_PATCH = 40;

const SAME = ['='];
const REMOVED = ['x'];
const UNDEFINED = ['u'];
const NEGATIVE_ZERO = ['z'];

/**
 * The text that `patch` turns `before` into `after` with. Changes are found by comparing references, so
 * neither value may ever be changed in place. `diff(undefined, value)` stands alone.
 */
export function diff(before: Data, after: Data): string {
  return JSON.stringify(toParts(before, after));
}

/** Long strings that the earlier document lists under `key`. `onWritten` gets each other one that is written out. */
export type Pool = {
  readonly key: string;
  readonly values: readonly string[];
  readonly minLength: number;
  readonly onWritten: (text: string) => unknown;
};

/** A patch, before it is made text. */
export function toParts(before: Data, after: Data, pool?: Pool): Data {
  const root = { value: before };
  return new Writer(root, pool).write(after, root);
}

/** Gives the parts of a patch. A value that JSON already says rightly is its own part, and is not copied. */
class Writer {
  readonly #locations: LocationIndex;
  readonly #written = new Map<Data, number>();
  readonly #pool: Pool | undefined;
  #count = 0;

  constructor(root: Location, pool: Pool | undefined) {
    this.#locations = new LocationIndex(root, pool?.values);
    this.#pool = pool;
  }

  write(value: Data, base: Location | undefined): Data {
    if (isPlain(value)) return value;
    if (typeof value === 'number' || value === undefined) return writeSpecial(value);
    if (typeof value === 'string') {
      if (value === base?.value) return SAME;
      return this.#repeat(value, value.length) ?? this.#complete(value, true, this.#writeText(value, base));
    }
    if (isList(value)) {
      if (value === base?.value) return SAME;
      const moves = mayMove(value, value.length);
      const known = moves ? this.#repeat(value, value.length) : undefined;
      return known ?? this.#complete(value, moves, this.#writeList(value, base));
    }
    if (!isRecord(value)) return writeSpecial(value);
    if (value === base?.value) return SAME;
    const added = addedKeys(base?.value, value);
    if (added)
      return this.#complete(value, false, [
        'o',
        ...added.flatMap((key) => [key, this.write(value[key], undefined)]),
      ]);
    const keys = Object.keys(value);
    const moves = mayMove(value, keys.length);
    const known = moves ? this.#repeat(value, keys.length) : undefined;
    return known ?? this.#complete(value, moves, this.#writeRecord(value, keys, base));
  }

  /** A reference to the value, if this patch or the earlier document has it. */
  #repeat(value: Data, size: number): Data {
    const number = this.#written.get(value);
    if (number !== undefined) return ['#', number];
    const location = size > FEW || this.#count > SMALL_PATCH ? this.#locations.find(value) : undefined;
    return location && this.#complete(value, true, ['@', ...pathTo(location)]);
  }

  #complete(value: Data, remembered: boolean, part: Data): Data {
    if (remembered) this.#written.set(value, this.#count);
    this.#count++;
    return part;
  }

  #writeText(text: string, base: Location | undefined): Data {
    const pool = this.#pool && text.length >= this.#pool.minLength ? this.#pool : undefined;
    const place = pool ? pool.values.indexOf(text) : -1;
    if (pool && place >= 0) return ['@', pool.key, place];
    const part = this.#continueText(text, base);
    if (typeof part === 'string') pool?.onWritten(text);
    return part;
  }

  #continueText(text: string, base: Location | undefined): Data {
    const start = base?.value;
    if (continues(text, start)) return ['+', this.write(text.slice(start.length), undefined)];
    const source = this.#locations.findPrefix(text);
    if (typeof source?.value !== 'string') return text;
    // The rest is not searched for a prefix in turn: repetitive text would nest without end.
    const rest = text.slice(source.value.length);
    if (isShareable(rest) && this.#locations.findPrefix(rest) && !this.#locations.find(rest)) return text;
    return rebased(source, ['+', this.write(rest, undefined)]);
  }

  #writeRecord(record: DataRecord, keys: readonly string[], base: Location | undefined): Data {
    const old = base && hasKeys(base.value) ? base.value : undefined;
    const edit = old && compareKeys(old, record, keys);
    if (!old || !edit) return this.#writeFields(record, keys, old, base);
    if (keys.length > WIDE) {
      // The search skips wide records, but what leaves one often turns up elsewhere.
      for (const key of [...edit.removed, ...edit.changed]) this.#locations.add(own(old, key), base, key);
    }
    const operation: Data[] = ['o'];
    for (const key of edit.changed) {
      const value = record[key];
      operation.push(key, isPlain(value) ? value : this.write(value, inside(base, key, own(old, key))));
    }
    for (const key of edit.removed) operation.push(key, REMOVED);
    return operation;
  }

  #writeFields(
    record: DataRecord,
    keys: readonly string[],
    old: DataRecord | undefined,
    base: Location | undefined,
  ): Data {
    let copy: Record<string, Data> | undefined = rewritesItself(record) ? { ...record } : undefined;
    for (const key of keys) {
      const value = record[key];
      if (isPlain(value)) continue;
      const part = this.write(value, old && inside(base, key, own(old, key)));
      if (part !== value) put((copy ??= { ...record }), key, part);
    }
    return copy ?? record;
  }

  #writeList(list: readonly Data[], base: Location | undefined): Data {
    const source = this.#sourceOf(list, base?.value);
    const from = source ?? base;
    const items = isList(from?.value) ? this.#editItems(list, from.value, from) : this.#writeItems(list);
    const part = isOperation(items) ? ['l', ...items] : items;
    return source ? rebased(source, part) : part;
  }

  /** Another list that this one was evidently copied from, if its own base is no help. */
  #sourceOf(list: readonly Data[], base: Data): Location | undefined {
    if (list.length <= FEW || !isShareable(list[0])) return undefined;
    if (isList(base) && (!mayMove(list, list.length) || base.includes(list[1]))) return undefined;
    const { parent, key } = this.#locations.find(list[0]) ?? {};
    const follows = typeof key === 'number' && isList(parent?.value) && parent.value[key + 1] === list[1];
    return follows ? parent : undefined;
  }

  #editItems(list: readonly Data[], old: readonly Data[], base: Location): readonly Data[] {
    const items: Data[] = [];
    let searches = SEARCHES;
    let cursor = 0;
    for (let index = 0; index < list.length;) {
      let from = cursor;
      let count = overlap(list, index, old, from);
      const replaced = count === 0 && overlap(list, index + 1, old, cursor + 1, 2) === 2;
      if (count === 0 && !replaced && cursor < old.length && searches > 0) {
        from = old.indexOf(list[index], cursor);
        if (from < 0) from = old.indexOf(list[index]);
        count = from < 0 ? 0 : overlap(list, index, old, from);
        searches = count > 2 ? SEARCHES : searches - 1;
      }
      if (count > 2 || (count > 0 && isShareable(list[index]))) {
        items.push(['*', from, count]);
        index += count;
        cursor = from + count;
      } else {
        if (old.length > WIDE) this.#locations.add(old[cursor], base, cursor);
        items.push(this.write(list[index++], inside(base, cursor, old[cursor++])));
      }
    }
    return items;
  }

  #writeItems(list: readonly Data[]): readonly Data[] {
    let copy = rewritesItself(list) ? [...list] : undefined;
    for (let index = 0; index < list.length; index++) {
      const part = this.write(list[index], undefined);
      if (part !== list[index]) (copy ??= [...list])[index] = part;
    }
    return copy ?? list;
  }
}

/** Whether the value is its own part, whatever its base. */
function isPlain(value: Data): boolean {
  if (typeof value === 'string') return !isShareable(value);
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  return typeof value === 'boolean' || value === null;
}

/** The values that JSON lacks. Throws `not_durable` for what is not data, in the words that `freeze` has. */
function writeSpecial(value: Data): Data {
  if (value === undefined) return UNDEFINED;
  if (Object.is(value, -0)) return NEGATIVE_ZERO;
  if (value instanceof Date && !Number.isNaN(value.getTime())) return ['d', value.getTime()];
  freeze(value, "Part of the run's state");
  throw new TypeError('A value that is not data was frozen.');
}

/**
 * What moves from place to place is the user's data, which is frozen. The kernel's own small records are new
 * nearly every time, and looking for them would add half to the cost of a small patch.
 */
function mayMove(value: Data, size: number): boolean {
  return size > WIDE || (size > 0 && !Object.isExtensible(value));
}

/** Some libraries give their lists and records a hidden `toJSON`, and what it returns is not what the run holds. */
function rewritesItself(value: object): boolean {
  return 'toJSON' in value;
}

function inside(parent: Location | undefined, key: string | number, value: Data): Location | undefined {
  return value === undefined ? undefined : { value, parent, key };
}

function rebased(source: Location, part: Data): Data {
  return ['b', pathTo(source), part];
}
