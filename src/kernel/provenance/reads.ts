import { type Data, type DataRecord, equal, isList, isRecord } from '../../core/data.ts';
import { ELEMENTS } from '../../core/leaves.ts';
import type { Tainted, TaintedRecord } from './copies.ts';
import { fieldTaint, isUnseen, type Part, type Taint, unseenParts } from './taint.ts';

/** A part of a function's arguments that it used. One inside a list has no `path`, and is never taken for a copy. */
export type Read = Tainted & { readonly path?: readonly string[]; readonly unseen: readonly Part[] };

/** A call of one of a chart's functions, and how to repeat it. */
export type Call = {
  readonly args: TaintedRecord;
  readonly result: Data;
  readonly run: (args: DataRecord) => unknown;
};

/** `embedded` are the records that it put in its result whole. */
type Reads = { readonly reads: readonly Read[]; readonly embedded: readonly Read[] };

/** Runs a function on proxies of its arguments. If it behaves otherwise on them, it may have read anything. */
export function watchReads({ args, result, run }: Call): Reads {
  const session: Session = { reads: [], watchers: new Map(), isOver: false };
  const proxied: Record<string, Data> = {};
  try {
    for (const key of Object.keys(args.value))
      proxied[key] = watch(session, args.value[key], fieldTaint(args.taint, key), [key]);
    // A result is only compared, and `equal` takes anything.
    const observed = run(proxied) as Data;
    const embedded: Read[] = [];
    // A getter in the result reads only now.
    const plain = withoutProxies(session, observed, embedded);
    session.isOver = true;
    // A function that reads the clock differs from itself, and its reads still hold.
    if (equal(plain, result) || !equal(run(args.value) as Data, result))
      return { reads: session.reads, embedded };
  } catch {
    // `structuredClone` refuses a proxy.
  }
  return { reads: everything(args, []), embedded: [] };
}

/** One run of a function on proxies. `watchers` are by proxy. */
type Session = { readonly reads: Read[]; readonly watchers: Map<Data, Watcher>; isOver: boolean };

const INSPECT = Symbol.for('nodejs.util.inspect.custom');

type Holder = DataRecord | readonly Data[];

function watch(session: Session, value: Data, taint: Taint, path: Read['path']): Data {
  if (!isRecord(value) && !isPartlySeenList(value, taint)) {
    if (value !== undefined) session.reads.push(readOf(value, taint, path));
    return value;
  }
  const watcher = new Watcher(session, { value, taint, path });
  // The target is a copy, because a proxy may not hide the fields of a frozen object.
  const target = isList(value) ? [...value] : { ...value };
  // `util.inspect` and `util.format` go around a proxy, to its target.
  Reflect.set(target, INSPECT, () => watcher.readWhole());
  const proxy = new Proxy(target, watcher);
  session.watchers.set(proxy, watcher);
  return proxy;
}

class Watcher implements ProxyHandler<Holder> {
  readonly #session: Session;
  readonly #watched: Omit<Read, 'unseen'>;
  readonly #fields = new Map<string, Data>();

  constructor(session: Session, watched: Omit<Read, 'unseen'>) {
    this.#session = session;
    this.#watched = watched;
  }

  get(target: Holder, key: string | symbol): unknown {
    const value: Data = Reflect.get(target, key);
    if (this.#session.isOver || typeof key !== 'string' || !Object.hasOwn(target, key)) return value;
    if (isList(target) && key === 'length') return value;
    if (this.#fields.has(key)) return this.#fields.get(key);
    const { taint, path } = this.#watched;
    const inner = isList(target)
      ? watch(
          this.#session,
          value,
          taint && 'origin' in taint ? { ...taint, path: taint.path + ELEMENTS } : taint,
          undefined,
        )
      : watch(this.#session, value, fieldTaint(taint, key), path && [...path, key]);
    this.#fields.set(key, inner);
    return inner;
  }

  has(target: Holder, key: string | symbol): boolean {
    this.get(target, key);
    return Reflect.has(target, key);
  }

  getOwnPropertyDescriptor(target: Holder, key: string | symbol): PropertyDescriptor | undefined {
    const descriptor = Reflect.getOwnPropertyDescriptor(target, key);
    if (descriptor?.enumerable) descriptor.value = this.get(target, key);
    return descriptor;
  }

  ownKeys(target: Holder): (string | symbol)[] {
    // A model chooses the keys of a record too.
    this.readWhole();
    return Reflect.ownKeys(target).filter((key) => key !== INSPECT);
  }

  readWhole(): Data {
    if (!this.#session.isOver && this.#watched.taint)
      this.#session.reads.push({ ...this.whole(), path: undefined, value: undefined });
    return this.#watched.value;
  }

  whole(): Read {
    const { value, taint, path } = this.#watched;
    return readOf(value, taint, path);
  }
}

/** A result with the real values in the place of proxies, each of which is added to `embedded`. */
function withoutProxies(session: Session, value: Data, embedded: Read[]): Data {
  if (typeof value !== 'object') return value;
  const read = session.watchers.get(value)?.whole();
  if (read) {
    embedded.push(read);
    return read.value;
  }
  if (isList(value)) return value.map((element) => withoutProxies(session, element, embedded));
  if (!isRecord(value)) return value;
  const record = { ...value };
  for (const key of Object.keys(record)) record[key] = withoutProxies(session, record[key], embedded);
  return record;
}

function readOf(value: Data, taint: Taint, path: Read['path']): Read {
  return { value, taint, path, unseen: unseenParts(value, taint) };
}

/** Any other list is read as a whole, which is quicker and says as much. */
function isPartlySeenList(value: Data, taint: Taint): value is readonly Data[] {
  if (!isList(value) || !taint || !('origin' in taint)) return false;
  const inside = taint.path + ELEMENTS;
  return taint.origin.seen.some((path) => path.startsWith(inside)) && isUnseen({ ...taint, value });
}

function everything({ value, taint }: Tainted, path: readonly string[]): Read[] {
  if (!isRecord(value) || Object.keys(value).length === 0) return [readOf(value, taint, path)];
  return Object.keys(value).flatMap((key) =>
    everything({ value: value[key], taint: fieldTaint(taint, key) }, [...path, key]),
  );
}
