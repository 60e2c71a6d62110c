import { type Data, type DataRecord, freeze, isList, isRecord } from '../data.ts';
import { hasKeys, isShareable } from './format.ts';
import { continues, pathTo, type Place, Places, WIDE } from './places.ts';
import { labelOf, quote } from './text.ts';

/** How often a list is searched in vain for an element that may have moved. */
const SEARCHES = 8;
/** A patch that has written more lists and records than this looks up every further one. */
const SMALL_PATCH = 40;
/** A list or record with no more members than this is hardly longer than a reference to it. */
const FEW = 3;
const INDEX_KEY = /^(?:0|[1-9]\d{0,8})$/;

/**
 * The text that `patch` turns `before` into `after` with. Changes are found by comparing references, so
 * neither value may ever be changed in place. `diff(undefined, value)` stands alone.
 */
export function diff(before: Data, after: Data): string {
  const root = { value: before };
  return new Writer(root).write(after, root);
}

/** Writes JSON as it goes: building the parts first, and then their text, is slower. */
class Writer {
  readonly #places: Places;
  readonly #written = new Map<Data, number>();
  #count = 0;

  constructor(root: Place) {
    this.#places = new Places(root);
  }

  write(value: Data, base: Place | undefined): string {
    if (!isShareable(value)) return writeSimple(value);
    if (value === base?.value) return '["="]';
    if (isList(value) && value.length === 0) {
      this.#count++;
      return '["l"]';
    }
    const number = this.#written.get(value);
    if (number !== undefined) return `[${number}]`;
    const part = this.#writeUnseen(value, base);
    this.#written.set(value, this.#count++);
    return part;
  }

  #writeUnseen(value: Data, base: Place | undefined): string {
    if (typeof value === 'string') return this.#refer(value) ?? this.#writeString(value, base);
    if (isList(value)) return this.#referIfLikely(value, value.length) ?? this.#writeCopy(value, base);
    if (!isRecord(value)) return refuse(value);
    const keys = Object.keys(value);
    return this.#referIfLikely(value, keys.length) ?? this.#writeRecord(value, keys, base);
  }

  #refer(value: Data): string | undefined {
    const place = this.#places.find(value);
    return place && JSON.stringify(['@', ...pathTo(place)]);
  }

  /**
   * What moves from place to place is the user's data, which is frozen. The kernel's own small records are
   * new nearly every time, and a search for them would add a third to the cost of a small patch.
   */
  #referIfLikely(value: Data, size: number): string | undefined {
    const likely = size > WIDE || this.#count > SMALL_PATCH || (size > FEW && Object.isFrozen(value));
    return likely ? this.#refer(value) : undefined;
  }

  #writeMember(value: Data, holder: Place | undefined, key: string | number, was: Data): string {
    if (!isShareable(value)) return writeSimple(value);
    return this.write(value, holder && was !== undefined ? { value: was, parent: holder, key } : undefined);
  }

  #writeString(text: string, base: Place | undefined): string {
    const start = base?.value;
    if (continues(text, start)) return `["+",${this.write(text.slice(start.length), undefined)}]`;
    const source = this.#places.findPrefix(text);
    if (typeof source?.value !== 'string') return quote(text);
    // The rest is not searched for a prefix in turn: repetitive text would nest without end.
    const rest = text.slice(source.value.length);
    if (isShareable(rest) && this.#places.findPrefix(rest) && !this.#places.find(rest)) return quote(text);
    return rebased(source, `["+",${this.write(rest, undefined)}]`);
  }

  #writeRecord(record: DataRecord, keys: readonly string[], base: Place | undefined): string {
    const old = base && hasKeys(base.value) ? base.value : undefined;
    const edit = old && compareKeys(old, record, keys);
    if (old && edit && keys.length > WIDE) {
      // The search skips wide records, but what leaves one often turns up elsewhere.
      for (const key of [...edit.removed, ...edit.changed]) {
        if (Object.hasOwn(old, key)) this.#places.add(old[key], base, key);
      }
    }
    let members = '';
    for (const key of edit?.changed ?? keys) {
      const value = record[key];
      const was = old && isShareable(value) && Object.hasOwn(old, key) ? old[key] : undefined;
      const { first, later } = labelOf(key);
      members += (members ? later : first) + this.#writeMember(value, base, key, was);
    }
    if (!edit) return `{${members}}`;
    return `["o",{${members}}${edit.removed.reduce((text, key) => `${text},${quote(key)}`, '')}]`;
  }

  #writeCopy(list: readonly Data[], base: Place | undefined): string {
    const source = this.#sourceOf(list, base?.value);
    return source ? rebased(source, this.#writeList(list, source)) : this.#writeList(list, base);
  }

  /** Another list that this one was evidently copied from, if its own base is no help. */
  #sourceOf(list: readonly Data[], base: Data): Place | undefined {
    if (list.length < 4 || !isShareable(list[0]) || (isList(base) && base.includes(list[1])))
      return undefined;
    const { parent, key } = this.#places.find(list[0]) ?? {};
    const follows = typeof key === 'number' && isList(parent?.value) && parent.value[key + 1] === list[1];
    return follows ? parent : undefined;
  }

  #writeList(list: readonly Data[], base: Place | undefined): string {
    const old = isList(base?.value) ? base.value : [];
    let items = '';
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
        items += `,["*",${from},${count}]`;
        index += count;
        cursor = from + count;
      } else {
        if (old.length > WIDE) this.#places.add(old[cursor], base, cursor);
        items += `,${this.#writeMember(list[index++], base, cursor, old[cursor++])}`;
      }
    }
    return `["l"${items}]`;
  }
}

