import { type Data, isList, isRecord } from '../core/data.ts';
import { eachLeaf } from '../core/leaves.ts';

type Watched = {
  /** Equal to the value, and as frozen. */
  readonly view: Data;
  /** The paths of the leaves read so far, in every element of a list, and for which `counts` holds. */
  readonly read: (counts?: (leaf: Data) => boolean) => string[];
};

/** Records what a gate's code reads of a value. It uses getters, because `structuredClone` refuses a Proxy. */
export function watched(value: Data): Watched {
  const views = new Map<Data, Data>();
  const readKeys = new Map<object | undefined, Set<string>>();

  const viewOf = (part: Data): Data => {
    if (!isRecord(part) && !isList(part)) return part;
    const known = views.get(part);
    if (known) return known;
    const view = isList(part) ? [] : {};
    const keys = new Set<string>();
    for (const key of Object.keys(part)) {
      const get = (): Data => (keys.add(key), viewOf(Reflect.get(part, key)));
      Object.defineProperty(view, key, { enumerable: true, get });
    }
    // Without this, a log would show `[Getter]` for each value.
    Object.defineProperty(view, Symbol.for('nodejs.util.inspect.custom'), { value: () => part });
    readKeys.set(part, keys);
    views.set(part, Object.freeze(view));
    return view;
  };

  const read: Watched['read'] = (counts = () => true) => {
    const paths = new Map<string, boolean>();
    eachLeaf(value, (path, leaf, holder, key) => {
      // There is no telling whether a bare scalar was used.
      const wasRead = (!holder || readKeys.get(holder)?.has(key) === true) && counts(leaf);
      paths.set(path, wasRead && paths.get(path) !== false);
    });
    return [...paths].flatMap(([path, everywhere]) => (everywhere ? path : []));
  };
  return { view: viewOf(value), read };
}
