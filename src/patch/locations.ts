import { type Data, isList } from '../core/data.ts';
import { isGrowing } from '../core/growing.ts';
import { hasKeys, isShareable } from './format.ts';

/** A value in the earlier document, and the way to it. */
export type Location = { readonly value: Data; readonly parent?: Location; readonly key?: string | number };

/** A list or record with more members than this is not searched on every commit. */
export const WIDE = 32;
/** How many members may be visited for any patch, and how many more for each value that is looked up. */
const BASE_EFFORT = 400;
const LOOKUP_EFFORT = 16;
/** How many of a wide list's last members are always searched. */
const TAIL = 8;
const PREFIX_CANDIDATES = 16;

type Catalog = { readonly size: number; effort: number; locations?: Map<Data, Location> };

// A wide value is catalogued once the patches that could have used it have earned the effort. So a
// fan-out's input, which lasts, is read once, and its results, which change at every commit, never are.
const catalogs = new WeakMap<object, Catalog>();

/**
 * Finds where a value stands in the earlier document. It searches breadth first, and only as hard as a
 * miss would cost, so its work follows the size of the change. A miss costs space, never correctness.
 */
export class LocationIndex {
  readonly #found = new Map<Data, Location>();
  readonly #queue: Location[] = [];
  readonly #wide: { readonly location: Location; readonly catalog: Catalog }[] = [];
  readonly #strings: Location[] = [];
  readonly #skipped: Data;
  #next = 0;
  #effort = BASE_EFFORT;
  #earned = BASE_EFFORT;

  /** `skipped` is a list that the caller searches itself. */
  constructor(root: Location, skipped?: Data) {
    this.#skipped = skipped;
    this.add(root.value, undefined, undefined);
  }

  /** Makes a value, and in time its parts, findable. */
  add(value: Data, parent: Location | undefined, key: Location['key']): void {
    if (!isShareable(value) || (isList(value) && value.length === 0) || this.#found.has(value)) return;
    const location = { value, parent, key };
    this.#found.set(value, location);
    if (typeof value === 'string') this.#strings.push(location);
    else this.#queue.push(location);
  }

  find(value: Data): Location | undefined {
    if (this.#found.size === 0) return undefined;
    const earned = LOOKUP_EFFORT + (typeof value === 'string' ? value.length >> 2 : 0);
    this.#effort += earned;
    this.#earned += earned;
    for (const { catalog } of this.#wide) catalog.effort += earned;

    let location = this.#found.get(value);
    while (!location && this.#effort > 0) {
      const next = this.#queue[this.#next];
      if (!next) break;
      this.#next++;
      this.#open(next);
      if (this.#next === this.#queue.length || this.#effort <= 0 || this.#next % 8 === 0) {
        location = this.#found.get(value);
      }
    }
    return location ?? this.#findInWide(value);
  }

  /** One of the strings seen so far that `text` continues. */
  findPrefix(text: string): Location | undefined {
    return this.#strings.slice(0, PREFIX_CANDIDATES).find(({ value }) => continues(text, value));
  }

  #open(location: Location): void {
    const { value } = location;
    if (value === this.#skipped) return;
    if (isList(value)) {
      const wide = value.length > WIDE;
      if (wide) {
        this.#defer(location, value, value.length);
        this.add(value[0], location, 0);
      }
      for (let index = wide ? value.length - TAIL : 0; index < value.length; index++) {
        this.add(value[index], location, index);
        this.#effort--;
      }
    } else if (hasKeys(value) && !isGrowing(value)) {
      const known = catalogs.get(value);
      if (known) return this.#defer(location, value, known.size);
      const keys = Object.keys(value);
      // A run's own record has about as many fields as a list needs to count as wide.
      if (keys.length > 2 * WIDE) return this.#defer(location, value, keys.length);
      for (const key of keys) this.add(value[key], location, key);
      this.#effort -= keys.length;
    }
  }

  #defer(location: Location, value: object, size: number): void {
    const catalog = catalogs.get(value) ?? { size, effort: 0 };
    catalogs.set(value, catalog);
    catalog.effort += this.#earned;
    this.#wide.push({ location, catalog });
    this.#effort -= LOOKUP_EFFORT;
  }

  #findInWide(value: Data): Location | undefined {
    for (const { location, catalog } of this.#wide) {
      if (catalog.effort >= catalog.size * 4)
        catalog.locations ??= catalogue(location.value, catalog.size * 8);
      const inner = catalog.locations?.get(value);
      if (inner) return graft(inner, location);
    }
    return undefined;
  }
}

/** The places of all of a value's members, and of their parts until `effort` is spent. */
function catalogue(root: Data, effort: number): Map<Data, Location> {
  const locations = new Map<Data, Location>([[root, { value: root }]]);
  // A Map's iterator also visits what is added meanwhile, which makes this breadth first.
  for (const parent of locations.values()) {
    if (effort <= 0) break;
    const { value: holder } = parent;
    const members = isList(holder) ? holder.entries() : hasKeys(holder) ? Object.entries(holder) : [];
    for (const [key, value] of members) {
      if (effort-- <= 0) break;
      if (isShareable(value) && !locations.has(value)) locations.set(value, { value, parent, key });
    }
  }
  return locations;
}

function graft(inner: Location, root: Location): Location {
  return inner.parent ? { ...inner, parent: graft(inner.parent, root) } : root;
}

export function pathTo(location: Location): (string | number)[] {
  const path: (string | number)[] = [];
  for (let at: Location | undefined = location; at?.key !== undefined; at = at.parent) path.push(at.key);
  return path.reverse();
}

/** Whether `text` is a long string, `start`, with more after it. */
export function continues(text: string, start: Data): start is string {
  if (typeof start !== 'string' || !isShareable(start) || start.length >= text.length) return false;
  // Many times faster than startsWith on long strings.
  const head = text.slice(0, start.length);
  return head === start;
}
