import { type Data, type DataRecord, equal, put } from './data.ts';

/*
 * Records that only gain keys, such as a run's event keys. To copy one for each new key takes quadratic time, so the
 * versions of a large one share their entries, and each sees the first so many. It reads, and is stored, as any record.
 */

/** Up to this many keys a copy is cheaper. */
const FEW = 64;

type Entries = { readonly list: (readonly [string, Data])[]; readonly places: Map<string, number> };

class Version implements ProxyHandler<DataRecord> {
  readonly entries: Entries;
  readonly size: number;

  constructor(entries: Entries, size: number) {
    this.entries = entries;
    this.size = size;
  }

  #find(key: string | symbol): readonly [string, Data] | undefined {
    const place = typeof key === 'string' ? this.entries.places.get(key) : undefined;
    return place !== undefined && place < this.size ? this.entries.list[place] : undefined;
  }

  get(target: DataRecord, key: string | symbol): unknown {
    const entry = this.#find(key);
    return entry ? entry[1] : Reflect.get(target, key);
  }

  has(target: DataRecord, key: string | symbol): boolean {
    return this.#find(key) !== undefined || key in target;
  }

  getOwnPropertyDescriptor(_target: DataRecord, key: string | symbol): PropertyDescriptor | undefined {
    const entry = this.#find(key);
    return entry && { value: entry[1], enumerable: true, configurable: true };
  }

  /** In the order of a plain object, where whole numbers come first. */
  ownKeys(): string[] {
    return Object.keys(Object.fromEntries(this.entries.list.slice(0, this.size)));
  }
}

const versions = new WeakMap<object, Version>();

function versionOf(value: Data): Version | undefined {
  return typeof value === 'object' && value !== null ? versions.get(value) : undefined;
}

function toRecord<Value extends Data>(version: Version): Readonly<Record<string, Value>> {
  const record = new Proxy({}, version);
  versions.set(record, version);
  // Its entries are those of a record of this type.
  return record as Record<string, Value>;
}

export function isGrowing(value: Data): boolean {
  return versionOf(value) !== undefined;
}

/** The same record, in the form that `withEntry` extends without a copy if it is large enough for that to pay. */
export function asGrowing<Value extends Data>(
  record: Readonly<Record<string, Value>>,
): Readonly<Record<string, Value>> {
  if (isGrowing(record) || Object.keys(record).length <= FEW) return record;
  const list = Object.entries(record);
  const places = new Map(list.map(([key], place) => [key, place]));
  return toRecord(new Version({ list, places }, list.length));
}

/** As `{ ...record, [key]: value }`. */
export function withEntry<Value extends Data>(
  record: Readonly<Record<string, Value>>,
  key: string,
  value: Value,
): Readonly<Record<string, Value>> {
  const version = versionOf(record);
  if (version) {
    const { entries, size } = version;
    if (entries.list.length === size && !entries.places.has(key)) {
      entries.list.push([key, value]);
      entries.places.set(key, size);
    }
    // The entry may also be there already, from an attempt that was not committed or from another reader.
    const next = entries.list[size];
    if (next?.[0] === key && equal(next[1], value)) return toRecord(new Version(entries, size + 1));
  }
  const copy = { ...record };
  put(copy, key, value);
  return asGrowing(copy);
}

/** The keys that `later` has gained, if `withEntry` made it from `earlier` without a copy. */
export function addedKeys(earlier: Data, later: Data): string[] | undefined {
  const to = versionOf(later);
  const from = to && versionOf(earlier);
  if (!from || from.entries !== to.entries || from.size > to.size) return undefined;
  return to.entries.list.slice(from.size, to.size).map(([key]) => key);
}