function rebased(source: Place, part: string): string {
  return `["b",${JSON.stringify(pathTo(source))},${part}]`;
}

function writeSimple(value: Data): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'number' && Number.isFinite(value))
    return Object.is(value, -0) ? '["-0"]' : `${value}`;
  if (typeof value === 'boolean' || value === null) return `${value}`;
  if (value === undefined) return '[]';
  return value instanceof Date && !Number.isNaN(value.getTime()) ? `["d",${value.getTime()}]` : refuse(value);
}

/** Throws `not_durable`, in the words that `freeze` has for this value. */
function refuse(value: unknown): never {
  freeze(value, "Part of the run's state");
  throw new TypeError('A value that is not data was frozen.');
}

/** How many elements are the same from `a[i]` and `b[j]` on. */
function overlap(a: readonly Data[], i: number, b: readonly Data[], j: number, most = Infinity): number {
  const limit = Math.min(a.length - i, b.length - j, most);
  let count = 0;
  while (count < limit && Object.is(a[i + count], b[j + count])) count++;
  return count;
}

/** The edit from `old` to `record`; none if it would lose the order of the keys, or save nothing. */
function compareKeys(
  old: DataRecord,
  record: DataRecord,
  keys: readonly string[],
): { changed: string[]; removed: string[] } | undefined {
  const oldKeys = Object.keys(old);
  const changed: string[] = [];
  const removed: string[] = [];
  let at = 0;
  let appended = false;
  for (const key of keys) {
    if (oldKeys[at] !== key && !Object.hasOwn(old, key)) {
      changed.push(key);
      // An index sorts itself into place; any other new key goes last.
      appended ||= !INDEX_KEY.test(key);
      continue;
    }
    if (appended) return undefined;
    for (let next = oldKeys[at++]; next !== key; next = oldKeys[at++]) {
      if (next === undefined) return undefined;
      removed.push(next);
    }
    if (!Object.is(old[key], record[key])) changed.push(key);
  }
  const gone = at < oldKeys.length ? removed.concat(oldKeys.slice(at)) : removed;
  return keys.length - changed.length > gone.length ? { changed, removed: gone } : undefined;
}
