import { type Data, isList } from '../data.ts';
import { hasKeys, isShareable } from './format.ts';

/** A value in the earlier document, and the way to it. */
export type Place = { readonly value: Data; readonly parent?: Place; readonly key?: string | number };

/** A list or record with more members than this is not searched on every commit. */
export const WIDE = 32;
/** How many members may be visited for any patch, and how many more for each value that is looked up. */
const BASE_EFFORT = 400;
const LOOKUP_EFFORT = 16;
/** How many of a wide list's last members are always searched. */
const TAIL = 8;
const PREFIX_CANDIDATES = 16;

type Catalog = { readonly size: number; effort: number; places?: Map<Data, Place> };

// A wide value is catalogued once the patches that could have used it have earned the effort. So a
// fan-out's input, which lasts, is read once, and its results, which change at every commit, never are.
const catalogs = new WeakMap<object, Catalog>();

/**
 * Finds where a value stands in the earlier document. It searches breadth first, and only as hard as a
 * miss would cost, so its work follows the size of the change. A miss costs space, never correctness.
 */
export class Places {
  readonly #found = new Map<Data, Place>();
  readonly #queue: Place[] = [];
  readonly #wide: { readonly place: Place; readonly catalog: Catalog }[] = [];
  readonly #strings: Place[] = [];
  #next = 0;
  #effort = BASE_EFFORT;
  #earned = BASE_EFFORT;

  constructor(root: Place) {
    this.add(root.value, undefined, undefined);
  }

  /** Makes a value, and in time its parts, findable. */
  add(value: Data, parent: Place | undefined, key: Place['key']): void {
    if (!isShareable(value) || (isList(value) && value.length === 0) || this.#found.has(value)) return;
    const place = { value, parent, key };
    this.#found.set(value, place);
    if (typeof value === 'string') this.#strings.push(place);
    else this.#queue.push(place);
  }

  find(value: Data): Place | undefined {
    if (this.#found.size === 0) return undefined;
    const earned = LOOKUP_EFFORT + (typeof value === 'string' ? value.length >> 2 : 0);
    this.#effort += earned;
    this.#earned += earned;
    for (const { catalog } of this.#wide) catalog.effort += earned;

    let place = this.#found.get(value);
    while (!place && this.#effort > 0) {
      const next = this.#queue[this.#next];
      if (!next) break;
      this.#next++;
      this.#open(next);
      if (this.#next === this.#queue.length || this.#effort <= 0 || this.#next % 8 === 0) {
        place = this.#found.get(value);
      }
    }
    return place ?? this.#findInWide(value);
  }

  /** One of the strings seen so far that `text` continues. */
  findPrefix(text: string): Place | undefined {
    return this.#strings.slice(0, PREFIX_CANDIDATES).find(({ value }) => continues(text, value));
  }

  #open(place: Place): void {
    const { value } = place;
    if (isList(value)) {
      const wide = value.length > WIDE;
      if (wide) {
        this.#defer(place, value, value.length);
        this.add(value[0], place, 0);
      }
      for (let index = wide ? value.length - TAIL : 0; index < value.length; index++) {
        this.add(value[index], place, index);
        this.#effort--;
      }
    } else if (hasKeys(value)) {
      const known = catalogs.get(value);
      if (known) return this.#defer(place, value, known.size);
      const keys = Object.keys(value);
      // A run's own record has about as many fields as a list needs to count as wide.
      if (keys.length > 2 * WIDE) return this.#defer(place, value, keys.length);
      for (const key of keys) this.add(value[key], place, key);
      this.#effort -= keys.length;
    }
  }

  #defer(place: Place, value: object, size: number): void {
    const catalog = catalogs.get(value) ?? { size, effort: 0 };
    catalogs.set(value, catalog);
    catalog.effort += this.#earned;
    this.#wide.push({ place, catalog });
    this.#effort -= LOOKUP_EFFORT;
  }

  #findInWide(value: Data): Place | undefined {
    for (const { place, catalog } of this.#wide) {
      if (catalog.effort >= catalog.size * 4) catalog.places ??= catalogue(place.value, catalog.size * 8);
      const inner = catalog.places?.get(value);
      if (inner) return graft(inner, place);
    }
    return undefined;
  }
}

/** The places of all of a value's members, and of their parts until `effort` is spent. */
function catalogue(root: Data, effort: number): Map<Data, Place> {
  const places = new Map<Data, Place>([[root, { value: root }]]);
  // A Map's iterator also visits what is added meanwhile, which makes this breadth first.
  for (const parent of places.values()) {
    if (effort <= 0) break;
    const { value: holder } = parent;
    const members = isList(holder) ? holder.entries() : hasKeys(holder) ? Object.entries(holder) : [];
    for (const [key, value] of members) {
      if (effort-- <= 0) break;
      if (isShareable(value) && !places.has(value)) places.set(value, { value, parent, key });
    }
  }
  return places;
}

function graft(inner: Place, root: Place): Place {
  return inner.parent ? { ...inner, parent: graft(inner.parent, root) } : root;
}

export function pathTo(place: Place): (string | number)[] {
  const path: (string | number)[] = [];
  for (let at: Place | undefined = place; at?.key !== undefined; at = at.parent) path.push(at.key);
  return path.reverse();
}

/** Whether `text` is a long string, `start`, with more after it. */
export function continues(text: string, start: Data): start is string {
  if (typeof start !== 'string' || !isShareable(start) || start.length >= text.length) return false;
  // Many times faster than startsWith on long strings.
  const head = text.slice(0, start.length);
  return head === start;
}
