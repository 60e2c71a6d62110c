import { type Data, type DataRecord, equal, isList, isRecord } from '../../core/data.ts';
import { ELEMENTS } from '../../core/leaves.ts';
import type { Tainted, TaintedRecord } from './copies.ts';
import { fieldTaint, isUnseen, type Part, type Taint, unseenParts } from './taint.ts';

/** A part of a function's arguments that it used. One inside a list has no `path`, and is never taken for a copy. */
export type Read = Tainted & { readonly path?: readonly string[]; readonly unseen: readonly Part[] };

type Call = {
  readonly args: TaintedRecord;
  readonly result: Data;
  readonly run: (args: DataRecord) => unknown;
};

/** `embedded` are the records that it put in its result whole. */
export type Reads = { readonly reads: readonly Read[]; readonly embedded: readonly Read[] };

/** Runs a function on proxies of its arguments. If it behaves otherwise on them, it may have read anything. */
export function watchReads({ args, result, run }: Call): Reads {
  const reads: Read[] = [];
  const proxies = new Map<unknown, () => Read>();
  let watching = true;

  const watch = (value: Data, taint: Taint, path: Read['path']): Data => {
    const read = (): Read => ({ value, taint, path, unseen: unseenParts(value, taint) });
    if (!isRecord(value) && !isPartlySeenList(value, taint)) {
      if (value !== undefined) reads.push(read());
      return value;
    }
    const fields = new Map<string, Data>();
    const field = (key: string): Data => {
      if (fields.has(key)) return fields.get(key);
      const inner = isList(value)
        ? watch(
            value[Number(key)],
            taint && 'origin' in taint ? { ...taint, path: taint.path + ELEMENTS } : taint,
            undefined,
          )
        : watch(value[key], fieldTaint(taint, key), path && [...path, key]);
      fields.set(key, inner);
      return inner;
    };
    // The target is a copy, because a proxy may not hide the fields of a frozen object.
    const proxy = new Proxy(isList(value) ? [...value] : { ...value }, {
      get: (target, key) =>
        watching &&
        typeof key === 'string' &&
        Object.hasOwn(target, key) &&
        !(isList(value) && key === 'length')
          ? field(key)
          : Reflect.get(target, key),
      ownKeys(target) {
        // A model chooses the keys of a record too.
        if (watching && taint) reads.push({ ...read(), path: undefined, value: undefined });
        return Reflect.ownKeys(target);
      },
    });
    proxies.set(proxy, read);
    return proxy;
  };

  try {
    const proxied = watch(args.value, args.taint, []);
    // A result is only compared, and `equal` takes anything.
    const observed = run(isRecord(proxied) ? proxied : {}) as Data;
    watching = false;
    // A function that reads the clock differs from itself, and its reads still hold.
    if (equal(observed, result) || !equal(run(args.value) as Data, result))
      return { reads, embedded: embeddedIn(observed, proxies, []) };
  } catch {
    // `structuredClone` refuses a proxy.
  }
  return { reads: everything(args, []), embedded: [] };
}

/** Any other list is read as a whole, which is quicker and says as much. */
function isPartlySeenList(value: Data, taint: Taint): value is readonly Data[] {
  if (!isList(value) || !taint || !('origin' in taint)) return false;
  const inside = taint.path + ELEMENTS;
  return taint.origin.seen.some((path) => path.startsWith(inside)) && isUnseen({ ...taint, value });
}

function embeddedIn(value: Data, proxies: ReadonlyMap<unknown, () => Read>, found: Read[]): Read[] {
  const read = proxies.get(value);
  if (read) found.push(read());
  else if (isRecord(value) || isList(value))
    for (const part of Object.values(value)) embeddedIn(part, proxies, found);
  return found;
}

function everything({ value, taint }: Tainted, path: readonly string[]): Read[] {
  if (!isRecord(value) || Object.keys(value).length === 0)
    return [{ value, taint, path, unseen: unseenParts(value, taint) }];
  return Object.keys(value).flatMap((key) =>
    everything({ value: value[key], taint: fieldTaint(taint, key) }, [...path, key]),
  );
}
